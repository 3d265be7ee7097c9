/* Passes the library on at each exec, and logs the children that fail. */
#include "preload.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A child of posix_spawn has a small stack. With more, the server adds our variables. */
enum { MAX_VARIABLES = 1024, MAX_PRELOAD = 2048 };

static char **own_words;
/* The server has seen this process's program, so it must see the next too. */
static int announced_pid, logs_exit;

static struct command *command_slot(u32 pid, int probe) {
  return run->commands + (pid + probe) % LENGTH(run->commands);
}

static size_t size_of(const struct command *command) {
  u32 length = command->length;
  return offsetof(struct command, words) + (length < COMMAND_BYTES ? length : COMMAND_BYTES);
}

static struct command *command_of(u32 pid) {
  for (int i = 0; i < PROBES; i++)
    if (command_slot(pid, i)->pid == pid) return command_slot(pid, i);
  return NULL;
}

static struct command *claim_command(u32 pid) {
  for (int i = 0; i < PROBES; i++) {
    struct command *slot = command_slot(pid, i);
    u32 owner = __sync_val_compare_and_swap(&slot->pid, 0, pid);
    if (!owner || owner == pid) return slot;
    int is_gone = SYSCALL(SYS_kill, owner, 0) == -ESRCH;
    if (is_gone && __sync_bool_compare_and_swap(&slot->pid, owner, pid)) return slot;
  }
  return NULL;
}

void note_start(char **words, int flags) {
  own_words = words;
  logs_exit = flags & LOGS_EXIT;
  if (flags & ANNOUNCED) announced_pid = own_pid;
}

static void write_command(struct command *command, char **words) {
  u32 length = 0;
  for (int fits = 1; fits && words && *words; words++) {
    /* Only whole words are kept: part of a secret would not be masked. */
    fits = length + length_of(*words) + sizeof "…" < COMMAND_BYTES;
    const char *word = fits ? *words : "…";
    copy(command->words + length, word, length_of(word) + 1);
    length += length_of(word) + 1;
  }
  command->length = length;
}

static void note_exit(u32 pid, u32 parent, int status) {
  char *is_awaited = run->is_awaited + pid % LENGTH(run->is_awaited);
  struct command *known = command_of(pid);
  if (status || *is_awaited) {
    u64 number = __sync_fetch_and_add(&run->exits_written, 1);
    __typeof__(&run->exits[0]) entry = run->exits + number % LENGTH(run->exits);
    entry->number = 0;
    /* A fork that executed nothing has its parent's command. */
    if (known) copy(&entry->child, known, size_of(known));
    else write_command(&entry->child, own_words);
    entry->child.pid = pid;
    entry->child.parent = parent;
    entry->child.status = status;
    *is_awaited = 0;
    if (status) run->is_awaited[parent % LENGTH(run->is_awaited)] = 1;
    __atomic_store_n(&entry->number, number + 1, __ATOMIC_RELEASE);
  }
  if (known) known->pid = 0;
}

/* A thread that waits for a child can be cancelled. */
static long wait_call(long number, long a, long b, long c, long d) {
  static __typeof__(pthread_setcanceltype) *set_type;
  if (!set_type) set_type = LIBC(pthread_setcanceltype);
  int type;
  set_type(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
  long result = SYSCALL(number, a, b, c, d);
  set_type(type, NULL);
  return result;
}

int invivo_wait4(int pid, int *status, int options, struct rusage *usage) {
  int own;
  if (!status) status = &own;
  long child = wait_call(SYS_wait4, pid, (long)status, options, (long)usage);
  if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) note_exit(child, own_pid, *status);
  return with_errno(child);
}

int invivo_waitid(int kind, int id, siginfo_t *info, int options) {
  long result = wait_call(SYS_waitid, kind, id, (long)info, options);
  int code = !result && info && !(options & WNOWAIT) ? info->si_code : 0;
  if (code == CLD_EXITED) note_exit(info->si_pid, own_pid, W_EXITCODE(info->si_status, 0));
  if (code == CLD_KILLED || code == CLD_DUMPED) note_exit(info->si_pid, own_pid, info->si_status);
  return with_errno(result);
}

void invivo_exit(int status) {
  if (status & 0xff && has_handled_a_fault())
    ask_with_faults(EXIT, (u64)__builtin_frame_address(0), 0);
  if (logs_exit && SYSCALL(SYS_getpid) == announced_pid)
    note_exit(announced_pid, SYSCALL(SYS_getppid), W_EXITCODE(status & 0xff, 0));
  for (;;) SYSCALL(SYS_exit_group, status);
}

/* Returns NULL if the server has to see the program. */
static const struct known_file *known_file(int pid, const struct file_key *key) {
  if (run->announces_every_exec || pid == announced_pid) return NULL;
  for (int i = 0; i < PROBES; i++) {
    const struct known_file *file = run->files + (key->inode + i) % LENGTH(run->files);
    if (file->key.inode == key->inode && file->key.device == key->device &&
        file->key.size == key->size && file->key.changed_ns == key->changed_ns)
      return file;
  }
  return NULL;
}

