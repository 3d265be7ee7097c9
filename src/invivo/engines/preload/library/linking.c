/* Finds and replaces functions. `dlsym` cannot be used so early, and sanitizers intercept it. */
#include "preload.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

enum { JUMP_SIZE = 12, ENDBR64 = 0xfa1e0ff3, RET = 0xc3 };

extern ElfW(Dyn) _DYNAMIC[] __attribute__((visibility("hidden")));

static u64 dynamic_value(struct link_map *module, long tag) {
  for (ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag; entry++)
    if (entry->d_tag == tag) return entry->d_un.d_val;
  return 0;
}

/* The loader has relocated these, unless the section is read-only, as in the vDSO. */
static void *dynamic_address(struct link_map *module, long tag) {
  u64 address = dynamic_value(module, tag);
  return (void *)(address && address < module->l_addr ? module->l_addr + address : address);
}

static int is_named(const char *text, const char *name) {
  const char *rest = after(text, name);
  return rest && !*rest;
}

static void *defined_in(struct link_map *module, const char *name) {
  u32 *table = dynamic_address(module, DT_GNU_HASH), hash = 5381;
  if (!table || !table[0]) return NULL;
  ElfW(Sym) *symbols = dynamic_address(module, DT_SYMTAB);
  const char *names = dynamic_address(module, DT_STRTAB);
  for (const char *at = name; *at; at++) hash = hash * 33 + *at;
  u32 *buckets = table + 4 + 2 * table[2], *hashes = buckets + table[0] - table[1];
  for (u32 i = buckets[hash % table[0]]; i; i++) {
    if (symbols[i].st_shndx && is_named(names + symbols[i].st_name, name))
      return (void *)(module->l_addr + symbols[i].st_value);
    if (hashes[i] & 1) break;
  }
  return NULL;
}

static void *defined_from(struct link_map *module, const char *name) {
  void *found = NULL;
  for (; module && !found; module = module->l_next) found = defined_in(module, name);
  return found;
}

void *first_function(const char *name) { return defined_from(_r_debug.r_map, name); }

/* The function that one of our exports hides. */
void *next_function(const char *name) {
  struct link_map *module = _r_debug.r_map;
  while (module->l_ld != _DYNAMIC) module = module->l_next;
  return defined_from(module->l_next, name);
}

void *libc_function(const char *name) {
  static struct link_map *libc;
  for (struct link_map *module = _r_debug.r_map; module && !libc; module = module->l_next)
    if (defined_in(module, "gnu_get_libc_version")) libc = module;
  return libc ? defined_in(libc, name) : NULL;
}

/* Turns the kernel's result into the C library's. */
long with_errno(long result) {
  static int *(*location)(void);
  if (result >= 0) return result;
  if (!location) location = LIBC(__errno_location);
  *location() = -result;
  return -1;
}

static int protect(char *start, char *end, int protection) {
  u64 first = (u64)start & -PAGE;
  return !SYSCALL(SYS_mprotect, first, (u64)end - first, protection);
}

static unsigned char *past_endbr64(void *code) {
  return (unsigned char *)code + (*(u32 *)code == ENDBR64 ? 4 : 0);
}

/* movabs rax, function; jmp rax */
static void write_jump(void *code, void *function) {
  struct __attribute__((packed)) { short load; void *to; short jump; } *jump;
  jump = (void *)past_endbr64(code);
  jump->load = (short)0xb848;
  jump->to = function;
  jump->jump = (short)0xe0ff;
}

/* Replaces all of the functions or none. No other thread exists yet. */
int replace_in_libc(const struct replacement *replacements, size_t count) {
  char *found[count], *start = (char *)-1, *end = NULL;
  for (size_t i = 0; i < count; i++) {
    if (!(found[i] = libc_function(replacements[i].name))) return 0;
    if (found[i] < start) start = found[i];
    if (found[i] + 4 + JUMP_SIZE > end) end = found[i] + 4 + JUMP_SIZE;
  }
  if (!protect(start, end, PROT_READ | PROT_WRITE | PROT_EXEC)) return 0;
  for (size_t i = 0; i < count; i++) write_jump(found[i], replacements[i].function);
  protect(start, end, PROT_READ | PROT_EXEC);
  return 1;
}

/* For the hooks that runtimes keep for debuggers. The jump needs the padding behind the `ret`. */
void replace_empty_function(const char *name, void *function) {
  char *code = first_function(name);
  if (!code || (u64)code % 16) return;
  unsigned char *body = past_endbr64(code), next = body[1];
  int is_padded = next == 0x66 || next == 0x0f || next == 0x90 || next == 0xcc || !next;
  if (body[0] != RET || !is_padded) return;
  if (!protect(code, code + 16, PROT_READ | PROT_WRITE | PROT_EXEC)) return;
  write_jump(code, function);
  protect(code, code + 16, PROT_READ | PROT_EXEC);
}

/* For memory whose protection is not known, and so is left alone. */
int overwrite(void *address, const void *data, size_t size) {
  long memory = SYSCALL(SYS_open, "/proc/self/mem", O_RDWR | O_CLOEXEC);
  if (memory < 0) return 0;
  long written = SYSCALL(SYS_pwrite64, memory, data, size, address);
  SYSCALL(SYS_close, memory);
  return written == (long)size;
}

static void set_slot(char *slot, void *function) {
  /* The kernel fails where a store would fault. */
  int is_read_only = SYSCALL(SYS_rt_sigpending, slot, 8) == -EFAULT;
  if (is_read_only && !protect(slot, slot + 8, PROT_READ | PROT_WRITE)) return;
  *(void **)slot = function;
  if (is_read_only) protect(slot, slot + 8, PROT_READ);
}

/* Each C++ program does this as it starts, so it looks at few symbols. */
static void replace_import_of(struct link_map *module, const char *name, void *function) {
  static const long tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
  ElfW(Sym) *symbols = dynamic_address(module, DT_SYMTAB);
  const char *names = dynamic_address(module, DT_STRTAB);
  /* Imports come before the symbols that are hashed, if any are. */
  u32 *hashes = dynamic_address(module, DT_GNU_HASH);
  u64 imports = hashes && hashes[1] > 1 ? hashes[1] : -1UL;
  for (size_t i = 0; i < LENGTH(tables); i++) {
    ElfW(Rela) *table = dynamic_address(module, tables[i][0]);
    u64 count = dynamic_value(module, tables[i][1]) / sizeof *table;
    /* The relative ones come first, and a large program has a million. */
    for (u64 at = i ? dynamic_value(module, DT_RELACOUNT) : 0; at < count; at++) {
      u32 type = ELF64_R_TYPE(table[at].r_info), symbol = ELF64_R_SYM(table[at].r_info);
      int is_slot = type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT;
      if (is_slot && symbol < imports && is_named(names + symbols[symbol].st_name, name))
        return set_slot((char *)(module->l_addr + table[at].r_offset), function);
    }
  }
}

/* Only the calls of the program change, and those of the libraries that define `in_those_with`. */
void replace_import(const char *name, void *function, const char *in_those_with) {
  for (struct link_map *module = _r_debug.r_map; module; module = module->l_next)
    if (module == _r_debug.r_map || defined_in(module, in_those_with))
      replace_import_of(module, name, function);
}
