// A library, or with MAIN a program, whose globals differ from build to build.
#include <stdio.h>

#if VERSION > 1
long padding[64] = {1};
#endif
struct info {
#if VERSION > 1
    long added;
#endif
    int version;
} plugin_info = {.version = VERSION};
static int state = 100 + VERSION;
__thread int plugin_local = 8;

__attribute__((constructor)) int plugin_touch(void) {
    return state + plugin_local++;
}

#ifdef MAIN
int main(void) {
    puts("ready");
    fflush(stdout);
    return getchar(); // WAIT
}
#endif
