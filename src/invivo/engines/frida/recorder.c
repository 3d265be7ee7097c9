/*
 * Records calls in memory that invivo shares. Frida compiles it in the target.
 *
 * It never waits, locks or allocates, and touches no vector register: only their lower halves are
 * saved. So it has no initialiser or copy for which the compiler would call the C library. Each
 * finished call goes into a ring that overwrites its oldest records, so what happened last
 * outlives even a crash. The slowest and the failing calls go into a second ring too, which a flood
 * does not overwrite; kept_calls.py has that rule. shared.py has the same layout.
 */
typedef unsigned long u64;
typedef unsigned int u32;

enum { MAX_STEPS = 64, BUCKETS = 384, FUNCTIONS = 2048, STACKS = 1024, PLACES_TRIED = 16 };
enum { STACK_BYTES = 1 << 18, LARGEST_RECORD = 8192, THROWN_BYTES = 1024 };
enum { RING_RECORDS = 1 << 16, RING_BYTES = 1 << 23, THUNKS = 16384, THUNK_SIZE = 16 };
enum { SLOWEST = 8, FIRST_FAILURES = 100, FAILURE_EVERY_NS = 10000000 };
enum { REGISTER, MEMORY, C_STRING, COUNTED };
enum { RETURNED, THREW, ABANDONED };
enum { TRACED, THROWS, CATCHES };
enum { RSP = 6, XMM0 = 8, FRAME_WORDS = 16 };
enum { GETPID = 39, GETTID = 186, MUNMAP = 11, NANOSLEEP = 35, PROCESS_VM_READV = 310 };
enum { UNREADABLE = -1, PAGE = 4096, PID_KEPT_NS = 10000000, THREAD_BLOCK = 1024, AHEAD = 512 };

/* For a power of two. Frida's compiler would divide. */
#define WRAP(number, size) ((number) & ((size) - 1))

typedef struct {
  int source, size, piece, offset, add, count_piece, count_offset, count_size;
} Step;

typedef struct {
  u64 entered, returned, threw, unfollowed, total_ns, longest_ns, buckets[BUCKETS];
  u64 callers_start, callers_end, failed_ns, least_slow_ns, slowest_ns[SLOWEST];
  u32 role, family, at_entry, count, row, unused;
  Step steps[MAX_STEPS];
} Function;

/* Its pieces follow, each a length and then bytes up to a multiple of 8. */
typedef struct {
  u64 id, parent, parent_slot, slot, caller, started_ns, ended_ns, counted_ns, number;
  u32 function, pid, thread, outcome, size, below;
} Record;

/* What formats/recorder_calls.py has saved, and where the return address is. */
typedef struct {
  u64 *general, *vectors, *slot;
} Registers;

/*
 * The open calls of one thread. It is given back when there are none. `counted_ns` sums the time
 * of each row, and a record has its value at the start: the difference is that of inner calls.
 */
typedef struct {
  u64 owner, busy, top, used, thrown_ns, is_unwinding, thrown_size;
  u64 place, farthest, last_id, pid, pid_of, pid_ns, counted_ns[FUNCTIONS];
  char thrown[THROWN_BYTES], records[STACK_BYTES];
} Stack;

typedef struct {
  u64 head, written;
  struct { u64 number, position; } index[RING_RECORDS];
  char records[RING_BYTES + LARGEST_RECORD];
} Ring;

typedef struct {
  u64 is_active, is_flooded, frida_start, frida_end;
  Ring all, notable;
  Function functions[FUNCTIONS];
  Stack stacks[STACKS];
} Shared;

extern struct {
  Shared *shared;
  u64 thunks;
  volatile u64 *table;
  struct { volatile u64 is_enabled, busy, on_entry, on_return; } *control;
  u64 tid_offset;
} state;
extern int clock_gettime(int clock, long *time);

static u64 add(volatile u64 *place, u64 amount) {
  __asm__ __volatile__("lock; xaddq %0, %1" : "+r"(amount), "+m"(*place) : : "memory");
  return amount;
}

/* Returns what was there. */
static u64 swap_if(volatile u64 *place, u64 expected, u64 wanted) {
  u64 found;
  __asm__ __volatile__("lock; cmpxchgq %2, %1"
                       : "=a"(found), "+m"(*place) : "r"(wanted), "0"(expected) : "memory");
  return found;
}

/* The ring is larger than the cache, and each `lock` waits for the writes before it. */
static void prefetch(void *place) {
  __asm__ __volatile__(".byte 0x0f, 0x18, 0x0f" : : "D"(place)); /* prefetcht0 (%rdi) */
}

static void copy(void *into, void *from, u64 size) {
  __asm__ __volatile__("rep; movsb" : "+D"(into), "+S"(from), "+c"(size) : : "memory");
}

