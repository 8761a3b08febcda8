/* The event loop: one per process, and all of it on the main thread.
 *
 * A turn waits for descriptors, calls their watchers, runs the timers that are due, and then the
 * tasks that those deferred. */
#pragma once

#include <sys/epoll.h>

#include "base/list.h"

struct watcher {
    void (*ready)(struct watcher *watcher, uint32_t events);
    int fd;
};

struct task {
    struct list link;
    void (*run)(struct task *task);
};

/* Read it, do not write it. */
extern struct loop_state {
    microseconds now; /* when this turn began */
    int event_count;  /* how many descriptors were ready for it */
} loop;

microseconds clock_now(void);

bool loop_init(void);

/* Runs until loop_stop(). Counts its turns in *turns, where another process may see it move. */
void loop_run(_Atomic uint64_t *turns);
void loop_stop(void);

/* When the loop next has nothing to do, it lets events gather for so long before any can wake it. */
void loop_pause_before_sleep(microseconds duration);

bool loop_watch(struct watcher *watcher, uint32_t events);
bool loop_rewatch(struct watcher *watcher, uint32_t events); /* in place of those asked for before */
void loop_unwatch(struct watcher *watcher);

/* Closes the descriptor, after which the watcher may be freed. */
void loop_close(struct watcher *watcher);

/* Runs the task once, at the end of this turn, or of the next if tasks are running now. */
void loop_defer(struct task *task);

/* For watchers: runs the task once, when all of them have been called and before any timer. */
void loop_after_events(struct task *task);

static inline void loop_cancel(struct task *task)
{
    list_remove(&task->link);
}
