// Twenty threads, one of which watches the clock. For each line of input, the program prints the
// longest time in microseconds for which that thread was stopped since the line before.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

atomic_long longest;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void *watch(void *unused) {
    struct rusage usage;
    for (long before = now(), stops = 0;;) {
        long after = now();
        // Being preempted makes a gap too, but only a stop counts as a voluntary switch.
        if (after - before > 20) {
            getrusage(RUSAGE_THREAD, &usage);
            if (usage.ru_nvcsw != stops && now() - before > longest) longest = now() - before;
            stops = usage.ru_nvcsw;
        }
        before = after;
    }
    return unused;
}

static void *idle(void *unused) {
    for (;;) pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    for (int i = 0; i < 19; i++) pthread_create(&thread, NULL, i ? idle : watch, NULL);
    do {
        usleep(20000);
        printf("%ld\n", atomic_exchange(&longest, 0));
        fflush(stdout);
    } while (getchar() != EOF);
}