/* The C library's would change errno, and may be traced itself. */
static long kernel(long number, long a, long b, long c, long d, long e) {
  long result;
  __asm__ __volatile__("movq %5, %%r10; movq %6, %%r8; xorq %%r9, %%r9; syscall"
                       : "=a"(result) : "0"(number), "D"(a), "S"(b), "d"(c), "m"(d), "m"(e)
                       : "rcx", "memory");
  return result;
}

/* The four bytes at this offset in the C library's block for the thread. */
static u64 of_thread(u64 offset) {
  u32 found;
  __asm__ __volatile__(".byte 0x64; movl (%1), %0" : "=a"(found) : "D"(offset));
  return found;
}

/*
 * Asking the kernel takes as long as all the rest, so in a flood the C library's copy serves.
 * That is the parent's in the child of `vfork` or a bare `clone`, which `pid_of` finds out.
 */
static u64 thread_id(void) {
  u64 offset = state.tid_offset;
  return offset && state.shared->is_flooded ? of_thread(offset) : kernel(GETTID, 0, 0, 0, 0, 0);
}

static u64 now(void) {
  long time[2];
  clock_gettime(1, time);
  return time[0] * 1000000000UL + time[1];
}

/* An argument can point anywhere, so the kernel does the reading. Returns how much there was. */
static long fetch(long thread, char *into, u64 address, long size, int until_nul) {
  long done = 0, here[2], there[2];
  while (done < size) {
    long part = PAGE - WRAP(address + done, PAGE), end;
    if (part > size - done) part = size - done;
    here[0] = (long)into + done;
    there[0] = address + done;
    here[1] = there[1] = part;
    if (kernel(PROCESS_VM_READV, thread, (long)here, 1, (long)there, 1) != part) break;
    for (end = done + part; until_nul && done < end;)
      if (!into[done++]) return done;
    done = end;
  }
  return done || !size ? done : UNREADABLE;
}

static long padded(long length) { return 8 + (length < 0 ? 0 : (length + 7) & ~7); }

static long number_in(long *piece, int offset, int size) {
  long number = 0;
  if (piece[0] >= offset + size) copy(&number, (char *)(piece + 1) + offset, size);
  return size < 8 ? number << (64 - 8 * size) >> (64 - 8 * size) : number;
}

static u64 value_of(Registers *registers, int number) {
  if (number >= XMM0) return registers->vectors[2 * (number - XMM0)];
  return number == RSP ? (u64)registers->slot : registers->general[number];
}

/* Takes the steps from `first` up to `end`. Returns the size of all pieces. */
static long take(Stack *stack, Function *function, int first, int end, char *start,
                 Registers *registers) {
  long *pieces[MAX_STEPS], used = 0;
  for (int i = 0; i < end; used += padded(pieces[i++][0])) {
    Step *step = function->steps + i;
    long *piece = pieces[i] = (long *)(start + used), size = step->size, count;
    if (i < first) continue;
    if (step->source == REGISTER) {
      piece[0] = 8;
      piece[1] = value_of(registers, step->piece);
      continue;
    }
    if (step->source == COUNTED) {
      count = number_in(pieces[step->count_piece], step->count_offset, step->count_size);
      size = count < 0 ? 0 : count < size ? count : size;
    }
    u64 address = number_in(pieces[step->piece], step->offset, 8);
    piece[0] = UNREADABLE;
    if (address)
      piece[0] = fetch(stack->owner, (char *)(piece + 1), address + step->add, size,
                       step->source == C_STRING);
  }
  return used;
}

static Stack *stack_of(u64 thread, int may_claim) {
  Stack *stacks = state.shared->stacks;
  /* The search is short unless a stack has ever been claimed further on. */
  u64 end = thread + 1 + stacks[WRAP(thread, STACKS)].farthest;
  for (u64 i = thread; i < end; i++)
    if (stacks[WRAP(i, STACKS)].owner == thread) return stacks + WRAP(i, STACKS);
  for (u64 i = thread; may_claim && i < thread + PLACES_TRIED; i++) {
    Stack *stack = stacks + WRAP(i, STACKS);
    if (i != thread) stacks[WRAP(thread, STACKS)].farthest = PLACES_TRIED - 1;
    if (swap_if(&stack->owner, 0, thread)) continue;
    stack->place = WRAP(i, STACKS);
    return stack;
  }
  return 0;
}

static void give_back(Stack *stack) {
  int is_empty = !stack->used;
  if (is_empty) stack->thrown_ns = stack->is_unwinding = 0;
  stack->busy = 0;
  if (is_empty) stack->owner = 0;
}

