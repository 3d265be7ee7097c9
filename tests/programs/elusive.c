/* Crashes in the ways that a signal handler in the process could miss. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static sigjmp_buf way_out;

static void *crash(void *unused) {
    int marker = 4711, *nothing = NULL;
    *nothing = marker; // CRASH
    return NULL;
}

static void *descend(void *depth) {
    volatile char room[200] = {1};
    return descend((char *)depth + room[0]) + 1;
}

static void crash_again(int number) { *(volatile char *)77 = 0; }
static void crash_now(int number) { crash(NULL); }
static void just_return(int number) {}
static void give_up(int number) { abort(); }
static void leave(int number) { exit(3); }
static void leap(int number) { siglongjmp(way_out, 1); }

static void in_thread(void *(*function)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

static void block(int number) {
    sigset_t set;
    number ? sigemptyset(&set), sigaddset(&set, number) : sigfillset(&set);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

__attribute__((constructor)) static void early(int count, char **words) {
    if (!strcmp(words[1], "constructor")) crash(NULL);
}

int main(int count, char **words) {
#define MODE(name) if (!strcmp(words[1], name))
    MODE("nothing") return 0;
    MODE("all-blocked") block(0), in_thread(crash);
    MODE("one-blocked") block(SIGSEGV), signal(SIGSEGV, leave);
    MODE("raw-mask") syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(long){-1}, NULL, 8);
    MODE("blocked-division") block(0), count = 7 / (count - 2);
    MODE("blocked-at-exec") block(0), execl(words[0], words[0], "plain", NULL);
    MODE("in-other-handler") {
        struct sigaction action = {.sa_handler = crash_now};
        sigfillset(&action.sa_mask);
        sigaction(SIGUSR1, &action, NULL);
        raise(SIGUSR1);
    }
    MODE("handler-crashes") signal(SIGSEGV, crash_again);
    MODE("handler-aborts") signal(SIGSEGV, give_up), signal(SIGABRT, just_return);
    MODE("handler-exits") signal(SIGSEGV, leave);
    MODE("handler-once") sysv_signal(SIGSEGV, just_return);
    MODE("ignored") signal(SIGSEGV, SIG_IGN);
    MODE("restored") signal(SIGSEGV, signal(SIGSEGV, leave));
    MODE("no-descriptors") while (open("/dev/null", O_RDONLY) >= 0) {}
    MODE("other-user") setuid(65534);
    MODE("fork") if (fork()) return wait(NULL), 1;
    MODE("namespace") {
        if (unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET) || chroot("/proc")) return 99;
        if (fork()) return wait(NULL), 1;
    }
    MODE("recovered") {
        signal(SIGSEGV, leap);
        if (sigsetjmp(way_out, 1)) return 5;
    }
    MODE("overflow-in-thread") in_thread(descend);
    MODE("overflow-with-handler") signal(SIGSEGV, leave), descend(NULL);
    MODE("alarm") raise(SIGALRM);
    crash(NULL);
}
