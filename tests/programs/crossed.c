// A process and its child that wait for each other: `crossed pipes`, or `crossed files`.
// With a second argument, the parent has an alarm that could end its wait.
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char report[1 << 20];

static void on_alarm(int number) {}

static void read_after_the_exit(void) {
    int ends[2];
    pipe(ends);
    pid_t child = fork();
    if (!child) {
        close(ends[0]);
        struct iovec halves[] = {{report, sizeof report}, {report, sizeof report}};
        writev(ends[1], halves, 2); // FILLS
        _exit(0);
    }
    close(ends[1]);
    waitpid(child, NULL, 0); // REAPS
}

static void lock_across_a_fork(void) {
    int held = open("state.lock", O_CREAT | O_RDWR, 0600);
    flock(held, LOCK_EX);
    if (!fork()) {
        close(held);
        flock(open("state.lock", O_RDWR), LOCK_EX); // LOCKS
        _exit(0);
    }
    wait(NULL);
}

int main(int count, char **words) {
    if (count > 2) signal(SIGALRM, on_alarm);
    if (!strcmp(words[1], "pipes")) read_after_the_exit();
    else lock_across_a_fork();
}
