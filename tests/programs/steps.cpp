// Something to step through. Its first argument chooses what it does after the common part.
#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <dlfcn.h>
#include <map>
#include <stdexcept>
#include <string>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

enum class Mode : uint8_t { Slow, Fast = 200 };
struct Order {
    int count;
    unsigned low : 3;
    int middle : 7;
    unsigned high : 6;
    Mode mode;
    bool paid;
    float rate;
    const char *note;
};
struct Broke : std::runtime_error {
    using runtime_error::runtime_error;
};
Order order{2, 5, -3, 33, Mode::Slow, false, 0.5f, "first"};
extern const int limit = 10;
std::atomic<long> total;
int pin_password = 1234;

int twice(int number) {
    int result = number * 2; // TWICE
    return result;
}

int factorial(int n) {
    if (n <= 1)
        return 1;
    int below = factorial(n - 1); // RECURSE
    return n * below; // MULTIPLY
}

void pay(int amount) {
    if (amount == 1)
        throw amount;
    throw Broke("no money"); // THROW
}

void tally() {
    int local = 0;
    local += 5; // LOCAL
    total += local;
}

int main(int, char **argv) {
    std::string mode = argv[1]; // START
    int sum = 0; // SUM
    // BLANK
    std::vector<int> seen{1, 2}; // VECTOR
    for (int i = 0; i < 5; i++) {
        sum += twice(i); // LOOP
        seen.push_back(sum); // PUSH
    }
    if (mode == "factorial")
        sum = factorial(5);
    if (mode == "sleep")
        sleep(100); // SLEEP
    for (int amount = 1; mode == "throw" && amount < 3; amount++) {
        try {
            pay(amount); // PAY
        } catch (...) {
            sum = -1; // CAUGHT
        }
    }
    if (mode == "tally") {
        tally();
        factorial(5);
    }
    if (mode == "timer") {
        std::signal(SIGALRM, [](int) { total++; });
        itimerval often{{0, 1000}, {0, 1000}};
        setitimer(ITIMER_REAL, &often, nullptr);
    }
    if (mode == "timer" || mode == "long")
        for (int i = 0; i < 200; i++)
            twice(i); // TIMED
    if (mode == "many")
        for (int i = 0; i < 100000; i++) twice(i);
    if (mode == "fork" && fork() == 0)
        _exit(twice(100) != 200);
    wait(nullptr);
    if (mode == "open")
        dlclose(dlopen(argv[2], RTLD_NOW)), dlopen(argv[2], RTLD_NOW);
    if (mode == "crash")
        *static_cast<volatile int *>(nullptr) = sum;
    std::printf("sum %d count %d bits %u %d %u\n", sum, order.count, order.low, order.middle, order.high); // END
}
