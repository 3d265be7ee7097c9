/* Makes a trap of its own. With LOOKS, it does so only under a debugger. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

static int is_debugged(void) {
#ifdef LOOKS
    char text[4096] = "";
    fread(text, 1, sizeof text - 1, fopen("/proc/self/status", "r"));
    return !strstr(text, "TracerPid:\t0\n");
#else
    return 1;
#endif
}

static void handle(int number) {
    puts("handled");
}

void check(const char *how) {
    if (is_debugged() && !strcmp(how, "raise"))
        raise(SIGTRAP);
    else if (is_debugged())
        __asm__("int3");
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "handled"))
        signal(SIGTRAP, handle);
    puts("ready");
    fflush(stdout);
    if (count > 2)
        getchar();
    check(arguments[1]);
    puts("went on");
}
