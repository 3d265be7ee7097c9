// Coroutines that are resumed on a stack which other code has filled meanwhile.
#include <coroutine>
#include <exception>
#include <string>

struct Job {
    struct promise_type {
        int yielded = 0;
        Job get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(int value) { return yielded = value, std::suspend_always{}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };
    std::coroutine_handle<promise_type> handle;
};

volatile long seen;

[[gnu::noinline]] long look(long number) {
    seen = number;
    return seen;
}

Job ship(long parcel, long zone, std::string label) {
    long weight = parcel * zone;
    long scale = look(weight + 1);
    look(scale); // BEFORE
    co_await std::suspend_always{};
    zone += 10;
    long postage = look(weight + 2);
    look(postage + parcel); // BETWEEN
    for (int round = 0; round < 2; round++) {
        long weight = look(round + 50);
        co_yield round;
        look(weight + round); // RESUMED
    }
    {
        long other_1_2 = look(77);
        look(other_1_2 + weight + label.size()); // LAST
    }
}

struct Depot {
    long bay = 4;

    Job load(const int &crates) {
        long count = crates + bay;
        co_await std::suspend_always{};
        look(count + bay); // METHOD
    }
};

[[gnu::noinline]] void fill_the_stack() {
    volatile long filler[512];
    for (auto &each : filler) each = 0x515151515151;
}

[[gnu::noinline]] void finish(Job job) {
    while (!job.handle.done()) {
        fill_the_stack();
        job.handle.resume();
    }
    job.handle.destroy();
}

int main() {
    finish(ship(look(40), look(3), "fragile"));
    Depot depot;
    int crates = 9;
    finish(depot.load(crates));
    auto lambda = [crates](long given) -> Job {
        long doubled = given * 2;
        co_await std::suspend_always{};
        look(doubled + crates); // LAMBDA
    };
    finish(lambda(21));
}
