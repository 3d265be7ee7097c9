// A program that has its tests inside, and refuses arguments that it does not know.
#include <doctest/doctest.h>

#include <cstdio>
#include <cstring>

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "check")) return doctest::Context(argc, argv).run();
    puts(argc == 1 ? "working" : "unknown argument");
    return argc == 1 ? 0 : 2;
}
