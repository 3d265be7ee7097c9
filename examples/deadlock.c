// Hangs: two threads take two locks in opposite order, while a pool of workers sits idle.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>

enum { WORKERS = 17 };

pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t work = PTHREAD_COND_INITIALIZER;
pthread_barrier_t all_started;

void *transfer(void *unused) {
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&all_started);
    pthread_mutex_lock(&ledger);
    return unused;
}

void *audit(void *unused) {
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&all_started);
    pthread_mutex_lock(&accounts);
    return unused;
}

void *worker(void *unused) {
    pthread_mutex_lock(&queue);
    for (;;)
        pthread_cond_wait(&work, &queue);
    return unused;
}

pthread_t start(void *(*job)(void *), const char *name) {
    pthread_t thread;
    pthread_create(&thread, NULL, job, NULL);
    pthread_setname_np(thread, name);
    return thread;
}

int main(void) {
    pthread_barrier_init(&all_started, NULL, 3);
    for (int i = 0; i < WORKERS; i++)
        start(worker, "worker");
    pthread_t first = start(transfer, "transfer");
    start(audit, "audit");
    pthread_barrier_wait(&all_started);
    puts("ready");
    fflush(stdout);
    pthread_join(first, NULL);
}
