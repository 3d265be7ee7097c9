// Each group of threads gets stuck in its own way. A thread has the name of its function.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define THREAD(name) __attribute__((noinline)) void *name(void *given)
#define START(name, given) start(name, #name, given)

struct account {
    long cents;
    pthread_mutex_t lock;
};
pthread_mutex_t ink, pen, desk, lamp, gate, lost, damaged, shelf, nested, inner;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_spinlock_t counter;
pthread_cond_t arrived;
pthread_barrier_t writers, payers, never, keepers;
pthread_once_t setup = PTHREAD_ONCE_INIT;
sem_t tickets, held;

pthread_t start(void *(*function)(void *), const char *name, void *given) {
    pthread_t thread;
    prctl(PR_SET_NAME, name);
    pthread_create(&thread, NULL, function, given);
    prctl(PR_SET_NAME, "stuck");
    return thread;
}

THREAD(write_letter) {
    pthread_mutex_lock(&ink);
    pthread_barrier_wait(&writers);
    pthread_mutex_lock(&pen); // PEN
    pthread_mutex_unlock(&pen);
    pthread_mutex_unlock(&ink);
    return given;
}

THREAD(sign_letter) {
    pthread_mutex_lock(&shelf);
    pthread_mutex_unlock(&shelf);
    if (pthread_mutex_lock(&pen) != 0) {
        return NULL;
    }
    if (given) {
        pthread_mutex_unlock(&pen);
        return given;
    }
    pthread_barrier_wait(&writers);
    pthread_mutex_lock(&ink);
    return given;
}

THREAD(pay) {
    struct account *from = ((struct account **)given)[0], *to = ((struct account **)given)[1];
    pthread_mutex_lock(&from->lock);
    pthread_barrier_wait(&payers);
    pthread_mutex_lock(&to->lock);
    to->cents += from->cents;
    pthread_mutex_unlock(&from->lock);
    return given;
}

THREAD(lock_twice) {
    pthread_mutex_lock(&desk);
    pthread_mutex_lock(&desk);
    return given;
}

THREAD(lock_nested) {
    pthread_mutex_lock(&nested);
    pthread_mutex_lock(&nested);
    sem_post(&held);
    pthread_barrier_wait(&keepers);
    pthread_mutex_lock(&inner);
    return given;
}

THREAD(lock_inner) {
    pthread_mutex_lock(&inner);
    pthread_barrier_wait(&keepers);
    pthread_mutex_lock(&nested);
    return given;
}

THREAD(upgrade) {
    pthread_rwlock_rdlock(&index_lock);
    pthread_rwlock_wrlock(&index_lock);
    return given;
}

THREAD(keep_lamp) {
    pthread_mutex_lock(&lamp);
    pthread_spin_lock(&counter);
    flockfile(stderr);
    pthread_mutex_lock(&gate);
    sem_post(&held);
    pthread_cond_wait(&arrived, &gate);
    return given;
}

THREAD(try_lamp) {
    struct timespec late = {time(NULL) + 3600};
    pthread_mutex_timedlock(&lamp, &late);
    return given;
}

THREAD(complain) {
    return fputs("no light", stderr) ? given : NULL;
}

THREAD(spin) {
    pthread_spin_lock(&counter);
    return given;
}

THREAD(take_ticket) {
    sem_wait(&tickets);
    return given;
}

THREAD(meet_nobody) {
    pthread_barrier_wait(&never);
    return given;
}

void set_up(void) {
    pthread_once(&setup, set_up);
    puts("set up");
}

THREAD(set_up_once) {
    pthread_once(&setup, set_up);
    return given;
}

THREAD(lock_and_end) {
    pthread_mutex_lock(given);
    return given;
}

THREAD(want_lost) {
    pthread_mutex_lock(&lost);
    return given;
}

THREAD(want_damaged) {
    pthread_mutex_lock(&damaged);
    return given;
}

THREAD(nap) {
    sleep(3600);
    return given;
}

THREAD(read_input) {
    char line[80];
    return fgets(line, sizeof line, stdin) ? given : NULL; // INPUT
}

void on_signal(int number) {
    assert(number == 0); // ASSERTED
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "assert")) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1); // RAISED
    }
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&nested, &recursive);
    pthread_spin_init(&counter, 0);
    sem_init(&tickets, 0, 0);
    sem_init(&held, 0, 0);
    pthread_barrier_t *barriers[] = {&writers, &payers, &never, &keepers};
    for (int i = 0; i < 4; i++) pthread_barrier_init(barriers[i], NULL, 2);

    pthread_t first = START(write_letter, NULL);
    START(sign_letter, NULL);
    struct account *one = calloc(1, sizeof *one), *other = calloc(1, sizeof *other);
    START(pay, ((struct account *[]){one, other}));
    START(pay, ((struct account *[]){other, one}));
    START(lock_nested, NULL);
    START(lock_inner, NULL);
    START(upgrade, NULL);
    START(keep_lamp, NULL);
    sem_wait(&held);
    sem_wait(&held);
    START(try_lamp, NULL);
    START(complain, NULL);
    START(take_ticket, NULL);
    START(meet_nobody, NULL);
    START(set_up_once, NULL);
    START(nap, NULL);
    START(read_input, NULL);
    START(lock_twice, NULL);
    pthread_join(START(lock_and_end, &lost), NULL);
    START(want_lost, NULL);
    pthread_join(START(lock_and_end, &damaged), NULL);
    // This is where glibc records the owner.
    memset((char *)&damaged + 8, 0x5a, 8);
    START(want_damaged, NULL);
    if (!strcmp(mode, "spin")) START(spin, NULL);
    if (!strcmp(mode, "fork") && fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pthread_mutex_lock(&lamp);
    }
    puts("ready");
    fflush(stdout);
    pthread_join(first, NULL);
    return 0;
}
