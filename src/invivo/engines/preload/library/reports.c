/* The failures that raise no signal: Rust's panics, and the findings of sanitizers. */
#include "preload.h"

static int (*raise_exception)(u64 *exception);

static int on_unwind(u64 *exception) {
  /* Its class. Rust has written the name in both orders. */
  const char *class = (const char *)exception;
  if (after(class + 4, "RUST") || after(class, "TSUR")) stop_at(PANIC, raise_exception);
  return raise_exception(exception);
}

void watch_panics(void) { raise_exception = replace_import("_Unwind_RaiseException", on_unwind); }

static void on_report(void) { stop_at(REPORT, __builtin_return_address(0)); }

static void on_death(void) { ask_with_faults(SANITIZER_EXIT, (u64)__builtin_frame_address(0), 0); }

void watch_sanitizers(void) {
  void (*set_death_callback)(void (*)(void)) = first_function("__sanitizer_set_death_callback");
  if (set_death_callback) set_death_callback(on_death);
  replace_empty_function("__tsan_on_report", on_report);
  replace_empty_function("__ubsan_on_report", on_report);
}
