/*
 * The library that each program of a run preloads, so that it needs no tracer until it fails.
 *
 * It runs before the C library is initialised, in signal handlers, and in children of vfork. So it
 * never allocates or locks, and makes its own system calls. ../run_memory.py has the same layout.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>

#if !defined __x86_64__ || !defined __GLIBC__ || __GLIBC_MINOR__ < 34
#error "it needs glibc 2.34 or later, on x86-64"
#endif

#pragma GCC visibility push(hidden)
#define EXPORTED __attribute__((visibility("default")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

typedef unsigned long u64;
typedef unsigned int u32;

enum { PAGE = 4096, PROBES = 8, COMMAND_BYTES = 1008, HANDLED_FAULTS = 32 };

/* What a thread asks the supervisor for. */
enum reason {
  EXEC, EXEC_FAILED, FATAL_SIGNAL, EXIT, SANITIZER_EXIT, PANIC, REPORT, UNWATCHED, FAILED_CHECK
};

/*
 * What the library is told of its program. The server has seen the exec of an ANNOUNCED one. One
 * that LOGS_EXIT has a parent without the library. In a TRACED one, it only keeps records. The
 * server's engines may read one that is ADMITTING.
 */
enum { ANNOUNCED = 1, PANICS = 2, SANITIZED = 4, LOGS_EXIT = 8, TRACED = 16, ADMITTING = 32 };

struct file_key {
  u64 device, inode, size, changed_ns;
};

/* The supervisor ends a request by clearing `ticket`. `proof` is where the thread keeps a copy. */
struct request {
  u32 ticket, is_ready, tid, reason;
  u64 proof, pc, sp, faults;
  struct file_key file;
};

/* What a process has executed and, in the log of exits, how it ended. */
struct command {
  u32 pid, parent, status, length;
  char words[COMMAND_BYTES];
};

/* The memory that all processes of a run share with the supervisor. */
struct run {
  u32 tickets, wakeups, heartbeat, is_abandoned, root, uid, gid, announces_every_exec;
  u64 exits_written, server;
  char library[1024], path[64];
  struct request requests[64];
  /* The programs whose exec the server need not see again, with what the library is told. */
  struct known_file { struct file_key key; u32 flags, unwinding_call; } files[1024];
  /* By pid: the server wants the exit even if it is a success. */
  char is_awaited[1 << 16];
  struct command commands[2048];
  struct { u64 number; struct command child; } exits[1024];
};

extern struct run *run;
/* The process that this memory belongs to. A child of vfork has another pid. */
extern int own_pid;

static inline long kernel(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}
#define PADDED(name, a, b, c, d, e, f, ...) \
  kernel(name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSCALL(...) PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline void copy(void *to, const void *from, size_t size) {
  __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

static inline size_t length_of(const char *text) {
  size_t length = 0;
  while (text[length]) length++;
  return length;
}

/* Returns what follows `prefix`, or NULL. */
static inline const char *after(const char *text, const char *prefix) {
  while (*prefix)
    if (*text++ != *prefix++) return NULL;
  return text;
}

/* Ends the first word of a text, and returns the rest. */
static inline char *cut_word(char *text) {
  while (*text && *text != ' ') text++;
  if (*text) *text++ = 0;
  return text;
}

static inline u64 number_in(const char *digits) {
  u64 number = 0;
  for (; *digits >= '0' && *digits <= '9'; digits++) number = 10 * number + *digits - '0';
  return number;
}

/* start.c */
void *map_records(size_t size);

/* linking.c */
struct replacement {
  const char *name;
  void *function;
};
void *libc_function(const char *name);
void *next_function(const char *name);
void *first_function(const char *name);
int replace_in_libc(const struct replacement *replacements, size_t count);
void replace_empty_function(const char *name, void *function);
void replace_import(const char *name, void *function, const char *in_those_with);
int overwrite(void *address, const void *data, size_t size);
long with_errno(long result);
#define LIBC(name) ((__typeof__(name) *)libc_function(#name))

/* requests.c */
void ask_supervisor(struct request request);
void stop_at(enum reason reason, void *address);

/* signals.c */
void find_restorer(void);
void watch_signals(int is_root);
void unwatch_signals(void);
void ask_with_faults(enum reason reason, u64 sp, u64 pc);
int has_handled_a_fault(void);
u64 reveal_for_exec(void);
int invivo_sigaction(int number, const struct sigaction *action, struct sigaction *old);
int invivo_sigmask(int how, const sigset_t *set, sigset_t *old);

/* stacks.c */
void give_main_a_signal_stack(void);
int is_our_stack(const stack_t *stack);
int invivo_sigaltstack(const stack_t *stack, stack_t *old);

/* processes.c */
struct rusage;
void note_start(char **words, int flags);
int invivo_execveat(int folder, const char *path, char **words, char **variables, int flags);
int invivo_execve(const char *path, char **words, char **variables);
int invivo_fexecve(int file, char **words, char **variables);
int invivo_wait4(int pid, int *status, int options, struct rusage *usage);
int invivo_waitid(int kind, int id, siginfo_t *info, int options);
void invivo_exit(int status);

/* reports.c */
extern int is_sanitized;
void watch_sanitizers(void);

/* throws.c */
void watch_unwinding(char **words, int with_panics, u64 call);

/* checks.c */
void watch_checks(char *words);

#pragma GCC visibility pop
