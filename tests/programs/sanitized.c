// For the sanitizers. Fails in the way that its first argument names.
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int counter;

int read_item(int *items, int index) {
    return items[index]; // READ
}

void lose(void) {
    char *volatile block = malloc(40); // LEAK
    block = NULL;
}

int add(int left, int right) {
    return left + right; // ADD
}

void *bump(void *unused) {
    counter++; // RACE
    return unused;
}

int main(int argc, char **argv) {
    int *items = calloc(4, sizeof *items);
    if (!strcmp(argv[1], "overflow")) read_item(items, 4);
    if (!strcmp(argv[1], "null")) read_item(NULL, 1);
    free(items); // FREE
    if (!strcmp(argv[1], "after-free")) read_item(items, 1);
    if (!strcmp(argv[1], "leak")) lose();
    if (!strcmp(argv[1], "undefined")) add(INT_MAX, argc);
    if (!strcmp(argv[1], "quit")) _exit(4);
    if (!strcmp(argv[1], "race")) {
        pthread_t other;
        pthread_create(&other, NULL, bump, NULL);
        usleep(100000);
        bump(NULL);
        pthread_join(other, NULL);
    }
    return 0;
}
