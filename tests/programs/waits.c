// Threads in system calls that a stop can disturb. Each reports what its call returned.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { BIG = 1 << 20 };
int wake[2], talk[2], whole[2], full[2];
char sent[BIG];

void *report(const char *call, long result, long expected) {
    printf("%s %s\n", call, result == expected ? "ok" : "disturbed");
    return NULL;
}

void *in_epoll(void *unused) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, wake[0], &event);
    return report("epoll_wait", epoll_wait(poller, &event, 1, 600000), 1);
}

void *in_timed_recv(void *unused) {
    struct timeval patience = {.tv_sec = 600};
    char byte;
    setsockopt(talk[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return report("recv", recv(talk[0], &byte, 1, 0), 1);
}

void *in_recv_all(void *unused) {
    char bytes[2];
    return report("recv all", recv(whole[0], bytes, 2, MSG_WAITALL), 2);
}

void *in_big_write(void *unused) {
    report("write", write(full[1], sent, BIG), BIG);
    close(full[1]);
    return unused;
}

void *in_sigwait(void *signals) {
    return report("sigwaitinfo", sigwaitinfo(signals, NULL), SIGUSR1);
}

void *under_a_large_frame(void *unused) {
    volatile char large[300000];
    volatile int marker = 4242;
    large[0] = 0;
    for (;;) {
    }
}

int main(void) {
    void *(*jobs[])(void *) = {in_epoll, in_timed_recv, in_recv_all, in_big_write, in_sigwait};
    pthread_t threads[5], spinner;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pipe(wake);
    pipe(full);
    socketpair(AF_UNIX, SOCK_STREAM, 0, talk);
    socketpair(AF_UNIX, SOCK_STREAM, 0, whole);
    write(whole[1], "1", 1);
    for (int i = 0; i < 5; i++) pthread_create(&threads[i], NULL, jobs[i], &signals);
    pthread_create(&spinner, NULL, under_a_large_frame, NULL);
    pthread_setname_np(spinner, "spinner");
    puts("ready");
    fflush(stdout);
    getchar();
    write(wake[1], "x", 1);
    write(talk[1], "x", 1);
    write(whole[1], "2", 1);
    kill(getpid(), SIGUSR1);
    static char drained[BIG];
    while (read(full[0], drained, BIG) > 0) {
    }
    for (int i = 0; i < 5; i++) pthread_join(threads[i], NULL);
}
