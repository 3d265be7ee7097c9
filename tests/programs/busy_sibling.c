// One thread waits while its children exit. Another keeps calling a function.
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { CHILDREN = 60 };
volatile int turns;

void count(int turn) { turns = turn + 1; }

void *keep_calling(void *unused) {
    for (;;) {
        count(turns);
        getppid();
    }
}

int main(void) {
    struct epoll_event event;
    pthread_t thread;
    int poller = epoll_create1(0), failed = 0, gate[2];
    pipe(gate);
    for (int child = 0; child < CHILDREN; child++) {
        if (fork()) continue;
        close(gate[1]);
        read(gate[0], &event, 1);
        _exit(usleep(1000000 + child * 20000));
    }
    pthread_create(&thread, NULL, keep_calling, NULL);
    close(gate[1]);
    while (epoll_wait(poller, &event, 1, 3000) < 0) failed++;
    printf("%d waits failed\n", failed);
}
