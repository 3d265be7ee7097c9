/* Gives each thread a signal stack, without which a stack overflow could run no handler. */
#include "preload.h"

#include <pthread.h>
#include <sys/mman.h>
#include <threads.h>

/*
 * A program's handlers with SA_ONSTACK run here too, so it is roomy; only what is touched takes
 * memory. Its odd size tells it from a stack of the program's own.
 */
enum { STACK_SIZE = 256 * 1024 - 3 * 64 };

/* A new thread finds this at the bottom of its signal stack. */
struct start {
  void *(*function)(void *);
  void *argument;
};

static pthread_key_t key;
static __typeof__(pthread_setspecific) *set_specific;
static void *spare_stacks[64];

int is_our_stack(const stack_t *stack) { return stack->ss_size == STACK_SIZE; }

static void use(void *memory) {
  stack_t stack = {.ss_sp = memory, .ss_size = STACK_SIZE};
  SYSCALL(SYS_sigaltstack, &stack);
}

static struct start *take_stack(void) {
  for (size_t i = 0; i < LENGTH(spare_stacks); i++) {
    void *spare = spare_stacks[i] ? __sync_lock_test_and_set(spare_stacks + i, NULL) : NULL;
    if (spare) return spare;
  }
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
  long memory = SYSCALL(SYS_mmap, 0, STACK_SIZE, PROT_READ | PROT_WRITE, flags, -1);
  return memory < 0 ? NULL : (struct start *)memory;
}

static void give_back(void *memory) {
  for (size_t i = 0; i < LENGTH(spare_stacks); i++)
    if (!spare_stacks[i] && __sync_bool_compare_and_swap(spare_stacks + i, NULL, memory)) return;
  SYSCALL(SYS_munmap, memory, STACK_SIZE);
}

static char main_stack[STACK_SIZE] __attribute__((aligned(64)));

static void at_thread_end(void *memory) {
  stack_t none = {.ss_flags = SS_DISABLE}, old = {0};
  if (SYSCALL(SYS_sigaltstack, &none, &old)) return;
  if (old.ss_size && !is_our_stack(&old)) SYSCALL(SYS_sigaltstack, &old);
  if (memory != main_stack) give_back(memory);
}

void give_main_a_signal_stack(void) {
  LIBC(pthread_key_create)(&key, at_thread_end);
  set_specific = LIBC(pthread_setspecific);
  set_specific(key, main_stack);
  use(main_stack);
}

int invivo_sigaltstack(const stack_t *stack, stack_t *old) {
  int is_disabled = stack && stack->ss_flags & SS_DISABLE;
  long result = SYSCALL(SYS_sigaltstack, stack, old);
  if (!result && old && is_our_stack(old)) *old = (stack_t){.ss_flags = SS_DISABLE};
  void *ours = !result && is_disabled ? LIBC(pthread_getspecific)(key) : NULL;
  if (ours) use(ours);
  return with_errno(result);
}

/* It ends in a jump, so it is in no backtrace. */
static void *begin_thread(void *memory) {
  struct start *start = memory;
  set_specific(key, memory);
  use(memory);
  return start->function(start->argument);
}

static struct start *prepare(void *function, void *argument) {
  struct start *start = set_specific ? take_stack() : NULL;
  if (start) *start = (struct start){function, argument};
  return start;
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument) {
  static __typeof__(pthread_create) *create;
  if (!create) create = next_function("pthread_create");
  struct start *start = prepare(function, argument);
  if (!start) return create(thread, attributes, function, argument);
  int error = create(thread, attributes, begin_thread, start);
  if (error) give_back(start);
  return error;
}

EXPORTED int thrd_create(thrd_t *thread, thrd_start_t function, void *argument) {
  __typeof__(thrd_create) *create = next_function("thrd_create");
  struct start *start = prepare(function, argument);
  if (!start) return create(thread, function, argument);
  int error = create(thread, (thrd_start_t)(void *)begin_thread, start);
  if (error) give_back(start);
  return error;
}
