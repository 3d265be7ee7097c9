/* Catches the signals that would end the process, and shows the program only its own handlers. */
#include "preload.h"

#include <ucontext.h>

#define BIT(number) (1UL << ((number) - 1))
#define OTHER_TRAPS (BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP))
#define TRAPS (BIT(SIGSEGV) | OTHER_TRAPS)
#define FAULTS (TRAPS | BIT(SIGABRT) | BIT(SIGSYS))
/* These end nothing, cannot be caught, or are the C library's own. */
#define NEVER_WATCHED                                                                        \
  (BIT(SIGKILL) | BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU) | BIT(SIGCHLD) | \
   BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(32) | BIT(33))

enum { SA_RESTORER = 0x04000000, RED_ZONE = 128, XSTATE_SIZE_AT = 468, SIGNALS = 64 };

/* The kernel's `struct sigaction`. */
struct action {
  void *handler;
  u64 flags;
  void (*restorer)(void);
  u64 mask;
};

/* A fault that went to a handler of the program's, which may end the process later. */
struct handled_fault {
  u64 tid, number;
  char info[32];
  gregset_t registers;
  char vectors[256];
};

static struct action actions[SIGNALS + 1];
static u64 watched;
/* For the server: the signals that /proc shows as caught, though the program has no handler. */
EXPORTED u64 invivo_stand_ins;
static void (*restorer)(void);
static struct handled_fault handled[HANDLED_FAULTS];
static u64 handled_count;

/*
 * A fault whose signal is blocked kills the process with no handler. So in the kernel's masks,
 * SIGSTKFLT, which Linux never sends, is blocked in the place of SIGSEGV. Together with SIGSYS it
 * stands for all the traps. Nothing else is kept, so threads and sigreturn need no care.
 */
static u64 to_kernel(u64 mask) {
  mask &= ~BIT(SIGSTKFLT);
  if (!(mask & BIT(SIGSEGV))) return mask;
  if (!(mask & BIT(SIGSYS))) return mask ^ BIT(SIGSEGV) ^ BIT(SIGSTKFLT);
  return ~mask & OTHER_TRAPS ? mask : mask ^ TRAPS ^ BIT(SIGSTKFLT);
}

static u64 to_program(u64 mask) {
  if (!(mask & BIT(SIGSTKFLT))) return mask;
  return mask & BIT(SIGSYS) ? mask | TRAPS : (mask & ~BIT(SIGSTKFLT)) | BIT(SIGSEGV);
}

static u64 set_mask(int how, u64 mask) {
  u64 old = 0;
  SYSCALL(SYS_rt_sigprocmask, how, &mask, &old, 8);
  return old;
}

int invivo_sigmask(int how, const sigset_t *set, sigset_t *old) {
  u64 given = set ? set->__val[0] & ~(BIT(32) | BIT(33)) : 0, mask = given;
  int is_relative = how == SIG_BLOCK || how == SIG_UNBLOCK;
  if (is_relative && given & (TRAPS | BIT(SIGSYS) | BIT(SIGSTKFLT))) {
    u64 now = to_program(set_mask(SIG_BLOCK, 0));
    mask = how == SIG_BLOCK ? now | given : now & ~given;
    how = SIG_SETMASK;
  }
  if (how == SIG_SETMASK) mask = to_kernel(mask);
  long result = SYSCALL(SYS_rt_sigprocmask, how, set ? &mask : NULL, old, 8);
  if (!result && old) old->__val[0] = to_program(old->__val[0]);
  return -result;
}

static void on_signal(int number, siginfo_t *info, ucontext_t *context);

/* What the kernel is given for an action of the program's. */
static struct action in_place_of(int number, struct action action, int is_watched) {
  int has_handler = action.handler != SIG_DFL && action.handler != SIG_IGN;
  int must_see_handler = BIT(number) & FAULTS || action.flags & SA_RESETHAND;
  /* A trap cannot be ignored. */
  int may_kill = action.handler == SIG_DFL || (!has_handler && BIT(number) & TRAPS);
  if (is_watched && may_kill) {
    u64 flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_RESTORER;
    return (struct action){on_signal, flags, restorer, ~0UL};
  }
  if (is_watched && has_handler && must_see_handler) {
    action.handler = on_signal;
    action.flags = (action.flags & ~SA_RESETHAND) | SA_SIGINFO;
    if (number == SIGSEGV) {
      if (!(action.flags & SA_NODEFER)) action.mask |= BIT(SIGSEGV);
      action.flags |= SA_ONSTACK | SA_NODEFER;
    }
  }
  action.mask = to_kernel(action.mask);
  return action;
}

static long set_action(int number, const struct action *action, struct action *old) {
  return SYSCALL(SYS_rt_sigaction, number, action, old, 8);
}

