// Gets stuck, or only looks stuck, in the way that its first argument names.
#include <barrier>
#include <cstdio>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>

struct Account {
    long balance;
    std::mutex lock;
};
struct Bank {
    int branches;
    std::mutex vault;
    std::shared_mutex rates;
} bank;
std::barrier both_hold_one(2);

void move(Account *from, Account *to) {
    std::lock_guard held(from->lock);
    both_hold_one.arrive_and_wait();
    std::lock_guard wanted(to->lock); // WANTED
}

int main(int, char **argv) {
    std::string mode = argv[1];
    std::puts("ready");
    std::fflush(stdout);
    if (mode == "heap") {
        auto *one = new Account, *other = new Account;
        std::thread(move, one, other).detach();
        move(other, one);
    }
    if (mode == "contended") {
        auto hammer = [] {
            static std::mutex outer, inner;
            for (;;) std::lock_guard a(outer), b(inner);
        };
        for (int i = 0; i < 4; i++) std::thread(hammer).detach();
        hammer();
    }
    if (mode == "orphan") std::thread([] { bank.vault.lock(); }).join();
    bank.vault.lock();
    if (mode == "self") bank.vault.lock();
    if (mode == "join") std::thread([] { bank.vault.lock(); }).join();
    if (mode == "rwlock") {
        std::thread([] {
            bank.rates.lock();
            both_hold_one.arrive_and_wait();
            bank.vault.lock();
        }).detach();
        both_hold_one.arrive_and_wait();
        bank.rates.lock_shared();
    }
}
