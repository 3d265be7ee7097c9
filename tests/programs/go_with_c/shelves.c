#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

struct shelf { int width, load; };

static int load_of(struct shelf *shelf, int extra) {
    return shelf->load + extra; // FAULT
}

static void *count(void *boxes) {
    int counted = *(int *)boxes;
    raise(SIGWINCH);
    assert(counted < 0); // THREAD
    return NULL;
}

int stack_up(int how, int boxes) {
    int room = 10 - boxes;
    if (how == 1)
        return load_of(NULL, boxes);
    pthread_t counter;
    if (how == 3 && !pthread_create(&counter, NULL, count, &boxes))
        pthread_join(counter, NULL);
    if (how == 2)
        abort(); // ABORT
    assert(room > 0); // ASSERT
    return room;
}
