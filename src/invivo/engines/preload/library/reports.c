/* The findings of sanitizers, which raise no signal. */
#include "preload.h"

int is_sanitized;

static void on_report(void) { stop_at(REPORT, __builtin_return_address(0)); }

static void on_death(void) { ask_with_faults(SANITIZER_EXIT, (u64)__builtin_frame_address(0), 0); }

void watch_sanitizers(void) {
  is_sanitized = 1;
  void (*set_death_callback)(void (*)(void)) = first_function("__sanitizer_set_death_callback");
  if (set_death_callback) set_death_callback(on_death);
  replace_empty_function("__tsan_on_report", on_report);
  replace_empty_function("__ubsan_on_report", on_report);
}
