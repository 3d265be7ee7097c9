/*
 * Remembers where the libraries are before any is unloaded, so that an address in one can be named
 * later. ../records.py has the same layout.
 */
#include "preload.h"

#include <dlfcn.h>
#include <link.h>

enum { LIBRARIES = 1024, HEAD_BYTES = 1024 };

/* `head` is the start of its file, with the build id. `count` goes on past the limit. */
static struct libraries {
  u64 count;
  struct library {
    u64 start, end;
    char head[HEAD_BYTES], path[1024];
  } known[LIBRARIES];
} *volatile invivo_libraries;

static int is_known(u64 start) {
  for (u64 i = 0; i < invivo_libraries->count && i < LIBRARIES; i++) {
    const struct library *known = invivo_libraries->known + i;
    size_t same = 0;
    while (known->start == start && same < HEAD_BYTES / 8 &&
           ((const u64 *)known->head)[same] == ((const u64 *)start)[same])
      same++;
    if (same == HEAD_BYTES / 8) return 1;
  }
  return 0;
}

static void write_path(struct library *library, const char *name) {
  long length = name[0] == '/' ? 0 : SYSCALL(SYS_getcwd, library->path, sizeof library->path);
  if (length < 0 || length + length_of(name) >= sizeof library->path) length = 0;
  if (length) library->path[length - 1] = '/';
  if (length_of(name) < sizeof library->path)
    copy(library->path + length, name, length_of(name) + 1);
}

/* The loader holds its lock meanwhile. */
static int note_library(struct dl_phdr_info *module, size_t size, void *is_past_the_loader) {
  /* Those before the loader were there from the start, and stay. */
  if (!*(int *)is_past_the_loader) {
    *(int *)is_past_the_loader = module->dlpi_addr == _r_debug.r_ldbase;
    return 0;
  }
  u64 start = 0, end = 0;
  for (const ElfW(Phdr) *each = module->dlpi_phdr; each < module->dlpi_phdr + module->dlpi_phnum;
       each++) {
    if (each->p_type != PT_LOAD) continue;
    if (!end && !each->p_offset && each->p_flags & PF_R) start = module->dlpi_addr + each->p_vaddr;
    end = module->dlpi_addr + each->p_vaddr + each->p_memsz;
  }
  if (!invivo_libraries) invivo_libraries = map_records(sizeof *invivo_libraries);
  if (!start || !invivo_libraries || is_known(start)) return 0;
  if (invivo_libraries->count < LIBRARIES) {
    struct library *library = invivo_libraries->known + invivo_libraries->count;
    library->start = start;
    library->end = end;
    copy(library->head, (void *)start, HEAD_BYTES);
    write_path(library, module->dlpi_name);
  }
  invivo_libraries->count++;
  return 0;
}

__attribute__((noinline)) static void note_libraries(void) {
  int is_past_the_loader = 0;
  LIBC(dl_iterate_phdr)(note_library, &is_past_the_loader);
}

/* Which libraries go is known only afterwards, so all that can are noted. It ends in a jump. */
EXPORTED int dlclose(void *handle) {
  static __typeof__(dlclose) *next;
  if (!next) next = next_function("dlclose");
  note_libraries();
  return next(handle);
}
