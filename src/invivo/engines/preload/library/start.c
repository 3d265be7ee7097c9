/* Sets the library up before any other code of the process runs, and hides it. */
#include "preload.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

struct run *run;
int own_pid;

/* The C library calls these itself, as `system` calls `execve`, so an export would not do. */
static const struct replacement replacements[] = {
    {"__libc_sigaction", invivo_sigaction},
    {"pthread_sigmask", invivo_sigmask},
    {"sigaltstack", invivo_sigaltstack},
    {"execve", invivo_execve},
    {"execveat", invivo_execveat},
    {"fexecve", invivo_fexecve},
    {"wait4", invivo_wait4},
    {"waitid", invivo_waitid},
    {"_exit", invivo_exit},
};

/* `path` is /proc/PID/fd/N. A process has no `exe` from the moment that it starts to die. */
static int is_supervisor_gone(const char *path) {
  char exe[sizeof run->path], target;
  size_t length = 0;
  while (path[length] && !after(path + length, "/fd/")) length++;
  if (!path[length] || length + sizeof "/exe" > sizeof exe) return 0;
  copy(exe, path, length);
  copy(exe + length, "/exe", sizeof "/exe");
  return SYSCALL(SYS_readlink, exe, &target, 1) == -ENOENT;
}

static struct run *map_run(const char *path) {
  long file = SYSCALL(SYS_open, path, O_RDWR | O_CLOEXEC);
  if (file < 0) return NULL;
  long memory = SYSCALL(SYS_mmap, 0, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED, file);
  SYSCALL(SYS_close, file);
  return memory < 0 ? NULL : (struct run *)memory;
}

/*
 * Records are no variables, since LeakSanitizer would take a stale pointer there for a reference.
 * They lie far from the libraries, so that they do not fill the place of one that was unloaded.
 */
void *map_records(size_t size) {
  static u64 distance;
  u64 hint = ((u64)&run & -PAGE) - __sync_add_and_fetch(&distance, 1UL << 34);
  long memory = SYSCALL(SYS_mmap, hint, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
  if (memory < 0) return NULL;
  SYSCALL(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
  return (void *)memory;
}

/* Removes the last two variables, which are ours. The second has been cut into words. */
static void hide(char **ours, size_t second_length) {
  for (volatile char *at = ours[0]; *at;) *at++ = 0;
  for (volatile char *at = ours[1]; second_length--;) *at++ = 0;
  ours[0] = NULL;
  /* Some programs look for the auxiliary vector right behind the variables. */
  ours[1] = (char *)AT_IGNORE;
}

static void in_fork(void) { own_pid = SYSCALL(SYS_getpid); }

/* Under Yama, a fork does not inherit who may read its parent. */
static void admit_engines(void) { SYSCALL(SYS_prctl, PR_SET_PTRACER, run->server); }

__attribute__((constructor)) static void start(int count, char **words, char **variables) {
  char **end = variables;
  while (*end) end++;
  char *settings = end - variables < 2 ? NULL : (char *)after(end[-1], "INVIVO_PRELOAD=");
  if (!settings) return;
  size_t length = length_of(end[-1]);
  int flags = settings[0] - '0';
  char *unwinding_call = cut_word(settings), *reporter = cut_word(unwinding_call);
  if (!(flags & TRACED)) {
    run = map_run(settings + 1);
    /* The server ends all that map a dead supervisor's memory, but may have looked already. */
    if (is_supervisor_gone(settings + 1)) SYSCALL(SYS_kill, SYSCALL(SYS_getpid), SIGKILL);
  }
  if (*reporter) watch_checks(reporter);
  watch_unwinding(words, flags & PANICS, number_in(unwinding_call));
  hide(end - 2, length);
  if (!run) return;

  find_restorer();
  if (!replace_in_libc(replacements, LENGTH(replacements))) {
    ask_supervisor((struct request){.reason = UNWATCHED});
    run = NULL;
    return;
  }
  int (*at_fork)(void *, void *, void *, void *) = libc_function("__register_atfork");
  at_fork(NULL, NULL, in_fork, NULL);
  if (flags & ADMITTING) at_fork(NULL, NULL, admit_engines, NULL);
  in_fork();
  note_start(words, flags);
  give_main_a_signal_stack();
  watch_signals((u32)own_pid == run->root);
  if (flags & SANITIZED) watch_sanitizers();
}
