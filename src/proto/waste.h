/* Counts what a client has lately made us do for nothing, so that a flood ends its connection.
 * A zeroed count is ready for use. Loop only. */
#pragma once

#include "io/loop.h"

#define WASTE_MAX 1000
#define WASTE_PERIOD (10 * SECOND)

struct waste {
    int count; /* negative when useful work has earned some leeway */
    microseconds since;
};

static inline void waste_add(struct waste *waste, int amount)
{
    if (loop.now - waste->since > WASTE_PERIOD)
        *waste = (struct waste){.since = loop.now};
    waste->count += amount;
}

static inline void waste_forgive(struct waste *waste, int amount)
{
    waste->count = MAX(waste->count - amount, -WASTE_MAX);
}

static inline bool waste_is_excessive(const struct waste *waste)
{
    return waste->count > WASTE_MAX;
}
