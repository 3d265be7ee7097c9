/* Runs in the traced process, for each call and return. It takes no lock and raises nothing. */
#include <glib.h>
#include <string.h>

#if GLIB_SIZEOF_VOID_P == 4
#define SYSTEM __attribute__((stdcall))
#else
#define SYSTEM
#endif

enum { MAX_PIECES = 24, CHUNK = 256, WM_COMMAND = 0x111, COMMITTED = 0x1000 };

typedef struct { gsize words[7], is_followed; guint8 vectors[96]; gsize frame, caller; } Saved;
/* It reads at `offset` from an earlier piece, or from a saved word or the stack if `from` < 0. */
typedef struct { gint from, offset, is_a_pointer, size, unit; } Step;
typedef struct { gint number, only_clicks, at_entry, at_return; Step steps[]; } Plan;
typedef struct { guint size, is_whole, number, thread; guint64 time, slot, caller; } Record;
typedef struct { guint64 address; guint size, unused; } Piece;
typedef struct { gsize start, base, first_protection, size; guint state, protection, rest[2]; } Region;
typedef struct { volatile gint written, read; guint size, unused; gint lost[1024]; guint8 data[]; } Ring;

extern Ring ring;
extern gsize SYSTEM VirtualQuery(gsize address, Region *region, gsize size);
extern int SYSTEM QueryPerformanceCounter(guint64 *time);
extern guint SYSTEM GetCurrentThreadId(void);
extern guint SYSTEM GetLastError(void);
extern void SYSTEM SetLastError(guint error);

static gsize readable(gsize address) {
    Region region;
    if (address < 0x10000 || !VirtualQuery(address, &region, sizeof region)) return 0;
    if (region.state != COMMITTED || !(region.protection & 0xEE) || region.protection & 0x100) return 0;
    return region.start + region.size - address;
}

/* A string is kept to the end of the chunk with its NUL, which is how it will be read. */
static guint extent(gsize address, const Step *step) {
    gsize room = readable(address), length = 0;
    const guint8 *text = (const guint8 *) address;
    if (!step->unit) return MIN(room, (gsize) step->size);
    while (length + step->unit <= room && length < (gsize) step->size && (text[length] || text[length + step->unit - 1]))
        length += step->unit;
    return MIN(room, (address + length) / CHUNK * CHUNK + CHUNK - address);
}

static int write_record(Saved *saved, guint number, const Step *steps, int count, guint most_used) {
    Piece pieces[MAX_PIECES];
    guint size = sizeof(Record) + sizeof(Saved), error = GetLastError();
    guint64 time;
    Record *record;
    guint8 *at;
    int n;
    if ((guint) (ring.written - ring.read) > most_used) return 0;
    if (number & 1) QueryPerformanceCounter(&time);
    for (n = 0; n < count; n++) {
        const Step *step = steps + n;
        gsize address = (step->from < 0 ? (gsize) saved : (gsize) pieces[step->from].address) + step->offset;
        int is_there = step->from < 0 || step->offset + sizeof(gsize) <= pieces[step->from].size;
        pieces[n].address = !is_there ? 0 : step->is_a_pointer ? *(gsize *) address : address;
        pieces[n].size = step->is_a_pointer ? extent(pieces[n].address, step) : step->size;
        size += sizeof(Piece) + pieces[n].size;
    }
    size = (size + 7) & ~7;
    record = (Record *) (ring.data + (guint) g_atomic_int_add(&ring.written, size) % ring.size);
    record->size = size;
    at = (guint8 *) (record + 1);
    memcpy(at, saved, sizeof(Saved));
    at += sizeof(Saved);
    for (n = 0; n < count; at += sizeof(Piece) + pieces[n++].size) {
        memcpy(at, pieces + n, sizeof(Piece));
        memcpy(at + sizeof(Piece), (void *) (gsize) pieces[n].address, pieces[n].size);
    }
    if (!(number & 1)) QueryPerformanceCounter(&time);
    record->number = number, record->thread = GetCurrentThreadId(), record->time = time;
    record->slot = (gsize) &saved->caller, record->caller = saved->caller;
    record->is_whole = 1;
    SetLastError(error);
    return 1;
}

static int is_a_click(Saved *saved) {
    gsize *arguments = sizeof(gsize) == 8 ? saved->words + 1 : &saved->caller + 1;
    return (guint) arguments[1] == WM_COMMAND && !(arguments[2] >> 16 & 0xFFFF) && arguments[3];
}

/* Half of the ring is kept for the returns of the calls that are in it. */
void on_enter(Saved *saved, const Plan *plan) {
    saved->is_followed = 0;
    if (plan->only_clicks && !is_a_click(saved)) return;
    saved->is_followed = write_record(saved, 2 * plan->number, plan->steps, plan->at_entry, ring.size / 2);
    if (!saved->is_followed) g_atomic_int_add(ring.lost + plan->number, 1);
}

void on_leave(Saved *saved, const Plan *plan) {
    if (saved->is_followed)
        write_record(saved, 2 * plan->number + 1, plan->steps + plan->at_entry, plan->at_return, ring.size / 8 * 7);
}
