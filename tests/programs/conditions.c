// Values of each kind of C, for the conditions of probes.
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum colour { RED, GREEN, BLUE = 7 };
enum slope { DOWN = -1, UP = 1 };
struct pair { int left; short right; double weight; };
struct order {
    int id;
    unsigned low : 3;
    int offset : 5;
    uint64_t wide : 40;
    bool is_paid : 1;
    enum colour colour;
    char code[4];
    char title[16];
    const char *name;
    union { int whole; float part; };
    short grid[2][3];
    struct order *next;
};

int8_t tiny = -128;
uint8_t octet = 200;
char letter = 'q';
short brief = -300;
uint16_t port = 65535;
int smallest = INT32_MIN, zero, shadowed = 1;
unsigned all_ones = UINT32_MAX;
long debt = -5000000000;
size_t npos = SIZE_MAX;
bool yes = true, no;
float tenth = 0.1f;
double huge = 1e300, not_a_number = NAN;
long double extended = 2;
enum slope slope = DOWN;
int primes[] = {2, 3, 5, 7}, *cursor = primes + 1;
unsigned char packet[3] = "ok";
const char *no_name;
void *anything = primes;
__thread int per_thread = 11;
struct order last = {.id = 8};
struct order first = {7, 5, -3, 1ull << 39, true, BLUE, "full", "tea", "carol", {9},
                      {{1, 2, 3}, {4, 5, 6}}, &last};
struct __attribute__((scalar_storage_order("big-endian"))) { int port; float load; } wire = {80, 2};
struct opaque *handle = (struct opaque *)primes;
char *at_the_edge, *over_the_edge;
volatile long sink;

static inline __attribute__((always_inline)) void note(int amount, int shadowed) {
    sink = amount;
    sink = shadowed; // INLINED
    sink = amount;
}

__attribute__((noinline)) void serve(struct order *order, int count, unsigned char flags,
                                     double price, float rate, struct pair pair) {
    static volatile int calls = 3;
    int shadowed = count * 2;
    bool is_many = count > 3;
    sink = calls++;
    sink = shadowed; // SERVE
    int later = sink;
    note(count + 1, later);
    sink = order->id + flags + price + rate + pair.left + pair.right + pair.weight + count;
    // Without this, an optimised build knows them only through the caller.
    __asm__ volatile("" : : "r"(flags), "x"(rate));
}

__attribute__((noinline)) void aligned(int count, int b, int c, int d, int e, int f, int seventh) {
    _Alignas(64) volatile int block[4] = {count, b, c, d};
    volatile int sized[count];
    sized[1] = e + f;
    sink = block[0]; // ALIGNED
    sink = sized[1] + seventh;
}

int main(int count, char **words) {
    char *pages = mmap(0, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    at_the_edge = memcpy(pages + 4096 - 3, "ab", 3);
    over_the_edge = memcpy(pages + 3 * 4096 - 2, "ab", 2);
    munmap(pages + 4096, 4096);
    munmap(pages + 3 * 4096, 4096);
    per_thread++;
    serve(&first, count + 4, count + 128, count + 1.5, count / 4.0f,
          (struct pair){count, -count, count / 2.0});
    aligned(count + 2, count, count, count, count, count, count + 69);
}