static int can_open(const char *path) {
  long file = SYSCALL(SYS_open, path, O_RDONLY | O_CLOEXEC);
  return file >= 0 && !SYSCALL(SYS_close, file);
}

/* The loader would print an error for a library that it cannot open. */
static int can_preload(void) {
  return SYSCALL(SYS_geteuid) == run->uid && SYSCALL(SYS_getuid) == run->uid &&
         SYSCALL(SYS_getegid) == run->gid && can_open(run->library) && can_open(run->path);
}

/* Under a tracer that is not root, the kernel would not grant them. */
static int gains_privileges(const char *path, const struct stat *status) {
  if (!run->uid) return 0;
  return (status->st_mode & S_ISUID && status->st_uid != run->uid) ||
         (status->st_mode & S_ISGID && status->st_gid != run->gid) ||
         SYSCALL(SYS_getxattr, path, "security.capability") > 0;
}

static char *append(char *end, const char *text) {
  copy(end, text, length_of(text) + 1);
  return end + length_of(text);
}

struct exec {
  int folder;
  const char *path;
  char **words, **variables;
  int flags;
};

static long execute(const struct exec *exec, char **variables) {
  u64 mask = reveal_for_exec();
  long result = exec->folder == AT_FDCWD && !exec->flags
                    ? SYSCALL(SYS_execve, exec->path, exec->words, variables)
                    : SYSCALL(SYS_execveat, exec->folder, exec->path, exec->words, variables,
                              exec->flags);
  SYSCALL(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, 8);
  return result;
}

/* Returns 0 if our variables cannot be added here. The loader takes the last LD_PRELOAD. */
static long execute_preloaded(const struct exec *exec, const struct known_file *file) {
  const char *theirs = "", *found;
  size_t count = 0;
  for (; exec->variables && exec->variables[count]; count++) {
    const char *name = after(exec->variables[count], "LD_");
    if (name && (found = after(name, "PRELOAD="))) theirs = found;
    /* The loader would list our library. */
    if (name && (after(name, "TRACE_") || after(name, "DEBUG"))) return 0;
  }
  if (count > MAX_VARIABLES || length_of(theirs) > MAX_PRELOAD) return 0;
  char *variables[count + 3], settings[48 + sizeof run->path], digit[] = {'0' + file->flags, 0};
  char preload[16 + length_of(theirs) + length_of(run->library)];
  append(append(append(append(preload, "LD_PRELOAD="), theirs), ":"), run->library);
  char *end = append(append(append(settings, "INVIVO_PRELOAD="), digit), run->path);
  end = append(end, " 0000000000");
  for (u32 rest = file->unwinding_call; rest; rest /= 10) *--end = '0' + rest % 10;
  copy(variables, exec->variables, count * sizeof *variables);
  variables[count] = preload;
  variables[count + 1] = settings;
  variables[count + 2] = NULL;
  long result = execute(exec, variables);
  return result == -E2BIG ? 0 : result;
}

int invivo_execveat(int folder, const char *path, char **words, char **variables, int flags) {
  struct exec exec = {folder, path, words, variables, flags};
  struct stat status = {0};
  int is_there = !SYSCALL(SYS_newfstatat, folder, path, &status, flags) && S_ISREG(status.st_mode);
  if (!is_there || run->is_abandoned) return with_errno(execute(&exec, variables));

  /* A process that is killed cannot say what it was, so it does so now. */
  int pid = SYSCALL(SYS_getpid);
  struct command *command = claim_command(pid);
  if (command) write_command(command, words);

  u64 changed_ns = status.st_ctim.tv_sec * 1000000000UL + status.st_ctim.tv_nsec;
  struct file_key key = {status.st_dev, status.st_ino, status.st_size, changed_ns};
  const struct known_file *known = known_file(pid, &key);
  long result = known && can_preload() ? execute_preloaded(&exec, known) : 0;
  if (result) return with_errno(result);
  if (gains_privileges(path, &status)) return with_errno(execute(&exec, variables));

  ask_supervisor((struct request){.reason = EXEC, .file = key});
  result = execute(&exec, variables);
  ask_supervisor((struct request){.reason = EXEC_FAILED});
  return with_errno(result);
}

int invivo_execve(const char *path, char **words, char **variables) {
  return invivo_execveat(AT_FDCWD, path, words, variables, 0);
}

int invivo_fexecve(int file, char **words, char **variables) {
  if (file < 0 || !words || !variables) return with_errno(-EINVAL);
  return invivo_execveat(file, "", words, variables, AT_EMPTY_PATH);
}

/* The supervisor cannot trace what the program traces, and then that gets no library. */
EXPORTED long ptrace(enum __ptrace_request request, ...) {
  static __typeof__(ptrace) *next;
  if (!next) next = next_function("ptrace");
  va_list rest;
  va_start(rest, request);
  int pid = va_arg(rest, int);
  void *address = va_arg(rest, void *), *data = va_arg(rest, void *);
  va_end(rest);
  if (run && (request == PTRACE_TRACEME || request == PTRACE_ATTACH || request == PTRACE_SEIZE))
    run->announces_every_exec = 1;
  long result = next(request, pid, address, data);
  if (run && request == PTRACE_TRACEME && !result) unwatch_signals();
  return result;
}
