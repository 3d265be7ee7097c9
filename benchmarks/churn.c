/* Does nothing but handle signals, or start threads. */
#include <pthread.h>
#include <signal.h>
#include <string.h>

static void ignore(int number) {}

static void *nothing(void *unused) { return NULL; }

int main(int count, char **words) {
    signal(SIGUSR1, ignore);
    for (int round = 0; !strcmp(words[1], "signals") && round < 1500000; round++) raise(SIGUSR1);
    for (int round = 0; !strcmp(words[1], "threads") && round < 20000; round++) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(threads + i, NULL, nothing, NULL);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
}
