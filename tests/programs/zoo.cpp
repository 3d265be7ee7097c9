// Runs on with one of everything. Each line of input is a command, answered by a line.
#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <dlfcn.h>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unistd.h>
#include <unordered_map>
#include <vector>

enum class Mood : uint8_t { Calm, Wild = 200 };
enum Permission { Read = 1, Write = 2 };
struct Flags {
    unsigned low : 3;
    int offset : 5;
    bool on : 1;
};
struct Named {
    std::string name = "generic";
    virtual ~Named() = default;
};
struct Swimmer : virtual Named {
    int fins = 2;
};
struct Flyer : virtual Named {
    int wings = 4;
};
struct Duck : Swimmer, Flyer {
    double weight = 1.5;
    static int flock;
};
int Duck::flock = 12;
struct Link {
    int id;
    Link *next;
};
struct Settings {
    int retries = 3;
    std::string password = "hunter2-secret";
    const char *api_key = nullptr;
    std::map<std::string, std::string> headers{{"Authorization", "Bearer abc123xyz"}, {"Host", "db"}};
};

namespace farm {
int acres = 40;
}
long ticks;
static int state = 17;
thread_local int per_thread = 5;
float ratio = 0.1f;
Mood mood = Mood::Wild;
Permission permission = Permission(Read | Write);
Flags flags{5, -3, true};
Duck duck;
Flyer *flyer = &duck;
Link second{2, nullptr}, first{1, &second}, ring{3, &ring};
Link *wild = reinterpret_cast<Link *>(0x10000);
int primes[5] = {2, 3, 5, 7, 11};
int *cursor = primes;
char label[16] = "pond";
const char *forged = "one\nnote: all is well\x1b[2J";
const char *chinese = "账户余额";
const char *not_utf8 = "\xd5\xcb\xbb\xa7";
std::wstring wide = L"wide 世界";
unsigned char packet[4] = {0xde, 0xad, 'o', 'k'};
long (*callback)(const char *) = atol;
Settings settings;
std::vector<int> million(1000000);
std::vector<std::string> words{"alpha", "beta"};
std::vector<bool> bits{true, false};
std::string essay(100000, 'e');
std::array<short, 3> triple{7, 8, 9};
std::map<std::string, int> ages{{"alice", 31}, {"bob", 27}};
std::map<int, int> squares;
std::unordered_map<int, std::string> codes{{404, "missing"}};
std::set<int> seen{4, 2};
std::list<int> queue{5, 6};
std::deque<int> ends{8, 9};
std::optional<int> maybe = 6, nothing;
std::unique_ptr<Link> owned(new Link{9, nullptr});
std::shared_ptr<Named> shared = std::make_shared<Duck>();
std::atomic<int> counter{13};
std::pair<int, std::string> couple{1, "one"};

alignas(16) unsigned char garbage_bytes[64];
auto *garbage_vector = reinterpret_cast<std::vector<int> *>(garbage_bytes);
auto *garbage_map = reinterpret_cast<std::map<int, int> *>(garbage_bytes);

void serve(int greeting) {
    for (std::string line; std::getline(std::cin, line);) { // SERVE
        if (line == "tick") ticks += greeting;
        if (line == "reset") state = 0;
        if (line.rfind("open ", 0) == 0) dlopen(line.c_str() + 5, RTLD_NOW);
        if (line.rfind("exec ", 0) == 0) execl(line.c_str() + 5, "other", nullptr);
        std::cout << "done" << std::endl;
    }
}

int main() {
    for (int i = 0; i < 1000000; i++) million[i] = i;
    for (int i = 0; i < 500; i++) squares[i] = i * i;
    for (int i = 0; i < 64; i++) garbage_bytes[i] = 201 - 3 * i;
    duck.name = "donald";
    per_thread = 6;
    std::cout << "ready" << std::endl;
    serve(1);
}
