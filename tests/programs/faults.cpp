// Fails in the way that its first argument names.
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

struct Node {
    long id;
    long weight;
    Node *next;
};
int attempts = 41;
std::vector<int> history{3, 1, 4};

long weigh(Node *node, int scale) {
    return node->weight * scale; // SEGV
}

void check(int count) {
    assert(count < 3); // ASSERT
}

int lookup(const std::map<std::string, int> &table, const std::string &key) {
    if (!table.count(key))
        throw std::out_of_range("no key " + key); // THROW
    return table.at(key);
}

int descend(int depth) {
    return descend(depth + 1) + 1; // DESCEND
}

int pong(int depth);
int ping(int depth) { return pong(depth + 1) + 1; }
int pong(int depth) { return ping(depth + 1) + 1; }

int divide(int total, int parts) {
    return total / parts;
}

void before_construction(Node *node) {
    int ready = 7;
    node->id = ready;
    std::vector<int> numbers{1, 2, 3};
    std::map<int, int> squares{{2, 4}};
}

void huge_frame(Node *node) {
    std::string text(10 << 20, 'x');
    std::vector<int> items(1000000, 9);
    items.back() = 77;
    node->id = 1;
}

void log_in(const char *password, Node *node) {
    std::string api_token = "tok-5f3a9c1e";
    const char *copy = password;
    std::printf("trying %s\n", password);
    std::fflush(stdout);
    node->id = copy[0];
}

void spin() {
    for (volatile long turns = 0;; turns = turns + 1) {
    }
}

void handler_that_exits(int) { _exit(3); }
void handler_that_raises(int number) {
    std::signal(number, SIG_DFL);
    std::raise(number);
}
volatile sig_atomic_t handled = 0;

int main(int, char **argv) {
    std::string mode = argv[1];
    if (mode == "segv") weigh(nullptr, 30);
    if (mode == "abort") std::abort();
    if (mode == "assert") check(5);
    if (mode == "throw") lookup({{"alice", 1}}, "carol");
    if (mode == "overflow") descend(0);
    if (mode == "mutual") ping(0);
    if (mode == "divide") divide(12, 0);
    if (mode == "unconstructed") before_construction(nullptr);
    if (mode == "huge") huge_frame(nullptr);
    if (mode == "secret") log_in(std::getenv("LOGIN"), nullptr);
    if (mode == "thread") std::thread([] { weigh(nullptr, 2); }).join();
    if (mode == "null-call") reinterpret_cast<void (*)()>(argv[2])();
    if (mode == "literal") *const_cast<char *>("fixed") = 'x';
    if (mode == "busy") spin();
    if (mode == "blocked") pause();
    if (mode == "input") return std::getchar();
    if (mode == "double-free") {
        void *volatile block = std::malloc(16);
        std::free(block);
        std::free(block);
    }
    if (mode == "handler-exits" || mode == "handler-raises") {
        std::signal(SIGSEGV, mode == "handler-exits" ? handler_that_exits : handler_that_raises);
        weigh(nullptr, 30);
    }
    if (mode == "handled") {
        std::signal(SIGUSR1, [](int) { handled = handled + 1; });
        std::signal(SIGSEGV, [](int) { handled = handled + 1; });
        std::raise(SIGUSR1);
        std::raise(SIGSEGV);
        std::printf("handled %d\n", handled);
        return 5;
    }
    if (mode == "ignored-signal") {
        if (fork() == 0) _exit(usleep(50000));
        epoll_event event;
        return epoll_wait(epoll_create1(0), &event, 1, 300) != 0;
    }
    if (mode == "fork") {
        if (fork() == 0) weigh(nullptr, 1);
        wait(nullptr);
        return std::atoi(argv[2]);
    }
    if (mode == "address") std::printf("%p\n", static_cast<void *>(&mode));
}