static Record *top_of(Stack *stack) {
  return stack->used ? (Record *)(stack->records + stack->top) : 0;
}

static void count(Stack *stack, Function *function, Record *record) {
  u64 spent = record->ended_ns - record->started_ns, longest, shift = 0, bucket;
  u64 inner = stack->counted_ns[function->row] - record->counted_ns;
  u64 uncounted = spent > inner ? spent - inner : 0;
  stack->counted_ns[function->row] += uncounted;
  while (spent >> shift > 15) shift++;
  bucket = 8 * shift + (spent >> shift);
  add(record->outcome == THREW ? &function->threw : &function->returned, 1);
  add(&function->total_ns, uncounted);
  add(function->buckets + (bucket < BUCKETS ? bucket : BUCKETS - 1), 1);
  while ((longest = function->longest_ns) < spent) swap_if(&function->longest_ns, longest, spent);
}

/* Threads can race here, which only lets a few more calls pass for slow. */
static int is_notable(Function *function, Record *record) {
  u64 spent = record->outcome == ABANDONED ? 0 : record->ended_ns - record->started_ns, *least;
  int is_slow = spent > function->least_slow_ns;
  for (int turn = 0; is_slow && turn < 2; turn++) {
    least = function->slowest_ns;
    for (int i = 1; i < SLOWEST; i++)
      if (function->slowest_ns[i] < *least) least = function->slowest_ns + i;
    if (turn) function->least_slow_ns = *least;
    else if (spent > *least) *least = spent;
  }
  if (record->outcome == RETURNED) return is_slow;
  int is_first = record->outcome == THREW && function->threw <= FIRST_FAILURES;
  if (!is_first && record->started_ns < function->failed_ns + FAILURE_EVERY_NS) return is_slow;
  function->failed_ns = record->started_ns;
  return 1;
}

static void publish(Ring *ring, u64 number, Record *record) {
  u64 size = sizeof(Record) + record->size, position = add(&ring->written, size);
  copy(ring->records + WRAP(position, RING_BYTES), record, size);
  prefetch(ring->records + WRAP(position + AHEAD, RING_BYTES));
  prefetch(ring->records + WRAP(position + AHEAD + 64, RING_BYTES));
  prefetch(ring->index + WRAP(number + 8, RING_RECORDS));
  ring->index[WRAP(number, RING_RECORDS)].position = position;
  ring->index[WRAP(number, RING_RECORDS)].number = number + 1;
}

/* Ends the innermost open call, whose record has room behind it. */
static void finish(Stack *stack, Record *record, int outcome, u64 ended_ns, Registers *registers) {
  Shared *shared = state.shared;
  Function *function = shared->functions + record->function;
  char *pieces = (char *)(record + 1);
  record->outcome = outcome;
  record->ended_ns = ended_ns;
  if (outcome == RETURNED)
    record->size = take(stack, function, function->at_entry, function->count, pieces, registers);
  if (outcome == THREW && stack->thrown_ns >= record->started_ns) {
    copy(pieces + record->size, stack->thrown, stack->thrown_size);
    record->size += stack->thrown_size;
  }
  if (outcome != ABANDONED) count(stack, function, record);
  record->number = add(&shared->all.head, 1);
  if (is_notable(function, record)) publish(&shared->notable, add(&shared->notable.head, 1), record);
  publish(&shared->all, record->number, record);
  stack->used = stack->top;
  stack->top = record->below;
}

/* The calls below `slot` were left by an exception or by longjmp. */
static void abandon_below(Stack *stack, u64 slot) {
  for (Record *top; (top = top_of(stack)) && top->slot < slot;)
    finish(stack, top, stack->thrown_ns >= top->started_ns ? THREW : ABANDONED,
           stack->thrown_ns, 0);
}

static u64 thunk_for(u64 caller) {
  u64 first = (caller * 0x9E3779B97F4A7C15UL) >> 50, found;
  for (u64 i = first; i < first + 64; i++) {
    found = state.table[WRAP(i, THUNKS)];
    if (!found) found = swap_if(state.table + WRAP(i, THUNKS), 0, caller);
    if (!found || found == caller) return state.thunks + WRAP(i, THUNKS) * THUNK_SIZE + 1;
  }
  return 0;
}

/* It is kept for a moment, within which the kernel gives the thread's id to no other. */
static u64 pid_of(Stack *stack, u64 now_ns) {
  if (stack->pid_of != stack->owner || now_ns - stack->pid_ns > PID_KEPT_NS) {
    stack->pid = kernel(GETPID, 0, 0, 0, 0, 0);
    stack->pid_of = stack->owner;
    stack->pid_ns = now_ns;
    if (kernel(GETTID, 0, 0, 0, 0, 0) != stack->owner) state.tid_offset = 0;
  }
  return stack->pid;
}

