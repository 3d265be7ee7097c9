// Code that compilers copy, split and inline, for probes that count each call and pass once.
#include <algorithm>
#include <cstdio>
#include <string>
#include <unistd.h>
#include <vector>

#define NOISE(n) printf("%.0d%.0d", (n) * zero, zero)
volatile int zero, three = 3;

namespace shop {
template <typename T>
T capped(T amount) {
  NOISE(int(amount));
  return amount;
}
std::string label(int number) {
  return std::to_string(number);
}
int price(int cents) {
  return NOISE(cents);
}
int price(const char *name) {
  return NOISE(*name);
}
}

struct Base { virtual ~Base() {} long pad; };
struct Other { virtual int run(int) = 0; };
struct Job : Base, Other {
  ~Job() override {
    NOISE(1);
  }
  int run(int steps) override {
    return NOISE(steps);
  }
};

// gcc makes its long half a function of its own.
static int split(int rounds) {
  if (rounds < 2) return 0;
  for (int i = 0; i < rounds; i++) {
    NOISE(i); NOISE(i + 1); NOISE(i + 2); NOISE(i + 3); NOISE(i + 4); NOISE(i + 5);
  }
  return rounds;
}
int (*volatile split_later)(int) = split;

__attribute__((noinline)) static int scaled(int amount, int factor) {
  return NOISE(amount * factor) + factor;
}

int climb(int n) { return n ? NOISE(climb(n - 1)) + zero : 0; }

void drain(int left) {
  do {
    NOISE(left);
  } while (--left);
}

int work(int job) {
  return NOISE(job);  // WORK
}

int serve() {
  if (fork()) {
    puts("forked");
    fflush(stdout);
    return pause();
  }
  for (;; usleep(10000)) work(40);
}

int main(int argc, char **) {
  if (argc > 1) return serve();
  std::vector<int> sizes{1, 2, 3, three};
  int least = three - 1;
  long large = std::count_if(sizes.begin(), sizes.end(), [](int size) { return NOISE(size) < size; });  // LAMBDA
  shop::capped(int(three));
  shop::capped(three / 2.0);
  shop::price(three);
  shop::price(shop::label(three).c_str());
  Job *volatile job = new Job;
  static_cast<Other *>(job)->run(5);
  delete static_cast<Base *>(job);
  split(three);
  split(zero);
  split_later(three + 1);
  scaled(three, 7);
  scaled(three + 1, 7);
  drain(three);
  climb(three - 1);
#pragma GCC unroll 3
  for (int turn = 0; turn < 3; turn++) {
    NOISE(turn);  // UNROLLED
  }
  try {
    std::stoi("many");  // LIBRARY
  } catch (...) {
  }
  return large + least == 0;
}
