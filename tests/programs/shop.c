// A busy program with several threads. Each line of input is a command, answered by a line.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct shop {
    int shelves[4];
    int price;
} shop = {.price = 250};
atomic_long sales, restocks;
atomic_int overstock;

__attribute__((noinline)) long sell(void) {
    return ++sales; // SELL
}

void never_called(void) {
    puts("never");
}

void *cashier(void *unused) {
    for (;; usleep(200)) sell();
    return unused;
}

void *stocker(void *unused) {
    for (;; usleep(1000)) {
        int count = 4 + atomic_exchange(&overstock, 0);
        for (int i = 0; i < count; i++)
            shop.shelves[i] = 7; // RESTOCK
        restocks++;
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    char line[64];
    setlinebuf(stdout);
    for (int i = 0; i < 3; i++) {
        pthread_create(&thread, NULL, i ? cashier : stocker, NULL);
        pthread_setname_np(thread, i ? "cashier" : "stocker");
    }
    puts("ready");
    while (fgets(line, sizeof line, stdin)) {
        int status = 0;
        if (!strcmp(line, "crash\n")) abort();
        if (!strcmp(line, "spawn\n")) status = system("true");
        if (!strcmp(line, "fork\n")) {
            if (fork() == 0) _exit(sell() < 0);
            wait(&status);
        }
        if (!strcmp(line, "overstock\n")) {
            overstock = 1;
            continue;
        }
        // The answer proves that every kind of thread still gets on.
        for (long sold = sales, filled = restocks; sales < sold + 4 || restocks < filled + 2;) usleep(200);
        printf("price %d status %d\n", shop.price, status);
    }
}
