// Blocks in each kind of call that tracing can disturb, and prints what the calls returned.
//
//   interrupted MODE [CALL]     With CALL, only that one is made, by the main thread.
//
// The modes `ignored` and `handled` send that kind of signal to each thread, from late in its
// wait on. `flood` sends ignored ones faster than a tracer answers. `quiet` sends none, and its
// transfers stay blocked until a line of input comes.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum { BIG = 1 << 20, WAIT_S = 3, CHUNK = 50000 };
enum kind { WAITS, SENDS, RECEIVES, IS_CUT_OFF };

struct job {
    const char *name;
    long (*call)(struct job *);
    enum kind kind;
    int own, peer, error;
    volatile int tid, done;
    long result, moved;
    double took;
    char *received;
};

char pattern[BIG];
struct timespec patience = {WAIT_S};
struct epoll_event event;
int signal_to_send, pause_us = 200;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int keep(struct job *job, int own, int peer) {
    job->peer = peer;
    return job->own = own;
}

int a_pipe(struct job *job) {
    int ends[2];
    pipe(ends);
    return keep(job, ends[1], ends[0]);
}

int local(struct job *job) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    return keep(job, ends[0], ends[1]);
}

int listener(struct sockaddr_in *address) {
    int listening = socket(AF_INET, SOCK_STREAM, 0), small = 1 << 16;
    socklen_t size = sizeof *address;
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    setsockopt(listening, SOL_SOCKET, SO_RCVBUF, &small, sizeof small);
    bind(listening, (void *)address, size);
    getsockname(listening, (void *)address, &size);
    listen(listening, 0);
    return listening;
}

int tcp(struct job *job) {
    struct sockaddr_in address;
    int listening = listener(&address), own = socket(AF_INET, SOCK_STREAM, 0), small = 1 << 16;
    setsockopt(own, SOL_SOCKET, SO_SNDBUF, &small, sizeof small);
    connect(own, (void *)&address, sizeof address);
    return keep(job, own, accept(listening, NULL, NULL));
}

int timed(int descriptor, int option) {
    setsockopt(descriptor, SOL_SOCKET, option, &(struct timeval){WAIT_S}, sizeof(struct timeval));
    return descriptor;
}

#define SPANS(data) (struct iovec[]){{data, 10}, {data, 0}, {data + 10, BIG / 2 - 10}, {data + BIG / 2, BIG / 2}}
#define MESSAGE(data) &(struct msghdr){.msg_iov = SPANS(data), .msg_iovlen = 4}
#define CALL(name) long in_##name(struct job *job)

CALL(epoll_wait) { return epoll_wait(epoll_create1(0), &event, 1, WAIT_S * 1000); }
CALL(epoll_pwait) { return epoll_pwait(epoll_create1(0), &event, 1, WAIT_S * 1000, &(sigset_t){0}); }
CALL(epoll_pwait2) { return syscall(441, epoll_create1(0), &event, 1, &patience, NULL, 8); }
CALL(sigtimedwait) { return sigtimedwait(&(sigset_t){0}, NULL, &patience); }
CALL(nanosleep) { return nanosleep(&patience, NULL); }
CALL(poll) { return poll(NULL, 0, WAIT_S * 1000); }
CALL(recv) { return recv(timed(local(job), SO_RCVTIMEO), job->received, 1, 0); }
CALL(read) { return read(timed(tcp(job), SO_RCVTIMEO), job->received, 1); }
CALL(accept) { return accept(timed(listener(&(struct sockaddr_in){0}), SO_RCVTIMEO), NULL, NULL); }
CALL(timed_send) { return send(timed(local(job), SO_SNDTIMEO), pattern, BIG, 0); }
CALL(write) { return write(a_pipe(job), pattern, BIG); }
CALL(writev) { return writev(a_pipe(job), SPANS(pattern), 4); }
CALL(tcp_write) { return write(tcp(job), pattern, BIG); }
CALL(send) { return send(local(job), pattern, BIG, 0); }
CALL(sendmsg) { return sendmsg(tcp(job), MESSAGE(pattern), 0); }
CALL(cut_off) { return write(local(job), pattern, BIG); }

CALL(connect) {
    struct sockaddr_in address;
    listener(&address);
    // The first connection fills the backlog.
    connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address);
    int own = timed(socket(AF_INET, SOCK_STREAM, 0), SO_SNDTIMEO);
    return connect(own, (void *)&address, sizeof address);
}

CALL(semtimedop) {
    int set = semget(IPC_PRIVATE, 1, 0600);
    long result = semtimedop(set, &(struct sembuf){0, -1}, 1, &patience);
    semctl(set, 0, IPC_RMID);
    return result;
}

CALL(io_getevents) {
    aio_context_t context = 0;
    syscall(SYS_io_setup, 1, &context);
    return syscall(SYS_io_getevents, context, 1, 1, job->received, &patience);
}

CALL(io_uring_enter) {
    unsigned long parameters[15] = {0}, extra[3] = {0, 0, (unsigned long)&patience};
    return syscall(426, syscall(425, 1, parameters), 0, 1, 1 | 8, extra, sizeof extra);
}

CALL(sendfile) {
    int file = memfd_create("pattern", 0);
    write(file, pattern, BIG);
    return sendfile(local(job), file, &(off_t){0}, BIG);
}

