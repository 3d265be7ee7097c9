// For the sanitizers: the call that is to blame is far from the access.
#include <atomic>
#include <memory>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

namespace {
std::unordered_map<int, std::shared_ptr<std::vector<int>>> shelves;
int total;
std::atomic<bool> has_added;

template <class Key> void clear_shelf(Key key) {
    shelves.erase(key);  // ERASE
}

struct Clerk {
    void operator()(int key) const {
        clear_shelf(key);  // CLEAR
    }
};

void tidy(int key) {
    auto each = [](int key) { Clerk()(key); };
    each(key);  // TIDY
}

void close_shop() {
    tidy(1);  // BLAME
}

void add() {
    total++;  // ADD
}

void count_sale() {
    add();  // COUNT
}

void sell() {
    count_sale();  // SELL
    has_added.store(true, std::memory_order_relaxed);
}

std::thread hire() {
    return std::thread(sell);  // HIRE
}
}  // namespace

int main(int argc, char **argv) {
    if (std::string(argv[1]) == "race") {
        std::thread seller = hire();
        while (!has_added.load(std::memory_order_relaxed)) std::this_thread::yield();
        add();
        seller.join();
        return 0;
    }
    int *first = (shelves[1] = std::make_shared<std::vector<int>>(4))->data();
    std::thread(close_shop).join();  // START
    return *first;
}
