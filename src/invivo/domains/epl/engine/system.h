/* The little of Win32 that these parts use. With no headers and no C library, they build in a second. */
#pragma once

#define STDCALL __attribute__((stdcall))
#define SYSTEM(result) __attribute__((dllimport)) result STDCALL

typedef unsigned u32;
typedef unsigned short wide;
typedef void *Handle;