CALL(terminal) {
    int outer = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(outer);
    int inner = keep(job, open(ptsname(outer), O_RDWR | O_NOCTTY), outer);
    struct termios raw = {0};
    cfmakeraw(&raw);
    tcsetattr(inner, TCSANOW, &raw);
    return write(inner, pattern, BIG);
}

int begun(struct job *job, int own) {
    job->moved = write(job->peer, pattern, 100);
    return own;
}

CALL(recv_all) { return recv(begun(job, local(job)), job->received, BIG, MSG_WAITALL); }
CALL(recvmsg_all) { return recvmsg(begun(job, tcp(job)), MESSAGE(job->received), MSG_WAITALL); }
CALL(timed_all) { return recv(timed(begun(job, tcp(job)), SO_RCVTIMEO), job->received, BIG, MSG_WAITALL); }

#define JOB(name, kind) {#name, in_##name, kind}
struct job all[] = {
    JOB(epoll_wait, WAITS), JOB(epoll_pwait, WAITS), JOB(epoll_pwait2, WAITS),
    JOB(sigtimedwait, WAITS), JOB(semtimedop, WAITS), JOB(io_getevents, WAITS),
    JOB(io_uring_enter, WAITS), JOB(nanosleep, WAITS), JOB(poll, WAITS), JOB(recv, WAITS),
    JOB(read, WAITS), JOB(accept, WAITS), JOB(connect, WAITS), JOB(timed_send, WAITS),
    JOB(timed_all, WAITS), JOB(write, SENDS), JOB(writev, SENDS), JOB(tcp_write, SENDS),
    JOB(send, SENDS), JOB(sendmsg, SENDS), JOB(sendfile, SENDS), JOB(terminal, SENDS),
    JOB(recv_all, RECEIVES), JOB(recvmsg_all, RECEIVES), JOB(cut_off, IS_CUT_OFF),
};
struct job *first = all, *end = all + sizeof all / sizeof *all;
#define EACH_JOB for (struct job *job = first; job < end; job++)

void *work(void *argument) {
    struct job *job = argument;
    job->tid = syscall(SYS_gettid);
    double began = now();
    job->result = job->call(job);
    job->error = job->result < 0 ? errno : 0;
    job->took = now() - began;
    job->done = 1;
    return NULL;
}

void signal_each(void) {
    EACH_JOB if (!job->done) syscall(SYS_tgkill, getpid(), job->tid, signal_to_send);
}

// Returns whether the job has more to do.
int serve(struct job *job) {
    int was_done = job->done;
    long size = BIG - job->moved < CHUNK ? BIG - job->moved : CHUNK, count = 0;
    fcntl(job->peer, F_SETFL, O_NONBLOCK);
    if (job->kind == SENDS) count = read(job->peer, job->received + job->moved, size);
    if (job->kind == RECEIVES && !was_done) count = write(job->peer, pattern + job->moved, size);
    if (job->kind == IS_CUT_OFF) shutdown(job->peer, SHUT_RDWR);
    if (count > 0) job->moved += count;
    return !was_done || (job->kind == SENDS && job->moved < job->result);
}

void report(struct job *job) {
    const char *amount = job->result == BIG ? "all" : job->result > 0 ? "some" : strerror(job->error);
    const char *verdict = memcmp(job->received, pattern, job->moved) ? "garbled" : "intact";
    if (job->kind == SENDS && job->moved != job->result) verdict = "miscounted";
    if (job->kind == WAITS)
        verdict = job->took < WAIT_S - 0.02 ? "early" : job->took > WAIT_S * 1.5 ? "late" : "on time";
    printf("%s: %s, %s\n", job->name, amount, verdict);
}

void *direct(void *unused) {
    EACH_JOB while (!job->tid) usleep(1000);
    puts("ready");
    fflush(stdout);
    usleep(WAIT_S * 1000000 * 2 / 3);
    EACH_JOB for (int turn = 0; job->kind == WAITS && !job->done; turn++) {
        if (turn < 100) signal_each();
        usleep(50000);
    }
    if (!signal_to_send) getchar();
    for (int busy = 1; busy; usleep(pause_us)) {
        busy = 0;
        signal_each();
        EACH_JOB if (job->kind != WAITS) busy |= serve(job);
    }
    EACH_JOB report(job);
    exit(0);
}

void on_signal(int number) {}

void never_called(void) { puts("called"); }

int main(int count, char **arguments) {
    pthread_t thread;
    if (!strcmp(arguments[1], "ignored")) signal_to_send = SIGCHLD;
    if (!strcmp(arguments[1], "flood")) signal_to_send = SIGCHLD, pause_us = 1;
    if (!strcmp(arguments[1], "handled")) signal(signal_to_send = SIGUSR1, on_signal);
    for (int i = 0; i < BIG; i++) pattern[i] = 1 + i % 251;
    EACH_JOB job->received = calloc(BIG, 1);
    if (count > 2) {
        while (strcmp(first->name, arguments[2])) first++;
        end = first + 1;
        pthread_create(&thread, NULL, direct, NULL);
        work(first);
        pthread_join(thread, NULL);
    }
    EACH_JOB pthread_create(&thread, NULL, work, job);
    direct(NULL);
}
