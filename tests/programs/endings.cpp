// Functions that end in every way, for probes with `$return` and `callers`.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

// Exported and not inlined, so that they keep to the ABI when optimised.
#define KEPT __attribute__((noinline))

struct Pair { int count; double share; };
struct Wide { long a, b, c; };
volatile int one = 1;
int sink;
std::jmp_buf escape;

KEPT int depth(int n) {
  int below = n ? depth(n - one) : 0;
  sink += below;
  return below + 10 * n;
}
KEPT int drained(int n) {
  int sum = 0;
  while (n > 0) sum += n-- * one;
  return sum;
}
KEPT Pair pair(int n) { return {n, n / 4.0}; }
KEPT Wide wide(long n) { return {n, n + 1, n + 2}; }
KEPT float half(float x) { return x / 2; }
KEPT long double third(long double x) { return x / 4; }
KEPT std::string label(int n) { return std::string(n, 'x'); }
KEPT int &counter() { return sink; }
KEPT void nothing(int n) { sink = n; }
KEPT int last(int n) { return n * 3 * one; }
KEPT int first(int n) { return last(n + 1); }
KEPT int checked(int n) {
  if (n == 2) throw std::out_of_range("no two");
  if (n == 3) std::longjmp(escape, 1);
  return n * 100;
}
KEPT int squared(int n) {
  std::this_thread::yield();
  return n * n;
}
KEPT int forked(int n) {
  pid_t child = fork();
  if (child) waitpid(child, nullptr, 0);
  return child ? n : -n;
}
KEPT int leave(int status) { exit(status * one); }
static inline __attribute__((always_inline)) int folded(int n) {
  printf("folded %d\n", n);
  return n + 5;
}

int main() {
  sink = depth(3 * one) + drained(4 * one) + first(one);  // FIRST
  printf("%d %ld %f %Lf", pair(one).count, wide(one).c, half(one), third(one));
  printf(" %s\n", label(20 * one).c_str());
  nothing(7 * one);
  counter() += folded(one);
  for (volatile int n = 1; n <= 4; n = n + 1) {
    try {
      if (!setjmp(escape)) sink += checked(n);
    } catch (const std::exception &) {
    }
  }
  std::thread workers[3];
  for (int n = 0; n < 3; n++) workers[n] = std::thread([n] { squared(n + 5); });
  for (auto &each : workers) each.join();
  if (forked(9 * one) < 0) _exit(0);
  return leave(0);
}
