#include "store/segment.h"

#include <assert.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/loop.h"
#include "io/timer.h"
#include "store/huge_pages.h"

#define SEGMENT_SIZE_MIN (64 * KIB)
#define GATHERING_TIME (50 * MILLISECOND) /* for which sockets are kept off pages that are being moved */
#define SWEEP_INTERVAL (500 * MILLISECOND)
/* A segment that no worker has held for so long has only what was deleted or is never asked for. */
#define ABANDONED_AFTER (600 * SECOND)

/* A segment's state is one word, so that each change is one instruction: FREE, or its serial number doubled,
 * plus RETIRED once it is that. */
#define FREE 0
#define RETIRED 1

struct shared_segment {
    _Atomic uint64_t state;
    _Atomic size_t capacity, used;
    _Atomic microseconds held_at, gathered_at;
};

struct header {
    uint64_t seed;
    _Atomic uint64_t last_serial, retirements;
    _Atomic bool is_full;
    struct shared_segment segments[SEGMENTS_MAX];
};
static struct header *header;

static_assert(sizeof *header <= INDEX_OFFSET, "the header ends before the index");

static int fd = -1;

/* The rest is this worker's own. */
static struct segment segments[SEGMENTS_MAX];
static struct segment *appending;
static size_t limit, usual_capacity;
static bool keeps_the_bound; /* false in a draining worker, whose limit may be out of date */
static uint64_t retirements_seen;
static void (*item_must_go)(struct store_item *item);

bool store_create(void)
{
    fd = memfd_create("stoker-store", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, sizeof *header) != 0)
        return false;
    void *memory = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return false;
    header = memory;
    arc4random_buf(&header->seed, sizeof header->seed);
    return true;
}

int store_descriptor(void)
{
    return fd;
}

uint64_t segments_seed(void)
{
    return header->seed;
}

bool segments_lock_byte(off_t byte, short type)
{
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1}) == 0;
}

size_t segment_number(const struct segment *segment)
{
    return (size_t)(segment - segments);
}

off_t segment_offset(const struct segment *segment)
{
    return (off_t)(segment_number(segment) + 1) * (off_t)SEGMENT_SIZE_MAX;
}

static struct shared_segment *shared_part(const struct segment *segment)
{
    return &header->segments[segment_number(segment)];
}

static bool lock(const struct segment *segment, short type)
{
    return segments_lock_byte((off_t)segment_number(segment), type);
}

static bool is_live(uint64_t state)
{
    return state != FREE && !(state & RETIRED);
}

/* A reservation that did not fit is never taken back, so the count may be past the end. */
static size_t used_of(const struct shared_segment *shared)
{
    size_t used = shared->used, capacity = shared->capacity;
    return MIN(used, capacity);
}

size_t segment_used(const struct segment *segment)
{
    return used_of(shared_part(segment));
}

size_t store_size(void)
{
    size_t size = 0;
    for (size_t i = 0; header && i < SEGMENTS_MAX; i++)
        size += header->segments[i].state == FREE ? 0 : used_of(&header->segments[i]);
    return size;
}

bool store_is_full(void)
{
    return header->is_full;
}

/* Frees a retired segment, unless a worker still holds it. One that is killed here leaves it retired. */
static void try_to_free(const struct segment *segment)
{
    struct shared_segment *shared = shared_part(segment);
    if (segment->memory || !lock(segment, F_WRLCK))
        return;
    /* Pages that a socket still refers to are only taken out of the file, so they keep their bytes. */
    if (shared->state & RETIRED && fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                             segment_offset(segment), SEGMENT_SIZE_MAX) == 0)
        shared->state = FREE;
    lock(segment, F_UNLCK);
}

static bool is_in_use(const struct segment *segment)
{
    return !list_is_empty(&segment->items) || segment->is_being_gathered;
}

static void let_go(struct segment *segment)
{
    assert(!is_in_use(segment));
    if (segment == appending)
        appending = NULL;
    munmap((void *)segment->memory, segment->capacity);
    segment->memory = NULL;
    lock(segment, F_UNLCK);
    if (shared_part(segment)->state & RETIRED)
        try_to_free(segment);
}

