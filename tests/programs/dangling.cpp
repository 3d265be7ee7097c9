// Pointers into each of the allocator's free lists, and into live memory beside them.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <pthread.h>
#include <semaphore.h>
#include <string_view>
#include <unistd.h>

struct Ticket {
    long id, seat, row;
    unsigned is_paid : 1;
};
struct Booking {
    Ticket *ticket;
    const char *name;
};

Ticket *cached, *deleted, *fast, *small, *unsorted, *large, *merged, *in_top, *of_a_thread;
Ticket *in_another_arena, *overwritten;
long *interior, *far_inside;
char *text;
std::string_view view;
Booking stale;

Ticket *live, *reused, *beside_merged, *live_in_another_arena, *mapped, *linked, global{7};
Ticket *to_global = &global;
long *live_interior, *live_far_inside, *end_of_live;
Booking booking;

sem_t thread_is_done;
void *guards[64];
int guard_count;

Ticket *make(size_t size) {
    Ticket *made = (Ticket *)malloc(size);
    *made = {1, 2, 3, 1};
    // A live neighbour keeps it from merging with the next.
    guards[guard_count++] = malloc(size);
    return made;
}

// The thread's cache takes seven chunks of each size before any goes to the arena.
void free_past_the_cache(void *pointer, size_t size) {
    void *fillers[7];
    for (auto &each : fillers) each = malloc(size);
    for (auto each : fillers) free(each);
    free(pointer);
}

void *work(void *) {
    of_a_thread = make(48), in_another_arena = make(2000), live_in_another_arena = make(48);
    free(of_a_thread), free(in_another_arena);
    sem_post(&thread_is_done);
    pause();
    return nullptr;
}

void check(Ticket *gone, Ticket &also_gone, Ticket *on_stack, Booking *nested) {
    if (getchar() == EOF) abort();
}

int main() {
    pthread_t thread;
    sem_init(&thread_is_done, 0, 0);
    pthread_create(&thread, nullptr, work, nullptr);
    sem_wait(&thread_is_done);
    setvbuf(stdin, nullptr, _IONBF, 0), setvbuf(stdout, nullptr, _IONBF, 0);

    cached = make(32), live = make(32), deleted = new Ticket{}, fast = make(64), small = make(200);
    unsorted = make(1500), large = make(20000), overwritten = make(300), linked = make(300);
    text = strdup("a name of some length"), view = text + 2;
    live_far_inside = (long *)make(20000) + 2000, live_interior = &live->row;
    mapped = make(1 << 20);
    void *before = malloc(1200);
    merged = (Ticket *)malloc(1200);
    void *after = malloc(1200);
    beside_merged = make(1200);
    end_of_live = (long *)malloc(104) + 13;
    void *after_the_end = malloc(104);

    free(reused = (Ticket *)malloc(88)), reused = (Ticket *)malloc(88);
    free_past_the_cache(small, 200);
    void *fillers[7];
    for (auto &each : fillers) each = malloc(64);
    free(large);
    // A request that no bin can serve sorts the unsorted chunks.
    in_top = (Ticket *)malloc(60000);
    for (auto each : fillers) free(each);
    free(in_top), free(before), free(after), free(merged), free(unsorted), free(fast);
    free(cached), delete deleted, free(text), free(after_the_end), free(overwritten);
#ifndef __SANITIZE_ADDRESS__
    overwritten->id = (long)linked, overwritten->seat = 0;
#endif
    interior = &cached->row, far_inside = (long *)large + 2000;

    stale = {cached, text}, booking = {live, "a literal"};
    Ticket local{9};
    puts("ready");
    check(cached, *deleted, &local, &stale);
}
