/* Timers that cost O(1) to start and stop. Loop only.
 *
 * All timers in a queue have the same duration, so the one started last is due last, and a plain
 * list stays sorted. A server has only a dozen or so different durations. */
#pragma once

#include "base/list.h"

struct timer {
    struct list link;
    microseconds deadline;
};

struct timer_queue {
    microseconds duration;
    void (*expired)(struct timer *timer);
    struct list timers; /* this and the next are set on first use */
    struct timer_queue *next;
};

/* Also restarts a running timer, from whichever queue. */
void timer_start(struct timer *timer, struct timer_queue *queue);

static inline void timer_stop(struct timer *timer)
{
    list_remove(&timer->link);
}

static inline bool timer_is_running(const struct timer *timer)
{
    return list_is_linked(&timer->link);
}

microseconds timer_elapsed(const struct timer *timer, const struct timer_queue *queue);

/* The timer that has run for longest, and the one that was started last. NULL if none is running. */
struct timer *timer_oldest(const struct timer_queue *queue);
struct timer *timer_newest(const struct timer_queue *queue);

/* For what is done at most once in a while, such as a complaint. `quiet_until` begins as 0. */
bool timer_is_due_again(microseconds *quiet_until, microseconds interval);

/* No timer is due before this. */
microseconds timers_next_deadline(void);
void timers_run(microseconds now);