struct segment *segment_hold(size_t number)
{
    struct segment *segment = &segments[number];
    struct shared_segment *shared = shared_part(segment);
    if (!is_live(shared->state))
        return NULL;
    if (segment->memory)
        return segment;
    if (!lock(segment, F_RDLCK))
        return NULL;
    /* Only now can it no longer be freed and begun anew. */
    uint64_t state = shared->state;
    void *memory = is_live(state)
                       ? mmap(NULL, shared->capacity, PROT_READ, MAP_SHARED, fd, segment_offset(segment))
                       : MAP_FAILED;
    if (memory == MAP_FAILED) {
        lock(segment, F_UNLCK);
        return NULL;
    }
    *segment = (struct segment){.memory = memory, .capacity = shared->capacity, .serial = state / 2};
    list_init(&segment->items);
    shared->held_at = loop.now;
    return segment;
}

/* A live segment is held until the next sweep, since it is likely to be wanted again. */
void segment_note_release(struct segment *segment)
{
    if (segment->is_retired && !is_in_use(segment))
        let_go(segment);
}

static void gather(struct job *job)
{
    const struct segment *segment = CONTAINER_OF(job, struct segment, gathering);
    huge_pages_gather(fd, segment_offset(segment), segment->capacity);
}

static void on_gathered(struct job *job)
{
    struct segment *segment = CONTAINER_OF(job, struct segment, gathering);
    segment->is_being_gathered = false;
    segment_note_release(segment);
}

void segment_prepare_for_sending(struct segment *segment)
{
    static struct lane lane = {.solo = true};
    microseconds never = 0;
    if (segment->capacity < HUGE_PAGE_SIZE ||
        !atomic_compare_exchange_strong(&shared_part(segment)->gathered_at, &never, loop.now))
        return;
    segment->is_being_gathered = true;
    segment->gathering = (struct job){.work = gather, .done = on_gathered};
    pool_submit_always(&lane, &segment->gathering);
}

bool store_may_send_pages(const struct store_item *item)
{
    return item->segment && loop.now - shared_part(item->segment)->gathered_at > GATHERING_TIME;
}

static void retire(struct shared_segment *shared, uint64_t state)
{
    if (is_live(state) && atomic_compare_exchange_strong(&shared->state, &state, state | RETIRED))
        header->retirements++;
}

struct census {
    size_t memory, live_memory, live_count; /* by capacity */
    struct shared_segment *oldest;          /* of the live ones */
    uint64_t oldest_state;
};

/* Counted afresh each time: a running total would be left wrong by a worker that is killed. */
static struct census take_census(void)
{
    struct census census = {.oldest_state = UINT64_MAX};
    for (struct shared_segment *each = header->segments; each < header->segments + SEGMENTS_MAX; each++) {
        uint64_t state = each->state;
        census.memory += state == FREE ? 0 : each->capacity;
        if (!is_live(state))
            continue;
        census.live_memory += each->capacity;
        census.live_count++;
        if (state < census.oldest_state) {
            census.oldest = each;
            census.oldest_state = state;
        }
    }
    return census;
}

/* Workers take a moment to let go of a retired segment. So an eighth of the limit is kept clear, or as much
 * as is `wanted`, for what is added meanwhile. */
static void make_room(size_t wanted)
{
    size_t live_limit = limit - MAX(limit / 8, wanted);
    struct census census = take_census();
    header->is_full = census.live_memory + usual_capacity > live_limit;
    for (; census.live_memory > live_limit || census.live_count > SEGMENTS_MAX * 7 / 8;
         census = take_census())
        retire(census.oldest, census.oldest_state);
    for (size_t i = 0; i < SEGMENTS_MAX; i++)
        if (header->segments[i].state & RETIRED)
            try_to_free(&segments[i]);
}

static bool try_to_begin(const struct segment *segment, size_t capacity)
{
    struct shared_segment *shared = shared_part(segment);
    if (shared->state != FREE || !lock(segment, F_WRLCK))
        return false;
    bool begun = shared->state == FREE;
    if (begun) {
        shared->capacity = capacity;
        shared->used = 0;
        shared->gathered_at = 0;
        shared->held_at = loop.now;
        shared->state = ++header->last_serial * 2;
        /* Another worker may have counted on the same room. */
        if (take_census().memory > limit) {
            shared->state = FREE;
            begun = false;
        }
    }
    lock(segment, F_UNLCK);
    return begun;
}

