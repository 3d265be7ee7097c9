// Leaves a daemon behind, which works until the file that its argument names is there.
#include <stdlib.h>
#include <unistd.h>

int rounds;

void work(int round) {
    rounds = round; // WORK
}

int main(int count, char **words) {
    if (fork()) return 0;
    setsid();
    if (fork()) return 0;
    for (int round = 0; access(words[1], F_OK); round++) {
        work(round);
        usleep(10000);
    }
    abort(); // END
}
