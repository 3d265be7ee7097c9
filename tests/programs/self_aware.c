/* Prints what a program can see of its own signals, threads, children and variables. */
#define _GNU_SOURCE
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

extern char **environ;
static char *self, *page;
static sigjmp_buf way_out;

static unsigned long blocked(void) {
    sigset_t now;
    sigprocmask(SIG_BLOCK, NULL, &now);
    return now.__val[0];
}

static void show_action(int number) {
    struct sigaction action = {0};
    int result = sigaction(number, NULL, &action);
    void *handler = action.sa_handler;
    const char *kind = handler == SIG_DFL ? "default" : handler == SIG_IGN ? "ignored" : "handled";
    printf("%d: %d %s %x %lx\n", number, result, kind, action.sa_flags, action.sa_mask.__val[0]);
}

static void show_status(const char *field) {
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, field, strlen(field))) fputs(line, stdout);
    fclose(status);
}

static void show_ending(int child) {
    int status;
    waitpid(child, &status, 0);
    printf("child ended with %#x\n", status);
}

static void *show_signal_stack(void *unused) {
    void *frames[16];
    stack_t stack;
    sigaltstack(NULL, &stack);
    printf("stack %d %zu, blocked %lx, %d frames\n", stack.ss_flags, stack.ss_size, blocked(),
           backtrace(frames, 16));
    return NULL;
}

static void at_start(void) {
    for (int number = 0; number <= 65; number++) show_action(number);
    for (int file = 3; file < 64; file++)
        if (fcntl(file, F_GETFD) >= 0) printf("descriptor %d\n", file);
    show_signal_stack(NULL);
    show_status("TracerPid");
    show_status("Threads");
}

static void variables(void) {
    char **at = environ;
    for (; *at; at++)
        if (strstr(*at, "PRELOAD") || strstr(*at, "ONLY")) puts(*at);
    ElfW(auxv_t) *entry = (void *)(at + 1);
    while (entry->a_type && entry->a_type != AT_PAGESZ) entry++;
    printf("page size %lu\n", entry->a_un.a_val);
}

static void unprotect(int number, siginfo_t *info, void *context) {
    void *frames[16];
    stack_t stack;
    sigaltstack(NULL, &stack);
    char *sp = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
    int is_near = (size_t)(sp - (char *)frames) < 65536;
    printf("fault at %ld, blocked %lx, stack %d, near %d, %d frames\n", (char *)info->si_addr - page,
           blocked(), stack.ss_flags, is_near, backtrace(frames, 16));
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void leap(int number) { siglongjmp(way_out, 1); }

static void handlers(void) {
    static char own_stack[1 << 16];
    int flags[] = {0, SA_ONSTACK, SA_NODEFER, SA_RESETHAND};
    for (int i = 0; i < 8; i++) {
        if (i == 4) sigaltstack(&(stack_t){own_stack, 0, sizeof own_stack}, NULL);
        struct sigaction action = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO | flags[i % 4]};
        sigaddset(&action.sa_mask, SIGUSR1);
        sigaction(SIGSEGV, &action, NULL);
        page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        double kept = 1.5 * i;
        __asm__ volatile("movb $1, %1" : "+x"(kept), "=m"(page[i]));
        printf("went on with %g, blocked %lx\n", kept, blocked());
        show_action(SIGSEGV);
    }
    signal(SIGSEGV, leap);
    for (volatile int round = 0; round < 3; round++)
        if (!sigsetjmp(way_out, 1)) *(volatile int *)0 = 0;
    printf("leapt, blocked %lx\n", blocked());
}

static void count(int number) { printf("got %d\n", number); }

