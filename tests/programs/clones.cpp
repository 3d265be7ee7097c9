// Functions whose symbols or parameters are not what their source says, when built with -O3.
#include <string>

#define APART __attribute__((noinline))
#define AS_WRITTEN __attribute__((noipa))

struct Line { long cents, count; char note[40]; };
volatile long sink;

static APART long fee(long cents, int percent) { return cents * percent / 100; }
static APART long total(const Line *line) { return line->cents * line->count; }
static APART long ignored(const Line *line) { return (sink = line->cents) * 3; }

template <class T> AS_WRITTEN T larger(T a, T b) { return a > b ? a : b; }
template <class T> struct Box {
    T held;
    AS_WRITTEN T get() const { return held; }
};

AS_WRITTEN std::string title(int page) { return "page " + std::to_string(page); }
AS_WRITTEN int second(double, int, bool on) { return on ? 3 : 4; }
AS_WRITTEN int either(int, int wanted) { return wanted; }

int main(int one, char **) {
    Line line = {400 + one, 2 + one};
    sink = fee(total(&line), 7);
    sink = fee(one, 7);
    ignored(&line);
    sink = larger(one, 5);
    sink = larger(one + 0.5, 0.5);
    sink = Box<long>{40 + one}.get();
    sink = title(one).size();
    sink = second(2.5, one, true);
    sink = either(one, 9);
}