static long exchange_action(int number, const struct action *wanted, struct action *old) {
  int is_valid = number > 0 && number <= SIGNALS;
  struct action before = actions[is_valid ? number : 0], given;
  if (wanted && is_valid) {
    /* A child of vfork shares `actions` with its parent. */
    int is_watched = watched & BIT(number) && SYSCALL(SYS_getpid) == own_pid;
    if (is_watched) {
      actions[number] = *wanted;
      if (wanted->handler == SIG_DFL) __sync_fetch_and_or(&invivo_stand_ins, BIT(number));
      else __sync_fetch_and_and(&invivo_stand_ins, ~BIT(number));
    }
    given = in_place_of(number, *wanted, is_watched);
    wanted = &given;
  }
  long result = set_action(number, wanted, old);
  if (old->handler == on_signal) *old = before;
  else old->mask = to_program(old->mask);
  return result;
}

int invivo_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  struct action wanted, was = {0};
  if (action) {
    u64 mask = action->sa_mask.__val[0] & ~(BIT(SIGKILL) | BIT(SIGSTOP));
    wanted = (struct action){action->sa_handler, (u32)action->sa_flags | SA_RESTORER, restorer, mask};
  }
  long result = exchange_action(number, action ? &wanted : NULL, &was);
  if (!result && old) {
    old->sa_handler = was.handler;
    old->sa_flags = was.flags;
    old->sa_restorer = was.restorer;
    old->sa_mask.__val[0] = was.mask;
  }
  return with_errno(result);
}

/* Unwinders know the C library's way back from a handler, so ours take it too. */
void find_restorer(void) {
  static struct sigaction by_default;
  struct action before = {0}, after = {0};
  set_action(SIGSEGV, NULL, &before);
  LIBC(sigaction)(SIGSEGV, &by_default, NULL);
  set_action(SIGSEGV, &before, &after);
  restorer = after.restorer;
}

/* Parents end their children with other signals every day, so only the root watches those. */
void watch_signals(int is_root) {
  invivo_stand_ins = watched = is_root ? ~NEVER_WATCHED : FAULTS;
  for (int number = 1; number <= SIGNALS; number++) {
    if (!(watched & BIT(number))) continue;
    struct action ours = in_place_of(number, actions[number], 1), old = {0};
    set_action(number, &ours, &old);
    if (old.handler == SIG_IGN) exchange_action(number, &old, &ours);
  }
  u64 mask = set_mask(SIG_BLOCK, 0);
  if (mask != to_kernel(mask)) set_mask(SIG_SETMASK, to_kernel(mask));
}

static void unwatch(int number) {
  struct action now = {0};
  if (!set_action(number, NULL, &now) && now.handler == on_signal)
    set_action(number, actions + number, NULL);
}

/* The next program inherits what is ignored and blocked. Returns the mask to go back to. */
u64 reveal_for_exec(void) {
  for (int number = 1; number <= SIGNALS; number++)
    if (BIT(number) & TRAPS && actions[number].handler == SIG_IGN) unwatch(number);
  u64 mask = set_mask(SIG_BLOCK, 0);
  if (mask != to_program(mask)) set_mask(SIG_SETMASK, to_program(mask));
  return mask;
}

/* A tracer of the program's own must see each signal once. */
void unwatch_signals(void) {
  for (int number = 1; number <= SIGNALS; number++) unwatch(number);
  if (SYSCALL(SYS_getpid) == own_pid) watched = 0;
}

/* The supervisor finds out whether the thread at `sp` is still in the handler of a fault. */
void ask_with_faults(enum reason reason, u64 sp, u64 pc) {
  ask_supervisor((struct request){.reason = reason, .sp = sp, .pc = pc, .faults = (u64)handled});
}

int has_handled_a_fault(void) { return handled_count != 0; }

static void send_to_own_thread(int number, siginfo_t *info) {
  long pid = SYSCALL(SYS_getpid), tid = SYSCALL(SYS_gettid);
  if (SYSCALL(SYS_rt_tgsigqueueinfo, pid, tid, number, info)) SYSCALL(SYS_tgkill, pid, tid, number);
}

/* The signal arrives again as this handler returns, now with a tracer and its default action. */
static void die(int number, siginfo_t *info, ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs;
  set_mask(SIG_SETMASK, ~0UL);
  if (BIT(number) & FAULTS || (run && SYSCALL(SYS_getpid) == run->root))
    ask_with_faults(FATAL_SIGNAL, registers[REG_RSP], registers[REG_RIP]);
  set_action(number, &(struct action){SIG_DFL}, NULL);
  context->uc_sigmask.__val[0] &= ~BIT(number);
  send_to_own_thread(number, info);
}

