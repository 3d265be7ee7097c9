// Fails, or handles a fault, in the way that its first argument names. Each `work_` can be traced.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

struct crate { long id, weight; };
volatile long turns;
static sigjmp_buf back;
static long *page;

// When optimised, its very first instruction faults, and it is shorter than a jump.
KEPT int work_weight(struct crate *crate) { return crate->weight; }
KEPT long work_load(struct crate *crate, long count) { return work_weight(crate) * count; }
KEPT long work_check(long count) { assert(count < 3); return count; }
KEPT long work_give_up(long count) { if (count) abort(); return count; }
KEPT long work_descend(long depth) { return work_descend(depth + 1) + turns; }
KEPT long work_turn(long by) { return turns += by; }
KEPT long work_spin(long by) {
    for (;;) {
        work_turn(by);
        turns++;
    }
}
KEPT long work_wait(long seconds) { return sleep(seconds) + 1; }

KEPT void give_up(int number) { work_give_up(number); turns++; }
static void leave(int number) { _exit(number + 100); }
static void leap(int number) { siglongjmp(back, number); }
static void repair(int number) { mprotect(page, 4096, PROT_READ); }

static void describe(int number) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("%d blocks %d %d\n", number, sigismember(&blocked, number), sigismember(&blocked, SIGUSR1));
    fflush(stdout);
}

static void handle(int number, void (*handler)(int), int flags) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    sigaddset(&action.sa_mask, SIGUSR1);
    sigaction(number, &action, NULL);
}

int main(int argc, char **argv) {
#define MODE(name) (!strcmp(argv[1], name))
    static char other_stack[1 << 16];
    if MODE("assert") work_check(5);
    if MODE("abort") work_give_up(7);
    if MODE("segv") work_load(NULL, 30);
    if MODE("overflow") work_descend(0);
    if MODE("blocked") work_wait(1000);
    if MODE("busy") work_spin(3);
    if MODE("watchdog") {
        handle(SIGVTALRM, give_up, 0);
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 20000}, NULL);
        work_spin(3);
    }
    if MODE("handles-once") {
        handle(SIGSEGV, describe, SA_RESETHAND);
        work_load(NULL, 30);
    }
    if MODE("handles-overflow") {
        sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
        handle(SIGSEGV, leave, SA_ONSTACK);
        work_descend(0);
    }
    if MODE("recovers") {
        handle(SIGABRT, describe, 0);
        raise(SIGABRT);
        raise(SIGABRT);
        handle(SIGSEGV, leap, 0);
        if (!sigsetjmp(back, 1)) work_load(NULL, 30);
        page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        handle(SIGSEGV, repair, 0);
        printf("%ld\n", work_load((struct crate *)page, 2));
        return 6;
    }
    if MODE("last-thread") printf("%ld\n", work_turn(4)), pthread_exit(NULL);
    if MODE("serves") {
        char line[20];
        for (puts("ready"); !fflush(stdout) && fgets(line, sizeof line, stdin);) {
            if (line[0] == 'h') handle(SIGSEGV, describe, 0), puts("handling");
            else raise(SIGSEGV);
        }
    }
    return 0;
}
