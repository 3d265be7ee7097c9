// What only Windows has. It needs no headers, so that it builds in MSVC's ABI.
#define IMPORTED __declspec(dllimport)
#ifdef _WIN64
using Size = unsigned long long;
#else
using Size = unsigned;
#endif
extern "C" {
int printf(const char *, ...);
int fflush(void *);
int getchar();
char *strstr(const char *, const char *);
void abort();
IMPORTED char *__stdcall GetCommandLineA();
IMPORTED void __stdcall ExitProcess(unsigned);
IMPORTED void __stdcall OutputDebugStringA(const char *);
IMPORTED void __stdcall OutputDebugStringW(const wchar_t *);
IMPORTED void __stdcall SetLastError(unsigned);
IMPORTED unsigned __stdcall GetLastError();
IMPORTED void *__stdcall LoadLibraryA(const char *);
IMPORTED void *__stdcall GetProcAddress(void *, const char *);
IMPORTED int __stdcall FreeLibrary(void *);
IMPORTED int __stdcall IsDebuggerPresent();
IMPORTED int __stdcall CheckRemoteDebuggerPresent(void *, int *);
IMPORTED void __stdcall DebugBreak();
IMPORTED void __stdcall ExitThread(unsigned);
int _fltused = 0;
}
void operator delete(void *) noexcept {}
// Exception records point to the vtable of this class, and nothing calls through it.
extern const void *const type_info_vtable[1] __asm__("??_7type_info@@6B@") = {};

#ifdef LIBRARY
extern "C" int __stdcall attach(void *, unsigned, void *) { return 1; }
extern "C" __declspec(dllexport) int tripled(int number) {
    return number * 3; // TRIPLED
}
#else

namespace std {
struct exception {
    const char *text;
    virtual const char *what() const { return text; }
};
}
struct Overdrawn : std::exception {};

struct Order { int id; const char *item; double price; };
struct Scale {
    int factor;
    int apply(int number) { return number * factor; }
};
int sold, *nowhere;

void refuse(int amount) {
    Overdrawn error;
    error.text = "too much";
    throw error; // THROW
}

int attempt(int amount) {
    try {
        refuse(amount); // ATTEMPT
    } catch (const std::exception &) {
        printf("refused %d\n", amount); // CAUGHT
    }
    return amount;
}

int divide(int whole, int parts) { return whole / parts; } // DIVIDE
int descend(int depth) { return descend(depth + 1) + 1; } // DESCEND
void poke(int *place) { *place = 1; } // POKE

void survive() {
    __try {
        poke(nowhere);
    } __except (1) {
        printf("survived\n");
    }
}

double __stdcall weigh(int a, double b, const char *c, float d, long long e, Order *order) {
    return a + b + d + e + order->price;
}
Order __fastcall order_of(int id, const wchar_t *item) { return {id, "tea", 1.5}; }
bool sell(Order order) {
    SetLastError(42);
    return ++sold, order.id > 0; // SELL
}

void trade() {
    Order order = order_of(7, L"茶");
    Scale scale{3};
    double weight = weigh(1, 2.5, "three", 4.25f, 5000000000, &order);
    bool is_sold = sell(order);
    unsigned error = GetLastError();
    printf("%.2f %d %u %d\n", weight, is_sold, error, scale.apply(5));
}

void borrow() {
    for (int turn = 1; turn <= 2; turn++) {
        void *library = LoadLibraryA("library.dll");
        printf("%d\n", ((int (*)(int))GetProcAddress(library, "tripled"))(turn));
        FreeLibrary(library);
    }
}

__attribute__((always_inline)) inline int fetched(int *place) {
    int value = *place; // INLINED
    asm("" : "+r"(value));
    return value;
}

__attribute__((noinline)) int total(int *place, int extra) {
    return fetched(place) + extra; // TOTAL
}

void warn() {
    int is_debugged = 1;
    if (IsDebuggerPresent()) __debugbreak(), sold++; // TRAP
    if (!CheckRemoteDebuggerPresent((void *)-1, &is_debugged) || is_debugged) DebugBreak(), sold++; // BREAK
    printf("warned %d\n", sold);
}

void shrug() {
    __try {
        DebugBreak();
    } __except (1) {
        printf("shrugged\n");
    }
}

// When optimised, its first instruction faults.
__attribute__((noinline)) int sum_of(int *pair) { return pair[100] + pair[200]; }

bool asked(const char *word) { return strstr(GetCommandLineA(), word); }

extern "C" void start() {
    int status = 0;
    if (asked(" divide")) status = divide(1, sold);
    if (asked(" descend")) status = descend(0);
    if (asked(" null_call")) ((void (*)())nowhere)(); // NULL_CALL
    if (asked(" abort")) abort(); // ABORT
    if (asked(" uncaught")) refuse(5);
    if (asked(" attempt")) attempt(7);
    if (asked(" survive")) survive();
    if (asked(" inlined")) status = total(nowhere, sold + 4);
    if (asked(" warn")) warn();
    if (asked(" shrug")) shrug();
    if (asked(" trap")) __debugbreak(), status++;
    if (asked(" break")) DebugBreak(), status++;
    if (asked(" sum")) status = sum_of(nowhere);
    if (asked(" trade")) trade();
    if (asked(" borrow")) borrow();
    if (asked(" flood")) for (int n = 0; n < 200000; n++) divide(n, 1);
    if (asked(" talk")) OutputDebugStringA("narrow\n"), OutputDebugStringW(L"wide");
    if (asked(" serve")) {
        printf("ready\n");
        for (int key; fflush(nullptr), (key = getchar()) >= 0;) {
            if (key == 'd') OutputDebugStringA("heard");
            if (key == 'w') warn();
            if (key == '\n') trade();
        }
    }
    fflush(nullptr);
    if (asked(" retire")) ExitThread(5);
    ExitProcess(status);
}
#endif
