// One thread for each way to wait. It needs no headers, so that it builds in MSVC's ABI.
// With `contend`, threads only take turns at two locks. With -DLIBRARY=name it takes its mutex from that DLL.
#define IMPORTED extern "C" __declspec(dllimport)
using Handle = void *;
struct RTL_SRWLOCK { void *word; };
struct RTL_CONDITION_VARIABLE { void *word; };
struct Section { void *words[sizeof(void *) == 8 ? 5 : 6]; };
struct Started { Handle process, thread; unsigned pid, tid; };
extern "C" int printf(const char *, ...);
extern "C" int fflush(void *);
extern "C" char *strstr(const char *, const char *);
IMPORTED char *__stdcall GetCommandLineA();
IMPORTED unsigned __stdcall GetModuleFileNameW(void *, wchar_t *, unsigned);
IMPORTED Handle __stdcall CreateThread(void *, void *, void *, void *, unsigned, unsigned *);
IMPORTED int __stdcall CreateProcessW(wchar_t *, const wchar_t *, void *, void *, int, unsigned, void *, void *, void *, Started *);
IMPORTED Handle __stdcall CreateEventA(void *, int, int, const char *);
IMPORTED Handle __stdcall CreateMutexA(void *, int, const char *);
IMPORTED unsigned __stdcall WaitForSingleObject(Handle, unsigned);
IMPORTED unsigned __stdcall WaitForMultipleObjects(unsigned, Handle *, int, unsigned);
IMPORTED unsigned __stdcall GetCurrentThreadId();
IMPORTED void __stdcall Sleep(unsigned);
IMPORTED void __stdcall AcquireSRWLockExclusive(RTL_SRWLOCK *);
IMPORTED int __stdcall SleepConditionVariableSRW(RTL_CONDITION_VARIABLE *, RTL_SRWLOCK *, unsigned, unsigned);
IMPORTED void __stdcall InitializeCriticalSection(Section *);
IMPORTED void __stdcall EnterCriticalSection(Section *);
IMPORTED void __stdcall LeaveCriticalSection(Section *);
IMPORTED void __stdcall ReleaseSRWLockExclusive(RTL_SRWLOCK *);
IMPORTED void *__stdcall LoadLibraryA(const char *);
IMPORTED void *__stdcall GetProcAddress(void *, const char *);
constexpr unsigned FOR_EVER = -1;

namespace std {
struct mutex {
    int type = 2;
    void *unused = nullptr;
    RTL_SRWLOCK lock = {};
    char padding[sizeof(void *) == 8 ? 48 : 28] = {};
    long thread_id = 0;
    int count = 0;
};
}

#ifdef LIBRARY
#define QUOTED(word) #word
#define TEXT_OF(macro) QUOTED(macro)
int (*_Mtx_lock)(std::mutex *);
#else
extern "C" __attribute__((noinline, nodebug)) void _Mtx_lock(std::mutex *mutex) {
    AcquireSRWLockExclusive(&mutex->lock);
    mutex->thread_id = GetCurrentThreadId();
    mutex->count++;
}
#endif

struct Account { int balance; std::mutex guard; };
Account *accounts;
_Atomic int holders;
Section journal;
RTL_SRWLOCK table, queue;
RTL_CONDITION_VARIABLE filled;
Handle stop, single, forth, back, ended, own;
Started child;

__declspec(noinline) void transfer(Account *from, Account *to, int amount) {
    _Mtx_lock(&from->guard);
    for (holders++; holders < 2;) Sleep(1);
    _Mtx_lock(&to->guard);
    to->balance += amount, from->balance -= amount;
}

#define THREAD(name) unsigned __stdcall name(void *)
THREAD(pays) { return transfer(accounts, accounts + 1, 30), 0; }
THREAD(repays) { return transfer(accounts + 1, accounts, 5), 0; }
THREAD(returns) { return 0; }
THREAD(joins_with_a_timeout) { return WaitForSingleObject(forth, 1000000) + 1; }
THREAD(joins_itself) { while (!own) Sleep(1); return WaitForSingleObject(own, FOR_EVER) + 1; }
THREAD(joins_all) { Handle all[] = {ended, forth, back}; return WaitForMultipleObjects(3, all, 1, FOR_EVER) + 1; }
THREAD(joins_any) { Handle any[] = {forth, stop}; return WaitForMultipleObjects(2, any, 0, FOR_EVER) + 1; }
THREAD(awaits_the_child) { return WaitForSingleObject(child.process, FOR_EVER) + 1; }
THREAD(awaits_an_event) { return WaitForSingleObject(stop, FOR_EVER) + 1; }
THREAD(awaits_a_mutex) { return WaitForSingleObject(single, FOR_EVER) + 1; }
THREAD(enters) { return EnterCriticalSection(&journal), 0; }
THREAD(acquires) { return AcquireSRWLockExclusive(&table), 0; }
THREAD(sleeps) { return Sleep(1000000), 0; }
THREAD(awaits_a_condition) {
    AcquireSRWLockExclusive(&queue);
    return SleepConditionVariableSRW(&filled, &queue, FOR_EVER, 0) + 1;
}

THREAD(contends) {
    for (std::mutex *guard = &accounts->guard;;) {
        EnterCriticalSection(&journal), _Mtx_lock(guard), Sleep(1), LeaveCriticalSection(&journal);
        guard->count--, guard->thread_id = -1, ReleaseSRWLockExclusive(&guard->lock);
        _Mtx_lock(guard), Sleep(1);
        guard->count--, guard->thread_id = -1, ReleaseSRWLockExclusive(&guard->lock);
    }
}

Handle spawn(unsigned (__stdcall *body)(void *)) { return CreateThread(0, 0, (void *)body, 0, 0, 0); }

extern "C" void start() {
    if (strstr(GetCommandLineA(), " child")) WaitForSingleObject(CreateEventA(0, 1, 0, 0), FOR_EVER);
#ifdef LIBRARY
    _Mtx_lock = (int (*)(std::mutex *))GetProcAddress(LoadLibraryA(TEXT_OF(LIBRARY)), "_Mtx_lock");
#endif
    Account both[2];
    accounts = both;
    InitializeCriticalSection(&journal);
    if (strstr(GetCommandLineA(), " contend")) {
        spawn(contends), spawn(contends), printf("ready\n"), fflush(nullptr);
        contends(nullptr);
    }
    static wchar_t path[1024], command[] = L"waits child";
    static unsigned settings[26] = {sizeof settings};
    GetModuleFileNameW(0, path, 1024);
    CreateProcessW(path, command, 0, 0, 0, 0, 0, 0, settings, &child);
    stop = CreateEventA(0, 1, 0, 0), single = CreateMutexA(0, 1, 0);
    EnterCriticalSection(&journal);
    AcquireSRWLockExclusive(&table);
    WaitForSingleObject(ended = spawn(returns), FOR_EVER);
    forth = spawn(pays), back = spawn(repays), own = spawn(joins_itself);
    spawn(joins_with_a_timeout), spawn(joins_all), spawn(joins_any), spawn(awaits_the_child);
    spawn(awaits_an_event), spawn(awaits_a_mutex), spawn(awaits_a_condition);
    spawn(enters), spawn(acquires), spawn(sleeps);
    printf("%u\n", child.pid), fflush(nullptr);
    WaitForSingleObject(forth, FOR_EVER);
}
