// Functions for `evaluate` to call, and a stop whose state they must not disturb.
#include <cerrno>
#include <cmath>
#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <time.h>
#include <unistd.h>
#include <vector>

struct Point { int x; double y; };
struct Wide { long a, b, c; };
struct Named { virtual const char *name() const { return "nobody"; } long tag = 1; };
struct Shape {
  virtual double area() const = 0;
  int sides() const { return 0; }
};
struct Square : Named, Shape {
  double side = 3;
  double area() const override { return side * side; }
  const char *name() const override { return "square"; }
  int sides() const { return 4; }
  int size() const { return 77; }
  int grow(int by) { return side += by; }
  static int unit() { return 1; }
};
struct Odd {
  Odd() = default;
  Odd(const Odd &other) : n(other.n) {}
  int n = 1;
};
namespace shop {
int price(int n) { return n * 2; }
double price(double n) { return n / 2; }
int price(const char *name) { return strlen(name); }
template <typename T> T twice(T n) { return n + n; }
}

int count, stock = 1;
std::mutex books;
int bump() { return ++count; }
int take() { return stock--; }
void reset() { count = 0; }
int &counter() { return count; }
void add_to(int &total, short more) { total += more; }
long many(int a, long b, char c, int d, int e, int f, int g, float h, long i) {
  return a + b + c + d + e + f + g * 100 + h * 10 + i * 1000;
}
double sum(int n, ...) {
  va_list rest;
  va_start(rest, n);
  double total = 0;
  while (n--) total += va_arg(rest, double);
  return total;
}
Point moved(Point p, int by) { return {p.x + by, p.y + by}; }
Wide widened(Wide w, long by) { return {w.a + by, w.b + by, w.c + by}; }
long double quarter(int n) { return n / 4.0L; }
std::string shout(const std::string &text) { return text + "!"; }
size_t measure(std::string_view text) { return text.size(); }
size_t copied(std::string text) { return text.size(); }
int odd(Odd value) { return value.n; }
double area_of(const Shape *shape) { return shape->area(); }
int spoil() {
  errno = EDOM;
  asm volatile("pcmpeqd %%xmm7, %%xmm7" ::: "xmm7");
  return usleep(1000);
}
int fail(int n) {
  std::lock_guard<std::mutex> held(books);
  try {
    throw n;
  } catch (int) {
  }
  throw std::out_of_range("no shelf " + std::to_string(n));
}
int crash(int *nowhere) { return *nowhere; }  // CRASH
std::jmp_buf inner, outer;
int leap(bool out) {
  if (setjmp(inner)) return 5;
  std::longjmp(out ? outer : inner, 1);
}
int spin() { for (;;) count += 0; }
int nap(int milliseconds) {
  puts("napping");
  fflush(stdout);
  return usleep(milliseconds * 1000);
}

int sleep_well() {
  puts("asleep");
  fflush(stdout);
  for (char line[8]; read(0, line, sizeof line) > 0;) printf("awake %d\n", count), fflush(stdout);
  return 0;
}

int main(int argc, char **argv) {
  if (argc > 1 && !strcmp(argv[1], "read")) return sleep_well();
  if (argc > 1) {
    timespec time{1000, 0};
    printf("slept %d\n", (puts("asleep"), fflush(stdout), nanosleep(&time, &time)));
    return 0;
  }
  Square square;
  Shape *shape = &square;
  std::unique_ptr<Named> owned(new Square);
  std::vector<int> sizes{1, 2, 3};
  Point point{1, 0.5};
  Wide wide{1, 2, 3};
  Odd one;
  int total = square.sides() + shape->sides() + square.size() + square.grow(0) + Square::unit();
  int (*pointer)(int) = shop::price;
  auto plus = [&](int n) { return total + n; };
  total = shop::twice(2) + shop::twice(3.0) + plus(0) * 0;
  if (setjmp(outer)) return 1;
  double kept = 2.5;
  errno = ENOENT;
  asm volatile("movsd %0, %%xmm7" ::"m"(kept) : "xmm7");
  asm volatile("movsd %%xmm7, %0" : "=m"(kept));  // STOP
  int error = errno;
  printf("errno %d kept %g unwinding %d free %d count %d\n", error, kept,
         std::uncaught_exceptions() + bool(std::current_exception()), books.try_lock(), count);
}
