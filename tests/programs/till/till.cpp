#include <atomic>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

#ifdef _WIN32
#include <windows.h>
// mingw's own mutex does not record who holds it.
struct Mutex {
    CRITICAL_SECTION section;
    Mutex() { InitializeCriticalSection(&section); }
    [[gnu::always_inline, gnu::nodebug]] void lock() { EnterCriticalSection(&section); }
};
#else
using Mutex = std::mutex;
#endif

int price = 250;
int served = 0;
Mutex first, second;
// No std::barrier, whose own wait could be taken for the hang.
std::atomic<int> arrived;

struct Account {
    std::string owner;
    int balance;
    std::string password = "hunter2-hunter2";
};

int charge(Account *account, int amount) {
    account->balance -= amount; // CHARGE
    return account->balance;
}

int settle(std::map<std::string, Account *> &accounts, const char *who) {
    return charge(accounts[who], 30); // SETTLE
}

int add(int total, int n) {
    int doubled = n * 2; // ADD
    return total + doubled; // SUM
}

void sum_up() {
    int total = 0;
    for (int n = 1; n <= 5; n++) {
        total = add(total, n); // LOOP
        std::cout << "total " << total << std::endl; // PRINT
    }
}

int handle(const std::string &line) {
    served += 1; // SERVE
    return price;
}

void transfer() {
    first.lock();
    for (arrived++; arrived < 2;) std::this_thread::yield();
    second.lock(); // TRANSFER
}

void audit() {
    second.lock();
    for (arrived++; arrived < 2;) std::this_thread::yield();
    first.lock(); // AUDIT
}

void work() {
    for (int n = 0; n < 25; n++) add(0, n);
}

void together(std::vector<void (*)()> jobs) {
    std::vector<std::jthread> threads(jobs.begin(), jobs.end());
    std::cout << "ready" << std::endl;
}

void spin() {
    for (long long turns = 0; turns >= 0; turns++) {
        served ^= 1; // SPIN
    }
}

void rush() {
    for (int n = 0; n < 2000000; n++) add(0, n);
    std::cout << "done" << std::endl;
}

void nap() {
    sleep(100); // NAP
    std::cout << "awake" << std::endl;
}

void big() {
    std::string text(10'000'000, 'x');
    std::vector<int> numbers(1'000'000);
    std::iota(numbers.begin(), numbers.end(), 0);
    std::cout << text.size() << " " << numbers.size() << std::endl; // BIG
}

void check(int amount) {
    throw std::invalid_argument("too much"); // THROW
}

void refuse(int amount) {
    try {
        check(amount);
    } catch (const std::exception &) {
        std::cout << "refused " << amount << std::endl;
    }
}

int stride(int at) {
    return at == 7 ? 0 : 1;
}

void stall() {
    std::cout << "ready" << std::endl;
    int at = 0;
    long long tries = 0;
    while (at < price) { // STALL
        for (int n = 0; n < 1000; n++) served ^= 1;
        at += stride(at);
        tries++;
    }
}

int main(int, char **arguments) {
    std::map<std::string, Account *> accounts{{"alice", new Account{"alice", 120}}};
    std::string mode = arguments[1];
    if (mode == "crash") {
        settle(accounts, "alice");
        settle(accounts, "carol");
    } else if (mode == "serve") {
        std::cout << "ready" << std::endl;
        for (std::string line; std::getline(std::cin, line);) std::cout << handle(line) << std::endl;
    } else if (mode == "deadlock") {
        together({transfer, audit});
    } else if (mode == "threads") {
        together({work, work, work, work});
    } else if (mode == "throw") {
        refuse(7);
    } else if (mode == "exit") {
        std::cerr << "leaving" << std::endl;
        return 3;
    } else {
        std::map<std::string, void (*)()>{{"sum", sum_up}, {"spin", spin}, {"stall", stall}, {"rush", rush}, {"nap", nap}, {"big", big}}[mode]();
    }
}
