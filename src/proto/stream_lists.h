/* The streams of one HTTP/2 or HTTP/3 connection, by what each needs next. Loop only. */
#pragma once

#include "base/list.h"

/* In a connection these are the heads of the lists, and in a stream its links on them. */
struct stream_lists {
    struct list all;
    struct list woken;   /* those whose handlers have news */
    struct list changed; /* those that may wait for something else than before */
};

static inline void stream_lists_init(struct stream_lists *heads)
{
    list_init(&heads->all);
    list_init(&heads->woken);
    list_init(&heads->changed);
}

static inline void stream_lists_note_change(struct stream_lists *heads, struct stream_lists *links)
{
    if (!list_is_linked(&links->changed))
        list_append(&heads->changed, &links->changed);
}

static inline void stream_lists_leave(struct stream_lists *links)
{
    list_remove(&links->all);
    list_remove(&links->woken);
    list_remove(&links->changed);
}