static struct segment *begin_another(size_t capacity)
{
    if (take_census().memory + capacity > limit)
        make_room(capacity);
    for (size_t i = 0; i < SEGMENTS_MAX; i++) {
        if (header->segments[i].state != FREE)
            continue;
        if (take_census().memory + capacity > limit)
            break;
        if (try_to_begin(&segments[i], capacity)) {
            struct segment *segment = segment_hold(i);
            make_room(0);
            return segment;
        }
    }
    return NULL;
}

static bool has_room(const struct shared_segment *shared, size_t size)
{
    return is_live(shared->state) && shared->used + size <= shared->capacity;
}

/* The youngest, so that an item is not put where it would soon be dropped. */
static struct segment *find_unfilled(size_t size)
{
    size_t youngest = 0;
    uint64_t youngest_state = FREE;
    for (size_t i = 0; i < SEGMENTS_MAX; i++) {
        uint64_t state = header->segments[i].state;
        if (state > youngest_state && header->segments[i].capacity == usual_capacity) {
            youngest = i;
            youngest_state = state;
        }
    }
    return has_room(&header->segments[youngest], size) ? segment_hold(youngest) : NULL;
}

struct segment *segment_reserve(size_t size, size_t *start)
{
    if (size > MIN(limit / 4, SEGMENT_SIZE_MAX))
        return NULL;
    struct segment *segment;
    if (size > usual_capacity / 2) { /* it gets one to itself */
        segment = begin_another(roundup(size, (size_t)getpagesize()));
    } else {
        if (!appending || !has_room(shared_part(appending), size))
            appending = find_unfilled(size);
        segment = appending = appending ? appending : begin_another(usual_capacity);
    }
    if (!segment)
        return NULL;
    *start = atomic_fetch_add(&shared_part(segment)->used, size);
    /* If another worker came first, the segment is now full, and the next try takes another. */
    return *start + size <= segment->capacity ? segment : segment_reserve(size, start);
}

/* Asks the holder of each item to let go of it. */
static void clear_out(struct segment *segment)
{
    /* Items that responses still hold go back on the segment's list, and are not asked again. */
    struct list asked;
    list_take_all(&asked, &segment->items);
    for (struct list *link; (link = list_shift(&asked));) {
        list_append(&segment->items, link);
        item_must_go(CONTAINER_OF(link, struct store_item, link));
    }
    segment->is_retired = true;
    segment_note_release(segment);
}

static void clear_out_retired(void)
{
    retirements_seen = header->retirements;
    for (struct segment *segment = segments; segment < segments + SEGMENTS_MAX; segment++)
        if (segment->memory && !segment->is_retired && shared_part(segment)->state & RETIRED)
            clear_out(segment);
}

void store_catch_up(void)
{
    if (header->retirements != retirements_seen)
        clear_out_retired();
}

static void on_sweep(struct timer *timer);
static struct timer_queue sweeps = {.duration = SWEEP_INTERVAL, .expired = on_sweep};

/* Also finishes whatever a worker that was killed has left undone. */
static void on_sweep(struct timer *timer)
{
    timer_start(timer, &sweeps);
    for (struct segment *segment = segments; segment < segments + SEGMENTS_MAX; segment++) {
        struct shared_segment *shared = shared_part(segment);
        uint64_t state = shared->state;
        if (segment->memory && !is_in_use(segment))
            let_go(segment);
        else if (segment->memory)
            shared->held_at = loop.now;
        else if (is_live(state) && loop.now - shared->held_at > ABANDONED_AFTER)
            retire(shared, state);
    }
    if (keeps_the_bound)
        make_room(0);
    clear_out_retired();
}

/* A small store is cut into about 32. A large one has segments of two huge pages, while it can. */
static size_t usual_capacity_for(size_t size)
{
    if (size / 32 < HUGE_PAGE_SIZE)
        return roundup(size / 32, SEGMENT_SIZE_MIN);
    return MIN(roundup(size / (SEGMENTS_MAX / 2), 2 * HUGE_PAGE_SIZE), SEGMENT_SIZE_MAX);
}

bool segments_join(size_t new_limit, void (*must_go)(struct store_item *item))
{
    static struct timer sweep_timer;
    if (!header && !store_create())
        return false;
    limit = new_limit;
    usual_capacity = usual_capacity_for(limit);
    assert(limit >= STORE_LIMIT_MIN);
    item_must_go = must_go;
    keeps_the_bound = true;
    make_room(0);
    timer_start(&sweep_timer, &sweeps);
    return true;
}

void store_retire(void)
{
    keeps_the_bound = false;
}
