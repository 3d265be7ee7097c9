// Threads in timed waits below frames of every shape. It is C and C++. Each is named for its job.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define KEEP(value) ({ __asm__ volatile("" : : "g"(value) : "memory"); })
#define WAIT() epoll_wait(poller, &event, 1, 600000)

enum colour { RED, GREEN };
struct pair {
    long left, right;
};

int poller;
struct epoll_event event;
volatile int one = 1, yes = 1;
__thread int own_number;

APART int plain(int seed) {
    int twice = seed * 2;
    bool is_odd = seed & 1;
    enum colour colour = (enum colour)(seed & 1);
    struct pair pair = {seed + 1L, seed + 2L};
    const char *text = seed ? "awake" : "asleep";
    KEEP(is_odd), KEEP(colour), KEEP(text), KEEP(pair.left), KEEP(pair.right), KEEP(twice);
    WAIT();
    KEEP(is_odd), KEEP(colour), KEEP(text), KEEP(pair.left), KEEP(pair.right), KEEP(twice);
    return seed;
}

// It has no frame pointer in any build, so its caller is the first to need one.
int bare_wait(long, long, long, long, long, long, long, long, long) __asm__("bare_wait");
__asm__(".text\n.type bare_wait, @function\nbare_wait: .cfi_startproc\n"
        "mov poller(%rip), %edi\nlea event(%rip), %rsi\nmov $1, %edx\nmov $600000, %r10d\n"
        "mov $232, %eax\nsyscall\nret\n.cfi_endproc\n.size bare_wait, .-bare_wait");

APART int pushing(int seed) {
    volatile long marker = seed + 70;
    return bare_wait(1, 2, 3, 4, 5, 6, seed, marker, 9) + marker;
}

// It waits in its own code, as a C library with frame pointers does.
APART int direct(int seed) {
    volatile long marker = seed + 80;
    long result = 232;
    KEEP(getpid());
    register long timeout __asm__("r10") = 600000;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(poller), "S"(&event), "d"(1), "r"(timeout)
                     : "rcx", "r11", "memory");
    return result + marker;
}

APART int recursive(int left) {
    volatile int level = left;
    return (left ? recursive(left - 1) : WAIT()) + level;
}

APART int large(int seed) {
    volatile char pages[100000];
    pages[seed] = 1;
    return WAIT() + pages[seed];
}

APART int with_alignment(int seed) {
    volatile int line[4] __attribute__((aligned(128))) = {seed, 2, 3, 4};
    KEEP(line);
    return WAIT() + line[0];
}

APART int aligned(int seed) { return with_alignment(seed) + seed; }

APART int switching(int seed) {
    volatile int marker = seed;
    switch (seed) {
    case 0: return puts("0") + marker;
    case 1: return WAIT() + marker;
    case 2: return getpid() * marker;
    case 3: return getuid() - marker;
    case 4: return getgid() ^ marker;
    case 5: return putchar('5') | marker;
    }
    return 0;
}

APART int last(int seed) { return plain(seed + 2); }

APART int growing(int size, int waits) {
    volatile int marker = size;
    char *bytes = (char *)alloca(size);
    KEEP(bytes);
    return (waits ? WAIT() : 0) + marker;
}

APART int with_alloca(int seed) { return growing(seed * 200, yes) + seed; }

APART int with_array(int seed) {
    volatile int marker = seed;
    int numbers[seed + 2];
    for (int i = 0; i < seed + 2; i++) numbers[i] = i;
    KEEP(numbers);
    return WAIT() + marker;
}

APART int over_array(int seed) { return with_array(seed) + seed; }

APART int digging(int left) {
    volatile char room[64];
    room[0] = left;
    return (left ? digging(left - 1) : growing(16 * one, !yes)) + room[0];
}

// The allocation covers the frames of calls that have returned, one of the same function too.
APART int over_stale(int seed) { return digging(seed + 5) + growing(seed * 4000, yes) + seed; }

APART int nesting(int left) {
    volatile int level = left;
    char *bytes = (char *)alloca(32 * one);
    KEEP(bytes);
    return (left ? nesting(left - 1) : WAIT()) + level;
}

APART int ambiguous(int seed) { return nesting(seed + 1) + seed; }

void handler(int number) {
    volatile int marker = number;
    KEEP(WAIT() + marker);
}

APART int signalled(int seed) {
    signal(SIGUSR1, handler);
    return raise(SIGUSR1) + seed;
}

void coroutine(void) {
    volatile int marker = 90;
    char *bytes = (char *)alloca(32 * one);
    KEEP(bytes);
    KEEP(WAIT() + marker);
}

// Above the coroutine's stack lie frames that were called through pointers, as it might be.
APART int switched(int seed) {
    char stack[32768];
    ucontext_t there, here;
    getcontext(&there);
    there.uc_stack.ss_sp = stack;
    there.uc_stack.ss_size = sizeof stack;
    makecontext(&there, coroutine, 0);
    return swapcontext(&here, &there) + seed;
}

APART int catching(int seed) {
    volatile int marker = seed;
#ifdef __cplusplus
    try {
        if (yes) throw seed;
    } catch (int caught) {
        return WAIT() + caught + marker;
    }
#endif
    return WAIT() + marker;
}

struct job {
    const char *name;
    int (*run)(int);
};
#define JOB(name) {#name, name}
struct job jobs[] = {JOB(plain),     JOB(pushing),     JOB(direct),     JOB(recursive),
                     JOB(large),     JOB(aligned),     JOB(switching),  JOB(last),
                     JOB(signalled), JOB(with_alloca), JOB(over_array), JOB(over_stale),
                     JOB(ambiguous), JOB(switched),    JOB(catching)};

void *work(void *given) {
    struct job *job = (struct job *)given;
    own_number = 1000 + (job - jobs);
    pthread_setname_np(pthread_self(), job->name);
    KEEP(job->run(one));
    return NULL;
}

int main(int count, char **words) {
    int copies = count > 1 ? atoi(words[1]) : 0, kinds = sizeof jobs / sizeof *jobs;
    pthread_t thread;
    poller = epoll_create1(0);
    for (int i = 0; i < (copies ? copies : kinds); i++)
        pthread_create(&thread, NULL, work, &jobs[copies ? 0 : i]);
    puts("ready");
    fflush(stdout);
    return WAIT() + count;
}
