// Threads work while a signal that they ignore is sent to them faster than a tracer answers.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 32, TURNS = 20 };
atomic_int finished, wrong_masks;

void never_called(void) { puts("called"); }

void *work(void *unused) {
    for (int turn = 0; turn < TURNS; turn++) {
        sigset_t mask;
        for (volatile int i = 0; i < 1000000; i++) continue;
        pthread_sigmask(SIG_BLOCK, NULL, &mask);
        wrong_masks += sigismember(&mask, SIGWINCH);
    }
    finished++;
    for (;;) pause();
}

int main(void) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (; finished < THREADS; usleep(50))
        for (int i = 0; i < THREADS; i++) pthread_kill(threads[i], SIGWINCH);
    printf("finished with %d wrong masks\n", wrong_masks);
}