static void masks(void) {
    sigset_t all, one, pending;
    sigfillset(&all);
    sigemptyset(&one);
    sigaddset(&one, SIGSEGV);
    signal(SIGSEGV, count);
    sigprocmask(SIG_BLOCK, &one, NULL);
    raise(SIGSEGV);
    sigpending(&pending);
    printf("blocked %lx, pending %lx\n", blocked(), pending.__val[0]);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &all, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, show_signal_stack, NULL);
    pthread_join(thread, NULL);
    kill(getpid(), SIGBUS);
    printf("waited for %d\n", sigwaitinfo(&all, NULL));
    signal(SIGFPE, SIG_IGN);
    raise(SIGFPE);
    for (int round = 0; round < 2; round++) {
        if (!fork()) execl(self, self, "start", NULL);
        wait(NULL);
    }
    printf("%d %d\n", sigprocmask(77, &all, NULL), errno);
}

static int in_c11_thread(void *unused) { return show_signal_stack(NULL), 7; }

static void *wait_for_ever(void *unused) { return wait(NULL), NULL; }

static void threads(void) {
    thrd_t c11;
    int result, child = fork();
    if (!child) pause();
    thrd_create(&c11, in_c11_thread, NULL);
    thrd_join(c11, &result);
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
    printf("%d %d\n", result, pthread_create(&thread, &small, wait_for_ever, NULL));
    void *ending;
    pthread_cancel(thread);
    pthread_join(thread, &ending);
    printf("cancelled %d\n", ending == PTHREAD_CANCELED);
    kill(child, SIGTERM);
    show_ending(child);
}

static void children(void) {
    char *words[] = {self, "variables", NULL}, *only[] = {"ONLY=this", "LD_PRELOAD=libm.so.6", NULL};
    int child;
    signal(SIGABRT, count);
    for (int round = 0; round < 3; round++) {
        posix_spawn(&child, self, NULL, NULL, words, only);
        show_ending(child);
        if (!(child = vfork())) signal(SIGABRT, SIG_DFL), execve(self, words, NULL);
        show_ending(child);
        if (!(child = fork())) fexecve(open(self, O_RDONLY), words, only);
        show_ending(child);
        printf("%d ", posix_spawn(&child, "/etc/passwd", NULL, NULL, words, only));
        printf("%d ", posix_spawnp(&child, "no-such-program", NULL, NULL, words, only));
        printf("%d %#x\n", execv("/etc/passwd", words), system("exit 3"));
        show_status("TracerPid");
    }
    raise(SIGABRT);
}

static void tracer(void) {
    for (int round = 0; round < 2; round++) {
        if (!fork()) execl(self, self, "nothing", NULL);
        wait(NULL);
        int child = fork(), status;
        if (!child) {
            if (ptrace(PTRACE_TRACEME, 0, 0, 0)) _exit(9);
            if (round) execl(self, self, "crash", NULL);
            *(volatile int *)0 = 0;
        }
        while (waitpid(child, &status, 0) > 0 && WIFSTOPPED(status)) {
            printf("stopped by %d\n", WSTOPSIG(status));
            ptrace(PTRACE_CONT, child, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
        }
        printf("ended with %#x\n", status);
    }
}

/* A child's exit must wake neither call. */
static void blocking(void) {
    static char data[1 << 20];
    int ends[2], first = (pipe(ends), fork());
    if (!first) usleep(50000), _exit(0);
    if (!fork()) {
        close(ends[1]);
        usleep(300000);
        while (read(ends[0], data, sizeof data) > 0) {}
        _exit(0);
    }
    printf("wrote %zd\n", write(ends[1], data, sizeof data));
    close(ends[1]);
    printf("waited %d\n", epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, 200));
    while (wait(NULL) > 0) {}
}

int main(int count, char **words) {
    void *frame;
    backtrace(&frame, 1);
    self = words[0];
    setvbuf(stdout, NULL, _IONBF, 0);
    if (!strcmp(words[1], "start")) at_start();
    if (!strcmp(words[1], "variables")) variables();
    if (!strcmp(words[1], "handlers")) handlers();
    if (!strcmp(words[1], "masks")) masks();
    if (!strcmp(words[1], "threads")) threads();
    if (!strcmp(words[1], "children")) children();
    if (!strcmp(words[1], "tracer")) tracer();
    if (!strcmp(words[1], "blocking")) blocking();
    if (!strcmp(words[1], "crash")) *(volatile int *)0 = 0;
}