/* The program has blocked a signal that was sent to it, so now the kernel blocks it too. */
static void keep_pending(int number, siginfo_t *info, ucontext_t *context) {
  set_mask(SIG_SETMASK, ~0UL);
  context->uc_sigmask.__val[0] |= BIT(number);
  if (info->si_code == SI_TKILL) send_to_own_thread(number, info);
  else if (SYSCALL(SYS_rt_sigqueueinfo, SYSCALL(SYS_getpid), number, info))
    SYSCALL(SYS_kill, SYSCALL(SYS_getpid), number);
}

static void note_handled(siginfo_t *info, ucontext_t *context) {
  u64 number = __sync_add_and_fetch(&handled_count, 1);
  struct handled_fault *fault = handled + number % HANDLED_FAULTS;
  fault->tid = SYSCALL(SYS_gettid);
  fault->number = number;
  copy(fault->info, info, sizeof fault->info);
  copy(fault->registers, context->uc_mcontext.gregs, sizeof fault->registers);
  copy(fault->vectors, context->uc_mcontext.fpregs->_xmm, sizeof fault->vectors);
}

static int is_on(const stack_t *stack, u64 address) {
  return address - (u64)stack->ss_sp <= stack->ss_size;
}

/* Whether the signal stack is in use only because of us. */
static int is_misplaced(const struct action *action, ucontext_t *context) {
  stack_t *stack = &context->uc_stack;
  if (action->flags & SA_ONSTACK && !is_our_stack(stack)) return 0;
  return is_on(stack, (u64)context) && !is_on(stack, context->uc_mcontext.gregs[REG_RSP]);
}

/* Moves the signal's frame to the thread's own stack. Returns only if there is no room for it. */
static void handle_on_own_stack(void *handler, int number, siginfo_t *info, ucontext_t *context) {
  char *start = (char *)context - 8, *vectors = (char *)context->uc_mcontext.fpregs;
  u32 extended = *(u32 *)(vectors + XSTATE_SIZE_AT);
  char *end = vectors + (extended ? extended : sizeof *context->uc_mcontext.fpregs);
  long distance = (context->uc_mcontext.gregs[REG_RSP] - RED_ZONE - (long)end) & -64;
  /* The kernel fails where a store would fault. */
  for (char *at = start; at < end; at += PAGE)
    if (SYSCALL(SYS_rt_sigpending, at + distance, 8)) return;
  if (SYSCALL(SYS_rt_sigpending, end - 8 + distance, 8)) return;
  note_handled(info, context);
  context->uc_mcontext.fpregs = (void *)(vectors + distance);
  copy(start + distance, start, end - start);
  __asm__ volatile("mov %0, %%rsp; jmp *%1"
                   : : "r"(start + distance), "r"(handler), "a"(0), "D"(number),
                       "S"((char *)info + distance), "d"((char *)context + distance) : "memory");
}

/* Returns the program's handler, if that is still to run. */
__attribute__((noinline)) static void *dispatch(int number, siginfo_t *info, ucontext_t *context,
                                                int is_from_kernel) {
  struct action action = actions[number], old = {0};
  int is_blocked = BIT(number) & FAULTS && to_program(context->uc_sigmask.__val[0]) & BIT(number) &&
                   !(context->uc_sigmask.__val[0] & BIT(number));
  if (is_blocked && info->si_code <= 0) return keep_pending(number, info, context), NULL;
  if (action.handler == SIG_IGN && info->si_code <= 0) return NULL;
  if (is_blocked || action.handler == SIG_DFL || action.handler == SIG_IGN)
    return die(number, info, context), NULL;
  if (action.flags & SA_RESETHAND) {
    struct action reset = {SIG_DFL, action.flags, action.restorer, action.mask};
    exchange_action(number, &reset, &old);
  }
  if (number == SIGSEGV && is_from_kernel && is_misplaced(&action, context)) {
    handle_on_own_stack(action.handler, number, info, context);
    return die(number, info, context), NULL;
  }
  greg_t *registers = context->uc_mcontext.gregs;
  /* When a sanitizer's own handler faults, it exits by a system call and without its callback. */
  if (is_sanitized && BIT(number) & TRAPS && is_on(&context->uc_stack, registers[REG_RSP]))
    ask_with_faults(EXIT, registers[REG_RSP], registers[REG_RIP]);
  if (BIT(number) & FAULTS) note_handled(info, context);
  return action.handler;
}

/* It ends in a jump, so the program's handler finds no frame of ours. */
static void on_signal(int number, siginfo_t *info, ucontext_t *context) {
  void (*handler)(int, siginfo_t *, ucontext_t *) =
      dispatch(number, info, context, __builtin_return_address(0) == (void *)restorer);
  if (handler) handler(number, info, context);
}
