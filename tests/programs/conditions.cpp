// Classes and library types of C++, for the conditions of probes.
#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#define NOT_CHANGED __attribute__((noinline, noipa))

namespace shop {
enum class State : unsigned char { Open, Closed = 200 };
int stock = 40;
}

struct Named { std::string name = "carol"; int id = 1; virtual ~Named() {} };
struct Counted { long uses = 3; int twice = 1; };
struct Other { int twice = 2; };
struct Shared { int common = 6; };
struct Line { int cents; std::string label; };
volatile long sink;
// What is in containers that have not been constructed.
long garbage[4] = {8, 16, 24};
auto *bad_vector = (std::vector<int> *)garbage;
auto *bad_string = (std::string *)garbage;

struct Cart : Named, Counted, Other, virtual Shared {
    static int made;
    static constexpr int LIMIT = 12;
    int id = 2;
    shop::State state = shop::State::Closed;
    std::vector<Line> lines{{100, "tea"}, {250, "a label too long to be kept inline"}};
    std::vector<int> none;
    std::vector<std::vector<short>> rows{{1}, {2, -3}};
    std::vector<bool> bits{true};
    std::array<int, 3> triple{7, 8, 9};
    std::atomic<int> visits{4};
    std::atomic<bool> is_busy{true};
    std::unique_ptr<Line> owned{new Line{5, "owned"}}, vacant;
    std::shared_ptr<Line> shared = std::make_shared<Line>(Line{6, "shared"});
    std::map<int, int> prices{{1, 2}};
    std::string_view view{"tea pot", 3}, no_view;
    std::vector<Cart> *carts = nullptr;
    std::string blank, with_nul{"a\0b", 3};

    NOT_CHANGED void add(const Line &line, std::string note, int &total,
                         Named *base, std::vector<int> *missing) {
        sink = made;
        sink = line.cents; // ADD
        sink = note.size() + total + base->id + (long)missing + id + LIMIT;
        asm volatile("" : : "r"(this), "r"(&line), "r"(&note), "r"(&total), "r"(base));
    }
};
int Cart::made = 21;

NOT_CHANGED void keep(void *) {}

inline __attribute__((always_inline)) void weigh(Counted *local, Counted &same, int &global) {
    sink = 1;
    sink = 2; // WEIGH
    keep(nullptr);
}

int &alias = shop::stock;

int main(int count, char **) {
    Counted counted;
    keep(&counted);
    weigh(&counted, counted, shop::stock);
    keep(&counted);
    Cart cart;
    int total = 30 + count;
    cart.add(cart.lines[count - 1], "gift", total, &cart, count > 1 ? &cart.none : nullptr);
}