static void begin(Stack *stack, u64 number, Function *function, Registers *registers) {
  u64 *slot = registers->slot, caller = *slot, thunk = 0;
  /* After a tail call, the way back leads through a thunk already. */
  if (caller - state.thunks < THUNKS * THUNK_SIZE) {
    thunk = caller;
    caller = state.table[(thunk - state.thunks) / THUNK_SIZE];
  }
  if (caller < function->callers_start || caller >= function->callers_end) return;
  if (caller >= state.shared->frida_start && caller < state.shared->frida_end) return;
  if (stack) abandon_below(stack, (u64)slot + !thunk);
  Record *parent = stack ? top_of(stack) : 0;
  if (parent && function->family &&
      function->family == state.shared->functions[parent->function].family)
    return;
  add(&function->entered, 1);
  if (!thunk) thunk = thunk_for(caller);
  if (!stack || !thunk || stack->used + LARGEST_RECORD > STACK_BYTES) {
    add(&function->unfollowed, 1);
    return;
  }
  Record *record = (Record *)(stack->records + stack->used);
  record->id = ++stack->last_id * STACKS + stack->place;
  record->parent = parent ? parent->id : 0;
  record->parent_slot = parent ? parent->slot : 0;
  record->slot = (u64)slot;
  record->caller = caller;
  record->function = number;
  record->thread = stack->owner;
  record->outcome = ABANDONED;
  record->below = stack->top;
  record->counted_ns = stack->counted_ns[function->row];
  record->size = take(stack, function, 0, function->at_entry, (char *)(record + 1), registers);
  record->started_ns = now();
  record->pid = pid_of(stack, record->started_ns);
  stack->top = stack->used;
  stack->used += sizeof(Record) + record->size;
  *slot = thunk;
}

/* Above the saved registers are the way back to the trampoline, and the function's number. */
static void on_entry(u64 *saved, u64 *vectors) {
  u64 number = saved[FRAME_WORDS + 1];
  Function *function = state.shared->functions + number;
  Registers registers;
  if (!state.shared->is_active) return;
  Stack *stack = stack_of(thread_id(), function->role == TRACED);
  /* It is busy for what this code calls, for a handler that interrupts it, and for Frida. */
  if (stack ? swap_if(&stack->busy, 0, 1) : function->role != TRACED) return;
  registers.general = saved;
  registers.vectors = vectors;
  registers.slot = saved + FRAME_WORDS + 2;
  if (function->role == TRACED) {
    begin(stack, number, function, &registers);
  } else if (function->role == THROWS) {
    abandon_below(stack, (u64)registers.slot);
    stack->thrown_size = take(stack, function, 0, function->count, stack->thrown, &registers);
    stack->thrown_ns = now();
    stack->is_unwinding = 1;
  } else {
    for (Record *top; (top = top_of(stack)) && top->slot <= (u64)registers.slot;)
      finish(stack, top, THREW, now(), 0);
    stack->is_unwinding = 0;
  }
  if (stack) give_back(stack);
}

static void on_return(u64 *saved, u64 *vectors) {
  u64 slot = (u64)(saved + FRAME_WORDS), ended_ns;
  Registers registers;
  Stack *stack = state.shared->is_active ? stack_of(thread_id(), 0) : 0;
  if (!stack || swap_if(&stack->busy, 0, 1)) return;
  ended_ns = now();
  registers.general = saved;
  registers.vectors = vectors;
  registers.slot = (u64 *)slot;
  abandon_below(stack, slot);
  for (Record *top; (top = top_of(stack)) && top->slot == slot;)
    finish(stack, top, RETURNED, ended_ns, &registers);
  give_back(stack);
}

u64 shared_size(void) { return sizeof(Shared); }

void enable(void) {
  u64 tid = kernel(GETTID, 0, 0, 0, 0, 0);
  for (u64 offset = 4; offset < THREAD_BLOCK && !state.tid_offset; offset += 4)
    if (of_thread(offset) == tid) state.tid_offset = offset;
  state.control->on_entry = (u64)on_entry;
  state.control->on_return = (u64)on_return;
  state.control->is_enabled = 1;
}

/* Frida calls this before it frees the code above. */
void finalize(void) {
  long pause[2];
  if (!state.control) return;
  pause[0] = 0;
  pause[1] = 1000000;
  swap_if(&state.control->is_enabled, 1, 0);
  while (state.control->busy) kernel(NANOSLEEP, (long)pause, 0, 0, 0, 0);
  kernel(MUNMAP, (long)state.shared, sizeof(Shared), 0, 0, 0);
}
