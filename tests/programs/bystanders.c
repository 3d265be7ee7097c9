/* Shows whether a probe disturbs the thread that hits it, or any other. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

extern char etext;
long total, step = 3, written;
volatile int flag, is_done, strays;
static int idle_pipe[2], full_pipe[2], event_pipe[2];
static char data[1 << 20], copy[sizeof data];

void work(int number) {
    __atomic_fetch_add(&total, number, __ATOMIC_RELAXED); // WORK
}

void woken(void) {
    flag = 0;
}

static pthread_t start(void *(*function)(void *)) {
    pthread_t thread;
    pthread_create(&thread, 0, function, 0);
    return thread;
}

static long result_of(pthread_t thread) {
    void *result;
    pthread_join(thread, &result);
    return (long)result;
}

/* Each marked line is one instruction. */
void instructions(void) {
    asm volatile(".text\n jmp 9f\n 8: addq $100, total(%rip)\n ret\n 9: sub $256, %rsp");
    asm volatile("mov step(%rip), %rax"); // LOAD
    asm volatile("add %rax, total(%rip)");
    asm volatile("addq $7, total(%rip)"); // IMMEDIATE
    asm volatile("testb $1, total(%rip)");
    asm volatile("jz 1f"); // SHORT
    asm volatile("addq $10, total(%rip)\n 1: testb $2, total(%rip)");
    asm volatile("jnz 2f"); // NEAR
    asm volatile("addq $1000, total(%rip)\n .fill 200, 1, 0x90\n 2:");
    asm volatile("jmp 3f"); // JUMP
    asm volatile("ud2\n 3:");
    asm volatile("call 8b"); // CALL
    asm volatile("lea 8b(%rip), %rax");
    asm volatile("call *%rax"); // INDIRECT
    asm volatile("mov $110, %eax");
    asm volatile("syscall"); // SYSCALL
    asm volatile("lea total(%rip), %rsi\n lea copy(%rip), %rdi\n mov $8, %ecx");
    asm volatile("rep movsb"); // REPEATED
    asm volatile("add $256, %rsp");
    total += copy[0];
}

static void *idler(void *unused) {
    char byte;
    return (void *)read(idle_pipe[0], &byte, 1);
}

static void *worker(void *unused) {
    for (int number = 0; number < 2000; number++) {
        work(number);
        if (number % 400 == 0)
            written = number + 1;
    }
    return 0;
}

/* It never sleeps by itself, so each voluntary switch is a stop. */
static void *spinner(void *unused) {
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    while (!is_done) {
        flag = !flag;
        sched_yield();
    }
    getrusage(RUSAGE_THREAD, &after);
    return (void *)(after.ru_nvcsw - before.ru_nvcsw);
}

static void threads(void) {
    pthread_t spinning = start(spinner), workers[] = {start(worker), start(worker), start(worker)};
    for (int each = 0; each < 3; each++)
        result_of(workers[each]);
    is_done = 1;
    printf("stops %ld\n", result_of(spinning));
}

static void *flipper(void *unused) {
    while (!is_done)
        flag = !flag;
    return 0;
}

static void racing(void) {
    start(flipper);
    for (int number = 0; number < 40; number++) {
        while (!flag) {}
        work(number);
    }
}

static void note_place(int number, siginfo_t *info, void *context) {
    char *pc = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    strays += pc >= &etext && pc < &etext + 4096;
    if (number == SIGSEGV)
        mprotect(info->si_addr, 1, PROT_READ);
    if (number == SIGFPE) {
        strays += info->si_addr != pc;
        written = 1;
    }
}

static void signals(void) {
    struct sigaction action = {.sa_sigaction = note_place, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGALRM, &action, 0);
    sigaction(SIGSEGV, &action, 0);
    sigaction(SIGFPE, &action, 0);
    void *page = mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    asm volatile("mov %0, %%rax" : : "m"(page) : "rax");
    asm volatile("mov (%rax), %rax"); // FAULT
    asm volatile("xor %edx, %edx");
    asm volatile("divq written(%rip)"); // DIVIDE
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, 0);
    worker(0);
    printf("strays %d\n", strays);
}

static void forks(void) {
    worker(0);
    fflush(stdout);
    if (fork() == 0) {
        puts("forked");
        fflush(stdout);
        while (access("go", F_OK))
            work(-1), usleep(1000);
        work(-2);
        _exit(0);
    }
    wait(0);
}

static void *waiter(void *unused) {
    struct epoll_event event = {EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, event_pipe[0], &event);
    long ready = epoll_wait(poller, &event, 1, 600000);
    woken();
    return (void *)ready;
}

static void *writer(void *unused) {
    return (void *)write(full_pipe[1], data, sizeof data);
}

static void serve(void) {
    char line[32];
    pthread_t waiting = start(waiter), writing = start(writer);
    puts("ready");
    while (fflush(stdout), fgets(line, sizeof line, stdin)) {
        if (!strcmp(line, "wake\n")) {
            write(event_pipe[1], "", 1);
            printf("ready %ld\n", result_of(waiting));
        } else if (!strcmp(line, "drain\n")) {
            for (long left = sizeof data; left > 0;)
                left -= read(full_pipe[0], copy, sizeof copy);
            printf("wrote %ld\n", result_of(writing));
        } else {
            work(1);
            printf("total %ld\n", total);
        }
    }
}

static void *caller(void *unused) {
    for (int round = 0; round < 200; round++) {
        asm volatile("mov $39, %eax");
        asm volatile("syscall"); // GETPID
    }
    return 0;
}

static void calling(void) {
    pthread_t callers[] = {start(caller), start(caller), start(caller)};
    for (int each = 0; each < 3; each++)
        result_of(callers[each]);
}

static void *late_worker(void *unused) {
    written = gettid();
    work(77);
    return 0;
}

/* It ends as soon as the tracer has taken the other thread's stop, which clears the last field. */
static void exiting(void) {
    char path[64], text[512] = "";
    start(late_worker);
    while (!total && !(strstr(text, ") t ") && strstr(text, " 0\n"))) {
        sprintf(path, "/proc/self/task/%ld/stat", *(volatile long *)&written);
        FILE *file = fopen(path, "r");
        if (file)
            fgets(text, sizeof text, file), fclose(file);
    }
    usleep(500);
}

static void *ticker(void *unused) {
    struct epoll_event event;
    for (int poller = epoll_create1(0);; woken())
        epoll_wait(poller, &event, 1, 100);
}

int main(int count, char **arguments) {
    const char *mode = arguments[1];
    pipe(idle_pipe), pipe(full_pipe), pipe(event_pipe);
    if (!strcmp(mode, "instructions")) {
        start(idler);
        for (int round = 0; round < 8; round++)
            instructions();
    }
    if (!strcmp(mode, "threads"))
        threads();
    if (!strcmp(mode, "racing"))
        racing();
    if (!strcmp(mode, "signals"))
        signals();
    if (!strcmp(mode, "forks"))
        forks();
    if (!strcmp(mode, "calling"))
        calling();
    if (!strcmp(mode, "exiting"))
        exiting();
    if (!strcmp(mode, "ticking"))
        start(ticker), puts("ready"), fflush(stdout), idler(0);
    if (!strcmp(mode, "serve"))
        serve();
    printf("total %ld\n", total);
}
