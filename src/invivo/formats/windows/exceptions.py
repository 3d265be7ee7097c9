"""The names of Windows' exception codes."""

ACCESS_VIOLATION, PAGE_ERROR, STACK_OVERFLOW = 0xC0000005, 0xC0000006, 0xC00000FD
CPP_EXCEPTION, FAST_FAIL, ABORT = 0xE06D7363, 0xC0000409, 0x40000015
# GCC raises this on x64, with the address of a header that the thrown object follows.
GCC_EXCEPTION, GCC_OBJECT_AT, GCC_TYPE_AT = 0x20474343, 64, -80
DLL_NOT_FOUND = 0xC0000135
NAMES = {
    ACCESS_VIOLATION: "access violation",
    PAGE_ERROR: "error in paging",
    STACK_OVERFLOW: "stack overflow",
    CPP_EXCEPTION: "uncaught C++ exception",
    FAST_FAIL: "fast fail",
    ABORT: "abort",
    0x80000001: "guard page touched",
    0x80000002: "misaligned access",
    0x80000003: "breakpoint instruction",
    0xC0000008: "invalid handle",
    0xC000000D: "invalid parameter",
    0xC0000017: "out of memory",
    0xC000001D: "illegal instruction",
    0xC000008E: "floating-point division by zero",
    0xC0000090: "invalid floating-point operation",
    0xC0000091: "floating-point overflow",
    0xC0000094: "integer division by zero",
    0xC0000095: "integer overflow",
    0xC0000096: "privileged instruction",
    0xC000007B: "a DLL is damaged, or for another processor",
    0xC0000139: "a DLL lacks a function that is imported",
    0xC0000142: "a DLL failed to initialise",
    DLL_NOT_FOUND: "a DLL was not found",
    0xC0000374: "heap corruption",
    0xC0000417: "invalid parameter to the C runtime",
    0xC0000420: "assertion failed",
    0xE0434352: "uncaught .NET exception",
}
FAST_FAILS = {2: "stack buffer overrun", 3: "corrupt list", 5: "invalid argument", 7: "abort"}
ACCESSES = {0: "reading", 1: "writing", 8: "executing"}
