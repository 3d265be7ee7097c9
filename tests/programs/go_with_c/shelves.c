#include <assert.h>
#include <stdlib.h>

struct shelf { int width, load; };

static int load_of(struct shelf *shelf, int extra) {
    return shelf->load + extra; // FAULT
}

int stack_up(int how, int boxes) {
    int room = 10 - boxes;
    if (how == 1)
        return load_of(NULL, boxes);
    if (how == 2)
        abort(); // ABORT
    assert(room > 0); // ASSERT
    return room;
}
