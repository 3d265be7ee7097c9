// Prints without flushing, and then fails in the way that its first argument names.
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <iostream>
#include <string>
#include <sys/wait.h>
#include <unistd.h>

static void crash() { *(volatile int *)nullptr = 1; }

int main(int argc, char **argv) {
    std::string mode = argv[1];
    if (mode == "rows") {
        // The buffer fills in the middle of a line.
        for (int row = 0; row < 1000; row++) std::printf("row %d\n", row);
        std::printf("password=%s\nno end", argv[2]);
        FILE *log = std::fopen("log", "w");
        std::fprintf(log, "for the file\n");
        std::abort();  // ABORT
    }
    if (mode == "streams") {
        std::ios::sync_with_stdio(false);
        std::cout << "from cout\n";
        std::clog << "from clog\n";
        std::wprintf(L"from wprintf\n");
        crash();
    }
    std::puts("before the fork");
    if (mode == "orphan") {
        int ended[2];
        char none;
        if (pipe(ended) || fork()) return 0;
        close(ended[1]);
        if (!read(ended[0], &none, 1)) std::puts("in the child"), crash();
    }
    if (!fork()) {
        std::puts("in the child");
        if (mode == "hang") pause();
        crash();
    }
    wait(nullptr);
    std::puts("after the child");
}
