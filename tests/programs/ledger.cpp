// Results, calls and what leads to a crash on Windows. It needs no headers, so it builds in both ABIs.
#define IMPORTED __declspec(dllimport)
extern "C" {
int puts(const char *);
char *strstr(const char *, const char *);
void abort();
void exit(int);
void *calloc(decltype(sizeof 0), decltype(sizeof 0));
IMPORTED char *__stdcall GetCommandLineA();
IMPORTED void __stdcall ExitProcess(unsigned);
IMPORTED void __stdcall Sleep(unsigned);
IMPORTED void __stdcall SetLastError(unsigned);
IMPORTED unsigned __stdcall GetLastError();
IMPORTED void *__stdcall LoadLibraryA(const char *);
IMPORTED void *__stdcall GetProcAddress(void *, const char *);
IMPORTED int __stdcall FreeLibrary(void *);
int fflush(void *);
// Only a debug C runtime has this.
void _free_dbg(char *block, int size) {
    for (int n = -8; n < size; n++) block[n] = '\xdd';
}
}
#ifdef _MSC_VER
extern "C" int _fltused = 0;
void operator delete(void *) noexcept {}
extern const void *const type_info_vtable[1] __asm__("??_7type_info@@6B@") = {};
#endif

struct Refusal { int amount; };
struct Entry { long long cents; double rate; const char *note; };
struct Cents {
    int count;
    Cents(int count) : count(count) {}
};
struct Span { int first, last; };
struct Named {
    virtual int letters() { return 0; }
    int id = 1;
};
struct Priced {
    virtual int price(int count) { return 0; }
};
struct Tea : Named, Priced {
    int each = 7;
    int price(int count) override {
        return each * count; // PRICE
    }
    Span span() { return {id, each}; }
};
int *nowhere, bumps;
volatile int forever = 1;

int __stdcall digits(int number) { return number < 10 ? 1 : 1 + digits(number /= 10); }
double half(double number) { return number / 2; }
int half(int number) { return number / 2; }
Cents cents(int count) { return Cents(count); }
Entry spent(Entry entry, int cents) { return entry.cents -= cents, entry; }
Entry entry_of(char a, long long b, float c, const char *d, const int &e) { return {a + b + e, c, d}; }
int bump() { return SetLastError(9), ++bumps; }
int check(int amount) {
    if (amount > 5) throw Refusal{amount}; // THROW
    return amount;
}
int tolerate(int amount) {
    try { return check(amount); } catch (Refusal &) { return -1; }
}
void pass_on(int amount) {
    try { check(amount); } catch (Refusal &) { tolerate(8); throw; }
}
int crash() { return *nowhere; }
int spin() { while (forever); return 0; }
void quit(bool is_rude) { is_rude ? abort() : exit(4); }
template <class T> T twice(T value) { return value + value; }
__attribute__((always_inline)) inline int tripled(int number) {
    forever = number;
    return number * 3;
}

void work() {
    Tea tea;
    Priced *priced = &tea;
    Entry entry = entry_of(1, 99, 0.5f, "rent", 0);
    int total = digits(345) + half(5.0) + cents(4).count + spent(entry, 30).cents + tea.span().last;
    for (int amount = 6; amount > 3; amount--) total += tolerate(amount);
    total += twice(2) + twice(0.25) + tripled(total) * 0;
    auto scaled = [total](int factor) { return total * factor; }; // LAMBDA
    Entry *gone = (Entry *)((char *)calloc(64, 1) + 16);
    _free_dbg((char *)gone, sizeof *gone);
    SetLastError(3);
    total = scaled(2) + priced->price(3); // WORK
    puts(total == 217 && GetLastError() == 3 ? "balanced" : "disturbed");
}

bool asked(const char *word) { return strstr(GetCommandLineA(), word); }

extern "C" void start() {
    puts("unflushed");
    if (asked(" work")) work();
    if (asked(" rethrow")) pass_on(7);
    if (asked(" abort")) abort();
    if (asked(" hang")) Sleep(-1);
    if (asked(" unloaded")) {
        void *library = LoadLibraryA("library.dll");
        auto tripled = (int (*)(int))GetProcAddress(library, "tripled");
        FreeLibrary(library);
        tripled(1);
    }
    fflush(nullptr);
    ExitProcess(0);
}

#ifndef _MSC_VER
int main() { start(); }
#endif
