/* Loads one support library, and writes its memory to a file: see formats/fne/snapshots.py.
 *
 * Its input is a u32 of milliseconds, then three texts in UTF-16, each with a NUL: the library, the
 * file, and folders for PATH. On a failure, the file has "IVERR", a letter, a u32 and a text.
 */
#include "system.h"

enum { COMMITTED = 0x1000, PRIVATE = 0x20000, READABLE = 0xEE, GUARD = 0x100, LOWEST = 0x10000, LARGEST = 256 << 20 };
enum { NO_ERROR_BOXES = 0x8003, BESIDE_THE_LIBRARY = 8, CREATE_ALWAYS = 2, LONGEST = 32768 };

typedef struct { u32 start; Handle base; u32 first_protection, size, state, protection, kind; } Region;
typedef struct { u32 *record; } Raised;

SYSTEM(Handle) CreateFileW(const wide *, u32, u32, void *, u32, u32, Handle);
SYSTEM(Handle) CreateThread(void *, u32, u32(STDCALL *)(void *), void *, u32, u32 *);
SYSTEM(Handle) FindWindowExW(Handle parent, Handle after, const wide *kind, const wide *title);
SYSTEM(u32) GetCurrentProcessId(void);
SYSTEM(u32) GetLastError(void);
SYSTEM(u32) GetModuleFileNameW(Handle, wide *, u32);
SYSTEM(void *) GetProcAddress(Handle, const char *);
SYSTEM(Handle) GetStdHandle(int);
SYSTEM(u32) GetTickCount(void);
SYSTEM(u32) GetWindowThreadProcessId(Handle, u32 *);
SYSTEM(u32) GetWindowsDirectoryW(wide *, u32);
SYSTEM(int) InternalGetWindowText(Handle, wide *, int);
SYSTEM(Handle) LoadLibraryExW(const wide *, Handle, u32);
SYSTEM(int) ReadFile(Handle, void *, u32, u32 *, void *);
SYSTEM(int) SetEndOfFile(Handle);
SYSTEM(int) SetEnvironmentVariableW(const wide *, const wide *);
SYSTEM(u32) SetErrorMode(u32);
SYSTEM(u32) SetFilePointer(Handle, int, int *, u32);
SYSTEM(void *) SetUnhandledExceptionFilter(int(STDCALL *)(Raised *));
SYSTEM(void) Sleep(u32);
SYSTEM(int) TerminateProcess(Handle, u32);
SYSTEM(u32) VirtualQuery(u32, Region *, u32);
SYSTEM(int) WriteFile(Handle, const void *, u32, u32 *, void *);

static struct { u32 milliseconds; wide texts[3 * LONGEST]; } input;
static Handle output;

static u32 length(const wide *text) {
    const volatile wide *end = text;
    while (*end) end++;
    return end - text;
}

static void put(const void *data, u32 size) {
    u32 written;
    WriteFile(output, data, size, &written, 0);
}

/* The library's own code does not get to run again. */
static void end(u32 status) {
    TerminateProcess((Handle) -1, status);
}

static void fail(char why, u32 number, const wide *text) {
    SetFilePointer(output, 0, 0, 0);
    put("IVERR", 5), put(&why, 1), put(&number, 4), put(text, 2 * length(text));
    SetEndOfFile(output);
    end(1);
}

static int STDCALL on_crash(Raised *raised) {
    fail('c', raised->record[0], u"");
    return 1;
}

static void refuse_dialogs(void) {
    static wide text[500];
    u32 pid;
    for (Handle box = 0; (box = FindWindowExW(0, box, u"#32770", 0));) {
        GetWindowThreadProcessId(box, &pid);
        for (Handle label = 0; pid == GetCurrentProcessId() && (label = FindWindowExW(box, label, u"Static", 0));)
            if (InternalGetWindowText(label, text, 500)) fail('d', 0, text);
    }
}

/* The time limit is kept here, so that it holds even if invivo is killed. */
static u32 STDCALL watch(void *started) {
    for (u32 since = GetTickCount(); GetTickCount() - since < input.milliseconds; Sleep(50)) {
        *(volatile int *) started = 1;
        refuse_dialogs();
    }
    fail('t', 0, u"");
    return 0;
}

static int is_the_systems(Handle module) {
    static wide name[LONGEST], folder[300];
    u32 size = GetWindowsDirectoryW(folder, 300), same = 0;
    if (GetModuleFileNameW(module, name, LONGEST) <= size) return 0;
    while (same < size && (name[same] | 32) == (folder[same] | 32)) same++;
    return same == size && name[size] == '\\';
}

static void put_memory(void) {
    Region region;
    u32 total = 0;
    for (u32 at = LOWEST; VirtualQuery(at, &region, sizeof region) && region.start + region.size > at; at = region.start + region.size) {
        if (region.state != COMMITTED || !(region.protection & READABLE) || region.protection & GUARD) continue;
        if (region.kind != PRIVATE && (region.kind < 0x1000000 || is_the_systems(region.base))) continue;
        if ((total += region.size) > LARGEST) fail('m', LARGEST >> 20, u"");
        put(&region.start, 4), put(&region.size, 4), put((void *) region.start, region.size);
    }
}

void start(void) {
    static volatile int is_watched;
    u32 size = 0, more;
    while (ReadFile(GetStdHandle(-10), (char *) &input + size, sizeof input - 6 - size, &more, 0) && more) size += more;
    const wide *library = input.texts, *file = library + length(library) + 1;
    output = CreateFileW(file, 0x40000000, 0, 0, CREATE_ALWAYS, 0, 0);
    SetEnvironmentVariableW(u"PATH", file + length(file) + 1);
    SetErrorMode(NO_ERROR_BOXES);
    SetUnhandledExceptionFilter(on_crash);
    /* No thread can begin while a library starts. */
    if (!CreateThread(0, 0, watch, (void *) &is_watched, 0, 0)) end(2);
    while (!is_watched) Sleep(1);
    Handle module = LoadLibraryExW(library, 0, BESIDE_THE_LIBRARY);
    if (!module) fail('l', GetLastError(), u"");
    void *(STDCALL * entry)(void) = GetProcAddress(module, "GetNewInf");
    if (!entry) fail('e', 0, u"");
    void *tables = entry();
    put("IVFNE\0\0\1", 8), put(&tables, 4);
    put_memory();
    end(0);
}
