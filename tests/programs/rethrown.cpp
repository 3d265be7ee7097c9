// Dies of an exception whose first `throw` is over, in the way that its first argument names.
#include <csignal>
#include <cstdlib>
#include <exception>
#include <future>
#include <stdexcept>
#include <string>
#include <thread>
#include <ucontext.h>
#include <vector>

static void weigh(int grams) {
    std::string label(40, 'x');
    int doubled = grams * 2;
    throw std::range_error("too heavy");  // THROW
}

static void pack(int parcels) {
    weigh(parcels * 100);  // CALL
}

static void decoy(int number) {
    throw std::range_error("too heavy");  // DECOY
}

static void catch_decoys(int count) {
    while (count--) {
        try {
            decoy(count);
        } catch (const std::exception &) {
        }
    }
}

static std::exception_ptr kept(void (*thrower)(int), int number) {
    try {
        thrower(number);
    } catch (...) {
        return std::current_exception();
    }
    return nullptr;
}

struct Closer {
    ~Closer() {
        std::vector<int> unwound(3);
        pack(7);
    }
};

static std::exception_ptr from_fiber;
static ucontext_t outside, inside;

static void fiber() { from_fiber = kept(pack, 7); }

int main(int argc, char **argv) {
    std::string mode = argv[1];
    catch_decoys(3);
    if (argc > 2) std::signal(SIGABRT, [](int) { std::_Exit(3); });
    if (mode == "future") std::async(std::launch::async, pack, 7).get();  // GET
    if (mode == "again") {
        try {
            pack(7);
        } catch (...) {
            catch_decoys(100);
            throw;
        }
    }
    if (mode == "among-others") {
        std::vector<std::exception_ptr> all;
        for (int i = 0; i < 40; i++) all.push_back(kept(i == 7 ? pack : decoy, i));
        std::rethrow_exception(all[7]);
    }
    if (mode == "forgotten") {
        std::vector<std::exception_ptr> all{kept(pack, 7)};
        for (int i = 0; i < 2000; i++) all.push_back(kept(decoy, i));
        std::rethrow_exception(all[0]);
    }
    // It gets the address that the decoys had.
    if (mode == "made") std::rethrow_exception(std::make_exception_ptr(std::range_error("made")));
    if (mode == "nested") {
        try {
            std::rethrow_exception(kept(pack, 7));
        } catch (...) {
            std::throw_with_nested(std::runtime_error("not sent"));  // WRAP
        }
    }
    if (mode == "destructor") Closer closer;
    if (mode == "direct") pack(7);
    if (mode == "fiber") {
        std::vector<char> stack(64 << 10);
        getcontext(&inside);
        inside.uc_stack = {stack.data(), 0, stack.size()};
        inside.uc_link = &outside;
        makecontext(&inside, fiber, 0);
        swapcontext(&outside, &inside);
        std::rethrow_exception(from_fiber);
    }
    if (mode == "handler-aborts") {
        try {
            pack(7);
        } catch (...) {
            std::abort();
        }
    }
    if (mode == "crowd") {
        std::vector<std::thread> others;
        for (int i = 0; i < 4; i++) others.emplace_back(catch_decoys, 2000);
        auto own = kept(pack, 7);
        for (auto &each : others) each.join();
        std::rethrow_exception(own);
    }
}
