// Each group of threads gets stuck in its own way. A thread has the name of its function.
#include <barrier>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <future>
#include <latch>
#include <memory>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <sys/prctl.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define THREAD __attribute__((noinline)) void
#define START(function, ...) (prctl(PR_SET_NAME, #function), std::thread(function, ##__VA_ARGS__))

struct Table {
    std::vector<std::mutex> forks = std::vector<std::mutex>(2);
};
std::shared_mutex prices, catalogue;
std::mutex till, door, config_lock;
std::timed_mutex safe;
std::condition_variable opened;
std::barrier diners(2), clerks(3), loaders(2);
std::latch started(3), finished(1);
std::counting_semaphore<> seats(0);
std::once_flag loaded;

THREAD dine(std::shared_ptr<Table> table, int seat) {
    std::lock_guard left(table->forks[seat]);
    diners.arrive_and_wait();
    std::lock_guard right(table->forks[1 - seat]);
}

THREAD read_prices() {
    std::shared_lock reading(prices);
    clerks.arrive_and_wait();
    std::lock_guard paying(till);
}

THREAD set_prices() {
    std::lock_guard paying(till);
    clerks.arrive_and_wait();
    std::unique_lock writing(prices);
}

THREAD upgrade() {
    std::shared_lock reading(catalogue);
    std::unique_lock writing(catalogue);
}

THREAD has_read() {
    std::shared_lock reading(catalogue);
    reading.unlock();
    started.count_down();
    finished.wait();
}

THREAD await_opening() {
    std::lock_guard keeping(safe);
    std::unique_lock lock(door);
    started.count_down();
    opened.wait(lock, [] { return false; });
}

THREAD try_safe() {
    if (safe.try_lock_for(std::chrono::hours(1))) std::puts("open");
}

__attribute__((noinline)) int load_limit() {
    loaders.arrive_and_wait();
    std::lock_guard guard(config_lock);
    return getpid();
}

THREAD use_limit() {
    static int limit = load_limit();
    std::printf("%d\n", limit);
}

THREAD reload() {
    std::lock_guard guard(config_lock);
    loaders.arrive_and_wait();
    use_limit();
}

THREAD load_once() {
    std::call_once(loaded, [] {
        load_once();
        std::puts("loaded");
    });
}

THREAD keep_promise(std::promise<int> *answer) {
    started.count_down();
    seats.acquire();
    answer->set_value(1);
}

THREAD await_answer(std::future<int> *answer) {
    std::printf("%d\n", answer->get());
}

int main() {
    auto table = std::make_shared<Table>();
    std::promise<int> promise;
    auto future = promise.get_future();
    std::thread threads[] = {
        START(dine, table, 0), START(dine, table, 1),
        START(read_prices), START(read_prices), START(set_prices),
        START(has_read), START(await_opening), START(use_limit), START(reload), START(load_once),
        START(keep_promise, &promise),
    };
    started.wait();
    std::thread later[] = {START(upgrade), START(try_safe), START(await_answer, &future)};
    prctl(PR_SET_NAME, "stuck");
    std::puts("ready");
    std::fflush(stdout);
    threads[0].join();
}
