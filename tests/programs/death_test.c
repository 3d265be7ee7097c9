// Starts itself to see that it crashes, as a test of a crash does, and then exits as it is told.
#include <process.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc == 1) {
        *(volatile int *)0 = 1; // CRASH
    }
    if (_spawnl(_P_WAIT, argv[0], "child", NULL) == 0) {
        return 9;
    }
    return atoi(argv[1]);
}
