/* Asks the supervisor to trace this thread. It needs no descriptor, and works in any sandbox. */
#include "preload.h"

#include <linux/futex.h>
#include <time.h>

/* The supervisor counts a heartbeat several times a second. */
enum { PATIENCE_S = 5, MAX_STOPS = 100 };

static void wait_while(u32 *word, u32 value, long nanoseconds) {
  struct timespec timeout = {0, nanoseconds};
  SYSCALL(SYS_futex, word, FUTEX_WAIT, value, &timeout);
}

static struct request *claim(u32 ticket) {
  for (size_t i = 0; i < LENGTH(run->requests); i++)
    if (__sync_bool_compare_and_swap(&run->requests[i].ticket, 0, ticket)) return run->requests + i;
  return NULL;
}

/* Returns once the thread is traced, or the supervisor has declined or is gone. */
void ask_supervisor(struct request request) {
  if (!run) return;
  volatile u32 ticket = __sync_add_and_fetch(&run->tickets, 2) | 1;
  struct request *slot = NULL;
  u32 heartbeat = run->heartbeat, missed = 0;
  while (!run->is_abandoned) {
    if (!slot && (slot = claim(ticket))) {
      request.ticket = ticket;
      request.tid = SYSCALL(SYS_gettid);
      request.proof = (u64)&ticket;
      copy(slot, &request, sizeof request);
      __atomic_store_n(&slot->is_ready, 1, __ATOMIC_RELEASE);
      __sync_add_and_fetch(&run->wakeups, 1);
      SYSCALL(SYS_futex, &run->wakeups, FUTEX_WAKE, 1);
    }
    wait_while(slot ? &slot->ticket : (u32 *)&ticket, ticket, 10 * 1000 * 1000);
    if (slot && slot->ticket != ticket) return;
    missed = heartbeat == run->heartbeat ? missed + 1 : 0;
    heartbeat = run->heartbeat;
    if (missed > 100 * PATIENCE_S) run->is_abandoned = 1;
  }
}

/*
 * Has the thread stopped and read when it reaches `address`, where no frame of ours is left. This
 * is for events that the process may survive, so their number is limited.
 */
void stop_at(enum reason reason, void *address) {
  static u32 stops;
  if (stops < MAX_STOPS && __sync_add_and_fetch(&stops, 1) <= MAX_STOPS)
    ask_supervisor((struct request){.reason = reason, .pc = (u64)address});
}
