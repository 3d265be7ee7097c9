// Results of the library's types, a coroutine, and what an optimiser makes of them.
#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>
#define APART __attribute__((noinline))

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};
volatile int sink;

APART Task count(int start, std::string name) {
    int kept = start * 2;
    std::vector<int> row{1, 2, 3};
    co_await std::suspend_always{};
    int after = kept + 1;
    sink = after + row.size() + name.size(); // RESUMED
}

APART void sum_up(int last) {
    int total = 0;
    for (int n = 1; n <= last; n++) total += sink = n;
    sink = total; // SUMMED
}

APART std::optional<int> look_up(int n) { return n > 1 ? std::optional(n * sink) : std::nullopt; }
APART std::unique_ptr<int> boxed(int n) { return std::make_unique<int>(n); }
APART static int unused(int n) { return sink = n, n * sink; }
APART static int used(int n) { return sink = n, n * sink; }

APART void refuse(int n) {
    throw std::runtime_error("bad " + std::to_string(n)); // THROW
}

int main() {
    Task task = count(7, "tea");
    while (!task.handle.done()) task.handle.resume();
    sum_up(3);
    sink = 2;
    sink = look_up(1).value_or(2);
    sink = look_up(3).value_or(0);
    sink = *boxed(4) / 2;
    unused(sink);
    sink = used(sink + 1);
    std::exception_ptr kept;
    try { refuse(sink); } catch (...) { kept = std::current_exception(); }
    std::rethrow_exception(kept);
}
