/* An add-in for the IDE. It has a window that takes messages from invivo, and so it acts on the
 * IDE's own thread. It uses only the add-in interface, and only the functions that are listed here.
 * addin.py is the other side.
 */
#include "system.h"

enum { SYSTEM_FUNCTION = 1, FREE_DATA = 6, UNLOADED = 17, IDE_READY = 18, RUN_FUNCTION = 2 };
enum { IS_ENABLED = 0x05030004, CARET_ROW = 0x05030008, CELL_TEXT = 0x0503000A, PRECOMPILE = 0x02020070 };
enum { ASK_ENABLED = 0x8000, ASK_ROW, ASK_CELL, REQUEST, ASK_OUTCOME, DISPATCH };
/* No answer is 0, which is what a message gives that nobody has handled. */
enum { NO = 1, YES, UNHANDLED, PENDING };
enum { MAX_REQUESTS = 64, MAX_CELL = 4096 };

typedef int(STDCALL *Procedure)(Handle, u32, u32, u32);
typedef struct { u32 style; Procedure procedure; int extra[2]; Handle module, looks[4]; const wide *name; } Class;
typedef struct { int row, column; char *text; int room, kind, is_heading; } Cell;
typedef struct { u32 id, function, row, outcome; } Request;
typedef struct {
    u32 format;
    const char *guid;
    int version[3], needed[4];
    const char *name;
    int language;
    const char *about;
    u32 flags, author[8], tables[9];
    int(STDCALL *notify)(int, u32, u32);
    u32 rest[5];
} Library;
_Static_assert(sizeof(Library) == 144 && __builtin_offsetof(Library, notify) == 120, "LIB_INFO");

SYSTEM(Handle) CreateWindowExW(u32, const wide *, const wide *, u32, int, int, int, int, Handle, Handle, Handle, void *);
SYSTEM(int) DefWindowProcW(Handle, u32, u32, u32);
SYSTEM(int) DestroyWindow(Handle);
SYSTEM(u32) GetACP(void);
SYSTEM(int) GetModuleHandleExW(u32, const void *, Handle *);
SYSTEM(int) MultiByteToWideChar(u32, u32, const char *, int, wide *, int);
SYSTEM(int) PostMessageW(Handle, u32, u32, u32);
SYSTEM(wide) RegisterClassW(const Class *);
SYSTEM(int) SetWindowTextW(Handle, const wide *);

static const u32 allowed[] = {
    0x01010004, 0x01010042, /* the caret: to the bottom, to a row */
    PRECOMPILE, 0x03010004, /* save */
    0x05010001, 0x05010002, 0x05010003, 0x05010006, /* debugging */
    0x05020002, 0x05020003, /* run, stop */
};
static int(STDCALL *ide)(int, u32, void *);
static Handle window;
static Request requests[MAX_REQUESTS];
static u32 last_id;

static int run(u32 function, u32 first, u32 second) {
    u32 arguments[2] = {first, second};
    return ide(RUN_FUNCTION, function, arguments);
}

/* The text becomes the window's own, where another process can read it. */
static int cell(int row) {
    static char text[MAX_CELL];
    static wide widened[MAX_CELL];
    Cell asked = {row, 0, 0, 0, 0, 0};
    u32 page = GetACP() == 950 || GetACP() == 932 ? GetACP() : 936;
    text[0] = 0;
    if (run(CELL_TEXT, (u32) &asked, 0) && asked.room > 0 && asked.room < MAX_CELL) {
        asked.text = text, asked.room = MAX_CELL - 1;
        run(CELL_TEXT, (u32) &asked, 0);
    }
    MultiByteToWideChar(page, 0, text, -1, widened, MAX_CELL);
    SetWindowTextW(window, widened);
    return YES;
}

/* A request is dispatched later, because a function may not return while a dialog or the program lasts. */
static int enqueue(u32 function, u32 row) {
    for (u32 n = 0; n < sizeof allowed / sizeof *allowed; n++)
        if (allowed[n] == function) {
            Request *next = &requests[++last_id % MAX_REQUESTS];
            next->id = last_id, next->function = function, next->row = row, next->outcome = PENDING;
            return PostMessageW(window, DISPATCH, last_id, 0) ? last_id : 0;
        }
    return 0;
}

static void dispatch(Request *given) {
    u32 id = given->id, function = given->function;
    int succeeded = function != PRECOMPILE;
    given->function = 0;
    int is_handled = run(function, function == PRECOMPILE ? (u32) &succeeded : given->row, 0);
    if (given->id == id) given->outcome = !is_handled ? UNHANDLED : succeeded ? YES : NO;
}

static int STDCALL on_message(Handle self, u32 message, u32 first, u32 second) {
    Request *known = &requests[first % MAX_REQUESTS];
    int answer = 0;
    switch (message) {
    case ASK_ENABLED: return !run(IS_ENABLED, first, (u32) &answer) ? UNHANDLED : answer ? YES : NO;
    case ASK_ROW: return run(CARET_ROW, (u32) &answer, 0) && answer >= 0 ? answer + 1 : 0;
    case ASK_CELL: return cell(first);
    case REQUEST: return enqueue(first, second);
    case ASK_OUTCOME: return known->id == first ? known->outcome : 0;
    case DISPATCH:
        if (known->id == first && known->function) dispatch(known);
        return 0;
    }
    return DefWindowProcW(self, message, first, second);
}

static void open_window(void) {
    enum { PINNED = 1, BY_ADDRESS = 4, ONLY_FOR_MESSAGES = -3 };
    static Class kind = {.procedure = on_message, .name = u"invivo add-in 1"};
    /* The IDE may unload a library while one of its requests is still on the stack. */
    GetModuleHandleExW(PINNED | BY_ADDRESS, &kind, &kind.module);
    RegisterClassW(&kind);
    window = CreateWindowExW(0, kind.name, u"", 0, 0, 0, 0, 0, (Handle) ONLY_FOR_MESSAGES, 0, kind.module, 0);
}

static int STDCALL notify(int message, u32 first, u32 second) {
    if (message == SYSTEM_FUNCTION) ide = (void *) first;
    else if (message == IDE_READY) {
        if (ide && !window) open_window();
    } else if (message == FREE_DATA || message == UNLOADED) {
        if (window) DestroyWindow(window);
        window = 0;
    } else return -1;
    return 0;
}

static Library library = {
    .format = 20000101,
    .guid = "5f0c7be1a9d34c6e8b1740e2d96a3c58",
    .version = {1, 0, 1},
    .needed = {3, 0, 3, 0},
    .name = "invivo",
    .language = 1,
    .about = "Lets invivo save, compile, run and step in this IDE.",
    .flags = 0x80000100, /* for Windows; a plug-in */
    .notify = notify,
};

__attribute__((dllexport)) Library *GetNewInf(void) {
    return &library;
}

int STDCALL start(Handle module, u32 reason, void *reserved) {
    return 1;
}
