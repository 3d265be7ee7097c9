// Throws and catches across one frame: in the main thread, in another, or below a deep stack.
#include <string>
#include <thread>

[[gnu::noinline]] static void refuse(int number) { throw number; }

static void catch_many() {
    for (int number = 0; number < 500000; number++) {
        try {
            refuse(number);
        } catch (int) {
        }
    }
}

[[gnu::noinline]] static void below_a_buffer() {
    volatile char buffer[64 << 10];
    buffer[0] = 0;
    catch_many();
    buffer[1] = buffer[0];
}

int main(int, char **argv) {
    std::string where = argv[1];
    if (where == "main") catch_many();
    if (where == "thread") std::thread(catch_many).join();
    if (where == "deep") below_a_buffer();
}
