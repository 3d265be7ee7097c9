// The main thread waits for one child after another, and another thread is in a timed wait.
// For each line of input, that thread prints how often its wait failed.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void *answer(void *unused) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0), failures = 0;
    epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
    do {
        printf("%d\n", failures);
        fflush(stdout);
        while (epoll_wait(poller, &event, 1, 600000) < 0) failures++;
    } while (getchar() != EOF);
    _exit(0);
}

int main(void) {
    pthread_t thread;
    // One child stays, so that there is one at every moment.
    if (fork() == 0) _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || sleep(60));
    pthread_create(&thread, NULL, answer, NULL);
    for (;;) {
        if (fork() == 0) _exit(usleep(1000));
        wait(NULL);
    }
}
