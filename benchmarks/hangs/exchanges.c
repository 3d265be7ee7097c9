// Processes that keep waiting for each other, and always go on. The argument says how.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static char block[1 << 18];

static int is_child(void) {
    if (fork()) return 0;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return 1;
}

static void read_all(int in, size_t size) {
    for (ssize_t got; size && (got = read(in, block, size)) > 0;) size -= got;
}

static void write_all(int out, size_t size) {
    for (ssize_t put; size && (put = write(out, block, size)) > 0;) size -= put;
}

// Each is nearly always blocked on the other, in a read or in a write that fills the pipe.
static void take_turns(int in, int out, int begins, size_t size) {
    if (begins) write_all(out, size);
    for (;;) read_all(in, size), write_all(out, size);
}

static void over_pipes(size_t size) {
    int down[2], up[2];
    pipe(down), pipe(up);
    if (is_child()) close(down[1]), close(up[0]), take_turns(down[0], up[1], 0, size);
    close(down[0]), close(up[1]), take_turns(up[0], down[1], 1, size);
}

static void over_a_socket(void) {
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    int own = is_child();
    close(ends[!own]), take_turns(ends[own], ends[own], own, 1);
}

static void with_file_locks(void) {
    if (!is_child()) is_child();
    int first = open("first.lock", O_CREAT | O_RDWR, 0600);
    int second = open("second.lock", O_CREAT | O_RDWR, 0600);
    for (unsigned turn = 0;; turn++) {
        if (turn % 2) flock(first, LOCK_EX);
        flock(second, LOCK_EX);
        memset(block, turn, sizeof block);
        flock(first, LOCK_UN), flock(second, LOCK_UN);
    }
}

int main(int count, char **words) {
    puts("ready"), fflush(stdout);
    if (!strcmp(words[1], "bytes")) over_pipes(1);
    if (!strcmp(words[1], "blocks")) over_pipes(sizeof block);
    if (!strcmp(words[1], "socket")) over_a_socket();
    if (!strcmp(words[1], "locks")) with_file_locks();
}
