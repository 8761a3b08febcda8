#include "upstream/balancer.h"

#include <assert.h>
#include <stdlib.h>

#include "core/tally.h"
#include "io/loop.h"

#define SET_ASIDE_FOR (10 * SECOND)
#define PAUSE_SHARE 4 /* a pause is at most a part in so many of the time that an answer takes */
#define PAUSE_MAX (MILLISECOND / 5)

struct standing {
    size_t in_flight;
    uint64_t last_chosen;
    microseconds set_aside_until;
    struct tally *tally;
};

static struct standing *standings;

bool balancer_init(const struct config *config)
{
    standings = calloc(config->upstreams.count + 1, sizeof *standings);
    for (size_t i = 0; standings && i < config->upstreams.count; i++)
        standings[i].tally = tally_for(TALLY_UPSTREAM, config->upstreams.items[i]->authority);
    return standings != NULL;
}

static bool is_better(const struct standing *a, const struct standing *b)
{
    bool a_healthy = a->set_aside_until <= loop.now, b_healthy = b->set_aside_until <= loop.now;
    if (a_healthy != b_healthy)
        return a_healthy;
    return a->in_flight != b->in_flight ? a->in_flight < b->in_flight : a->last_chosen < b->last_chosen;
}

const struct proxy_target *balancer_choose(const proxy_targets *targets, uint64_t tried)
{
    const struct proxy_target *best = NULL;
    vector_each (target, targets) {
        bool is_left = !(tried >> (target - targets->items) & 1);
        if (is_left &&
            (!best || is_better(&standings[target->upstream->number], &standings[best->upstream->number])))
            best = target;
    }
    return best;
}

void balancer_begin(const struct upstream *upstream)
{
    static uint64_t requests;
    standings[upstream->number].in_flight++;
    standings[upstream->number].last_chosen = ++requests;
    standings[upstream->number].tally->values[UPSTREAM_REQUESTS]++;
}

/* Waking the loop costs it, and the application that does so, more than passing on a small answer. So while
 * answers come thick and fast, it takes them a few at a time, as a network card does with packets. */
static void gather_quick_answers(size_t in_flight, microseconds took)
{
    microseconds pause = MIN(took / PAUSE_SHARE, PAUSE_MAX);
    bool gathers_several = (microseconds)in_flight * pause >= 2 * took;
    if (gathers_several)
        loop_pause_before_sleep(pause);
}

void balancer_note_answer(const struct upstream *upstream, microseconds took)
{
    struct tally *tally = standings[upstream->number].tally;
    gather_quick_answers(standings[upstream->number].in_flight, took);
    tally->values[UPSTREAM_ANSWERS]++;
    tally->values[UPSTREAM_MICROSECONDS] += (uint64_t)took;
    if (tally->values[UPSTREAM_IS_DOWN])
        tally->values[UPSTREAM_IS_DOWN] = false;
}

void balancer_end(const struct upstream *upstream, bool failed)
{
    struct standing *standing = &standings[upstream->number];
    assert(standing->in_flight > 0);
    standing->in_flight--;
    if (!failed)
        return;
    standing->set_aside_until = loop.now + SET_ASIDE_FOR;
    standing->tally->values[UPSTREAM_FAILURES]++;
    standing->tally->values[UPSTREAM_IS_DOWN] = true;
}
