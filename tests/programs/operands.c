// Prints what the compiler makes of each expression in expressions.inc. It is valid as C++ too.
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

enum colour { RED, BLUE = 7 } colour = BLUE;
enum slope { DOWN = -1, UP } slope = DOWN;
enum { NARROW, WIDE = 0x90000000u } wide_enum = WIDE;
struct {
    unsigned low : 3;
    int lean : 5;
    unsigned long few : 9;
    unsigned full : 32;
    bool on : 1;
    enum colour tint : 4;
    long broad : 32;
} bits = {5, -3, 300, 4000000000u, true, BLUE, -9};
struct record {
    uint16_t level;
} first = {40000}, *record = &first;
bool yes = true, no;
char letter = 'q', accent = '\xe9';
wchar_t wide_letter = 0x4e16;
signed char tiny = -128;
unsigned char octet = 200;
short brief = -300;
unsigned short port = 65535;
int minus = -7, count = 5;
unsigned large = 4294967290u;
long debt = -5000000000;
unsigned long size = 18446744073709551000ul;
__int128 vast = -((__int128)3 << 90) - 12345;
unsigned __int128 huge = ((unsigned __int128)1 << 127) + 16777217;
float tenth = 0.1f, third = 1.0f / 3;
double price = 2.5, far = 1.5e19, below = -200.75;
long double extended = 1.0L / 3;
int primes[16] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53}, *cursor = primes + 6;
#ifdef __cplusplus
enum Small : uint8_t { MANY = 250 } small_enum = MANY;
enum Mode : uint32_t { READ = 4 } mode = READ;
char16_t wide16 = 0xfffe;
char32_t wide32 = 0x1f600;
short &alias = brief;
#endif

static sigjmp_buf undefined;

static void on_trap(int number) { siglongjmp(undefined, 1); }

static void show(bool is_real, size_t size, long double real, bool is_negative, unsigned __int128 bits) {
    if (is_real)
        printf("real %zu %.21Lg\n", size, real);
    else {
        bits = is_negative ? -bits : bits;
        printf("integer %zu %s%lx%016lx\n", size, is_negative ? "-" : "", (long)(bits >> 64), (long)bits);
    }
}

// The sanitizer traps where the result is undefined.
#define SHOW(x)                                                                 \
    if (sigsetjmp(undefined, 1))                                                \
        puts("undefined");                                                      \
    else {                                                                      \
        __typeof__(+(x)) result = (x);                                          \
        bool is_real = __builtin_classify_type(result) == 8;                    \
        show(is_real, sizeof result, result, result < 0, is_real ? 0 : (unsigned __int128)result); \
    }

void done(void) {}

int main(int argc, char **argv) {
    if (argc > 1) {
        signal(SIGILL, on_trap), signal(SIGTRAP, on_trap), signal(SIGFPE, on_trap);
#include "expressions.inc"
    }
    done();
}
