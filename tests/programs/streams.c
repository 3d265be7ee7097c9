// One thread writes large blocks to a fast reader, and one wakes from a timed wait all the time.
// For each line of input, it prints how many writes were short and how many waits failed.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { BLOCK = 64 << 20 };
char block[BLOCK];
int ends[2];
volatile int short_writes, failed_waits;

void *writer(void *unused) {
    for (;;) short_writes += write(ends[1], block, BLOCK) != BLOCK;
}

void *reader(void *unused) {
    static char part[1 << 16];
    for (;;) read(ends[0], part, sizeof part);
}

void *ticker(void *unused) {
    struct epoll_event event;
    int poller = epoll_create1(0);
    for (;;) failed_waits += epoll_wait(poller, &event, 1, 1) != 0;
}

int main(void) {
    void *(*jobs[])(void *) = {writer, reader, ticker};
    const char *names[] = {"writer", "reader", "ticker"};
    pthread_t thread;
    pipe(ends);
    for (int i = 0; i < 3; i++) {
        pthread_create(&thread, NULL, jobs[i], NULL);
        pthread_setname_np(thread, names[i]);
    }
    do {
        printf("%d %d\n", short_writes, failed_waits);
        fflush(stdout);
    } while (getchar() != EOF);
}
