/* Bytes on their way from one socket to another: first in, first out. An empty queue holds no
 * memory, which is what makes a quiet tunnel cheap. A zeroed queue is empty. Loop only. */
#pragma once

#include <sys/uio.h>

#include "base/buffer.h"

#define QUEUE_SPACE_SIZE (256 * KIB)

struct queue {
    struct queue_block *first, *last;
    size_t size;
};

/* Fails, with nothing added, if there is no memory. */
bool queue_add(struct queue *queue, struct str bytes);

/* Adds so many bytes, and returns them for the caller to fill in, or NULL. */
char *queue_extend(struct queue *queue, size_t size);

/* To add without a copy: read into the space, which all queues share, and commit its first bytes.
 * These fail if there is no memory. */
char *queue_space(void);
bool queue_commit(struct queue *queue, size_t size);

/* The first bytes that lie together, which are empty only if the queue is. */
struct str queue_peek(const struct queue *queue);

/* The bytes that queue_add() has just added. They stay where they are until they are taken. */
struct str queue_newest(const struct queue *queue, size_t size);

/* Removes bytes that queue_peek() has shown. */
void queue_take(struct queue *queue, size_t size);

/* Shows the first of the pieces that it lies in, and returns how many. They stay as they are while
 * nothing is taken, and nothing added but by queue_move(). */
size_t queue_show_pieces(const struct queue *queue, struct iovec *pieces, size_t most);

/* Appends all of `from` to `to`, without a copy. */
void queue_move(struct queue *to, struct queue *from);

/* Appends all of `from` to a buffer, so that it lies together. */
void queue_drain(struct buffer *to, struct queue *from);
void queue_clear(struct queue *queue);

/* Call it now and then. After a burst, it gives the memory that was used back to the system. */
void queues_trim(void);
