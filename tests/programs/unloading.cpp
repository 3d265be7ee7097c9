// Uses a library after it is unloaded. With -DLIBRARY=NAME, it is that library.
struct Voice {
    virtual int pitch() = 0;
};
using Callback = int (*)(int);

#ifdef LIBRARY
#include <cstdlib>

namespace LIBRARY {
int volume = 3;
static int ring(int times) { return times * volume; }

struct Bell : Voice {
    int pitch() override { return 440; }
};

static inline __attribute__((always_inline)) void *reserve(int size) {
    return malloc(size);  // RESERVE
}
}  // namespace LIBRARY

extern "C" void offer(Callback *callback, int **variable, Voice **voice) {
    *callback = LIBRARY::ring;
    *variable = &LIBRARY::volume;
    *voice = new LIBRARY::Bell;
}

extern "C" void lose() {
#ifdef SHIFTED
    __asm__("nop");
#endif
    for (int i = 0; i < 5; i++) {
        void *volatile block = LIBRARY::reserve(77);  // LOSE
        block = nullptr;
    }
}
#else
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <dlfcn.h>
#include <sys/mman.h>

static Callback callback;
static int *variable;
static Voice *voice;

int main(int argc, char **argv) {
    const char *mode = argv[1];
    void *library = dlopen(argv[2], RTLD_NOW);
    ((void (*)(Callback *, int **, Voice **))dlsym(library, "offer"))(&callback, &variable, &voice);
    if (!strcmp(mode, "leak")) ((void (*)())dlsym(library, "lose"))();
    dlclose(library);  // CLOSE
    if (!strcmp(mode, "replaced")) rename(argv[3], argv[2]);
    else if (argc > 3) dlclose(dlopen(argv[3], RTLD_NOW));
    if (!strcmp(mode, "reused")) {
        void *page = (void *)((uintptr_t)callback & -4096);
        mmap(page, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    }
    if (!strcmp(mode, "leak")) return 0;
    if (!strcmp(mode, "variable")) return *variable;
    if (!strcmp(mode, "virtual")) return voice->pitch();
    return callback(2);
}
#endif
