/*
 * Keeps the registers and the stack of each C++ `throw`, for when the exception ends the program
 * after those frames are gone. Copying a stack is much quicker than unwinding it, and keeps the
 * locals. ../records.py has the same layout.
 */
#include "preload.h"

#include <link.h>
#include <sys/mman.h>

enum { THROWS = 512, STACK_BYTES = 16 << 10 };
/* Before an `_Unwind_Exception`, in libstdc++ and libc++abi alike. */
enum { TYPE_AT = -80, HANDLER_COUNT_AT = -40 };
/* Nothing else is mapped this close below the main thread's stack. */
enum { MAIN_STACK_GAP = 64 << 20 };
enum { DESCRIPTOR_WORDS = 256, CALL = 0xe8, LOWEST_PROGRAM = 0x200000 };

struct throw {
  u32 is_busy, is_recent;
  u64 type, thread, start, size;
  /* It begins with the registers that `on_raise` has pushed. */
  char stack[STACK_BYTES] __attribute__((aligned(64)));
};

static struct throws {
  u64 exceptions[THROWS];
  u32 claims;
  struct throw records[THROWS];
} *volatile invivo_throws;

__attribute__((used)) static void *raise_exception;
static u64 main_stack_end;
static int watches_panics;

static struct throws *map_throws(void) {
  struct throws *mapped = map_records(sizeof *mapped);
  if (mapped && !__sync_bool_compare_and_swap(&invivo_throws, NULL, mapped))
    SYSCALL(SYS_munmap, mapped, sizeof *mapped);
  return invivo_throws;
}

static int lock(struct throw *record) { return !__sync_lock_test_and_set(&record->is_busy, 1); }

static void unlock(struct throw *record) { __sync_lock_release(&record->is_busy); }

/* An earlier exception at this address has ended, so its record must not stay. */
static struct throw *claim(struct throws *throws, u64 exception) {
  volatile u64 *exceptions = throws->exceptions;
  for (u32 i = 0; i < THROWS && i < throws->claims; i++) {
    if (exceptions[i] != exception) continue;
    if (lock(throws->records + i)) {
      if (exceptions[i] == exception) return throws->records + i;
      unlock(throws->records + i);
    }
    __sync_bool_compare_and_swap(exceptions + i, exception, 0);
  }
  for (u32 attempt = 0; attempt < 2 * THROWS; attempt++) {
    u32 i = __sync_fetch_and_add(&throws->claims, 1) % THROWS;
    struct throw *record = throws->records + i;
    if (record->is_recent) {
      record->is_recent = 0;
    } else if (lock(record)) {
      exceptions[i] = exception;
      return record;
    }
  }
  return NULL;
}

static int is_block_of(const u64 *pair, u64 start, u64 thread) {
  u64 end = pair[0] + pair[1];
  return pair[0] && !((pair[0] | pair[1]) % PAGE) && pair[0] < start && start < thread &&
         thread < end && end - thread <= 2 * PAGE;
}

/* Where the readable stack above `start` ends, as far as it is wanted. */
static u64 stack_end(u64 start, u64 thread) {
  if (main_stack_end - start < MAIN_STACK_GAP) return main_stack_end;
  /* glibc puts a thread's descriptor on top of its stack, with that block's start and size. */
  static u32 block_at;
  const u64 *descriptor = (const u64 *)thread;
  for (u32 i = 1; !block_at && i < DESCRIPTOR_WORDS; i++)
    if (is_block_of(descriptor + i, start, thread)) block_at = i;
  if (block_at && is_block_of(descriptor + block_at, start, thread)) return thread;
  /* It is the stack of a fiber or a handler. The kernel fails where a load would fault. */
  u64 end = (start & -PAGE) + PAGE;
  while (end - start < STACK_BYTES && SYSCALL(SYS_rt_sigprocmask, -1, end, NULL, 8) == -EINVAL)
    end += PAGE;
  return end;
}

static void note_throw(const char *exception, u64 start) {
  struct throws *throws = invivo_throws ? invivo_throws : map_throws();
  struct throw *record = throws ? claim(throws, (u64)exception) : NULL;
  if (!record) return;
  u64 thread;
  __asm__("mov %%fs:0, %0" : "=r"(thread));
  u64 size = stack_end(start, thread) - start;
  record->is_recent = 1;
  record->type = *(const u64 *)(exception + TYPE_AT);
  record->thread = thread;
  record->start = start;
  record->size = size < STACK_BYTES ? size : STACK_BYTES;
  copy(record->stack, (void *)start, record->size);
  unlock(record);
}

__attribute__((used)) static void note_raise(const char *exception, u64 start) {
  /* It begins with its class. Rust has written the name in both orders. */
  if (after(exception + 4, "RUST") || after(exception, "TSUR")) {
    if (watches_panics) stop_at(PANIC, raise_exception);
    return;
  }
  /* `rethrow_exception` has another class, and `throw;` is inside a handler. */
  int is_primary = !exception[0] && after(exception + 1, "++C");
  if (is_primary && !*(const int *)(exception + HANDLER_COUNT_AT)) note_throw(exception, start);
}

/* It ends in a jump, so the unwinder finds no frame of ours. */
void on_raise(void) __attribute__((visibility("hidden")));
__asm__(".pushsection .text\n"
        ".type on_raise, @function\n"
        "on_raise: .cfi_startproc\n"
        "  endbr64\n"
        ".irp register, rdi, r15, r14, r13, r12, rbp, rbx\n"
        "  push %\\register\n"
        "  .cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        "  mov %rsp, %rsi\n"
        "  call note_raise\n"
        "  add $48, %rsp\n"
        "  .cfi_adjust_cfa_offset -48\n"
        "  pop %rdi\n"
        "  .cfi_adjust_cfa_offset -8\n"
        "  jmp *raise_exception(%rip)\n"
        ".cfi_endproc\n"
        ".size on_raise, . - on_raise\n"
        ".popsection");

/* For a program with an unwinder of its own. A call reaches only 2 GB, so it goes by a jump. */
static void redirect_call(u64 call) {
  struct __attribute__((packed)) call { unsigned char opcode; int distance; } *code = (void *)call;
  if (code->opcode != CALL) return;
  u64 end = call + sizeof *code, start = _r_debug.r_map->l_addr;
  long near = SYSCALL(SYS_mmap, (start ? start : LOWEST_PROGRAM) - 2 * PAGE, PAGE,
                      PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
  long distance = near - end;
  if (near < 0 || distance != (int)distance) return;
  raise_exception = (void *)(end + code->distance);
  /* movabs rax, on_raise; jmp rax */
  struct __attribute__((packed)) { short load; void *to; short jump; } jump = {
      (short)0xb848, on_raise, (short)0xe0ff};
  if (overwrite((void *)near, &jump, sizeof jump)) overwrite((char *)call + 1, &distance, 4);
}

/*
 * An export would be simpler, but a process can have two unwinders, and a library that is loaded
 * later must get its own. `call` is where the program's `__cxa_throw` calls its own, if it does.
 */
void watch_unwinding(char **words, int with_panics, u64 call) {
  main_stack_end = (u64)words;
  watches_panics = with_panics;
  if (call) return redirect_call(_r_debug.r_map->l_addr + call);
  if ((raise_exception = first_function("_Unwind_RaiseException")))
    replace_import("_Unwind_RaiseException", on_raise, "__cxa_begin_catch");
}
