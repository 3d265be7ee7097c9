/*
 * Stops at the first failed check of each C++ test. The framework tells that to the reporter whose
 * output invivo reads, so some virtual methods of that reporter are replaced. Each replacement ends
 * in a jump. targets/native/linux/reporters.py names the symbols, in the order of `enum symbol`.
 */
#include "preload.h"

#include <link.h>

enum framework { GOOGLETEST = 'g', CATCH2 = 'c', DOCTEST = 'd' };
enum symbol { VTABLE, TEST_START, CHECK, MESSAGE, EXCEPTION, IS_OK, STATS_VTABLE, SYMBOLS };
enum { MAX_METHODS = 64 };

/* `TestPartResult::Type`. */
enum { GTEST_NONFATAL = 1, GTEST_FATAL = 2 };
/* In `AssertData`, `MessageData` and `TestCaseException`, as they are since doctest 2.3. */
enum { DOCTEST_KIND_AT = 8, DOCTEST_FAILED_AT = 40, DOCTEST_SEVERITY_AT = 36 };
enum { DOCTEST_IS_CRASH_AT = 24, DOCTEST_IS_WARNING = 1 };

typedef long method(void *reporter, const char *event);

static method *originals[SYMBOLS];
static char framework;
/* A user's reporter can be of the same class, and hears of the same tests. */
static void *first_reporter;
static long runner_pid;
static u32 started, last_failed;

/* The server has its trap here. `test` counts the tests that this process has started. */
__attribute__((noinline, used)) static void invivo_failed_check(u64 test) {
  __asm__ volatile("" : : "D"(test) : "memory");
}

static void note_failure(void) {
  /* A fork, as of a death test, has no results of its own. */
  if (last_failed == started || SYSCALL(SYS_getpid) != runner_pid) return;
  last_failed = started;
  stop_at(FAILED_CHECK, invivo_failed_check);
  invivo_failed_check(started);
}

static long on_test_start(void *reporter, const char *test) {
  if (!first_reporter) first_reporter = reporter, runner_pid = SYSCALL(SYS_getpid);
  if (reporter == first_reporter) started++;
  return originals[TEST_START](reporter, test);
}

static int has_failed(const char *check) {
  int type = *(const int *)check;
  if (framework == GOOGLETEST) return type == GTEST_NONFATAL || type == GTEST_FATAL;
  if (framework == DOCTEST)
    return check[DOCTEST_FAILED_AT] && !(check[DOCTEST_KIND_AT] & DOCTEST_IS_WARNING);
  /* `AssertionStats` begins with its result; in version 2, after a vtable. */
  _Bool (*is_ok)(const char *) = (void *)originals[IS_OK];
  return !is_ok(originals[STATS_VTABLE] ? check + 8 : check);
}

static long on_check(void *reporter, const char *check) {
  if (has_failed(check)) note_failure();
  return originals[CHECK](reporter, check);
}

static long on_message(void *reporter, const char *message) {
  if (!(message[DOCTEST_SEVERITY_AT] & DOCTEST_IS_WARNING)) note_failure();
  return originals[MESSAGE](reporter, message);
}

static long on_exception(void *reporter, const char *exception) {
  if (!exception[DOCTEST_IS_CRASH_AT]) note_failure();
  return originals[EXCEPTION](reporter, exception);
}

/* A word is `-` for none, a decimal address in the program's file, or a library's symbol. */
static void *find(const char *word) {
  if (*word == '_') return first_function(word);
  u64 address = number_in(word);
  return address ? (void *)(_r_debug.r_map->l_addr + address) : NULL;
}

static method **slot_of(enum symbol symbol) {
  method **vtable = (method **)originals[VTABLE];
  for (int i = 0; vtable && originals[symbol] && i < MAX_METHODS; i++)
    if (vtable[i] == originals[symbol]) return vtable + i;
  return NULL;
}

/* `words` has the framework's letter and its symbols, with a space between each two. */
void watch_checks(char *words) {
  method *replacements[SYMBOLS] = {NULL, on_test_start, on_check, on_message, on_exception};
  framework = *words;
  words = cut_word(words);
  for (int symbol = 0; symbol < SYMBOLS; symbol++) {
    char *word = words;
    words = cut_word(word);
    originals[symbol] = find(word);
  }
  if (framework == CATCH2 && !originals[IS_OK]) return;
  for (int symbol = 0; symbol < SYMBOLS; symbol++) {
    method **slot = replacements[symbol] ? slot_of(symbol) : NULL;
    if (slot) overwrite(slot, replacements + symbol, sizeof *slot);
  }
}
