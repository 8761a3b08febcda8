#include "base/queue.h"

#include <assert.h>
#include <malloc.h>

#define BLOCK_SIZE_MIN KIB /* so that a trickle of single bytes shares blocks */
#define WORTH_TRIMMING MIB

struct queue_block {
    struct queue_block *next;
    size_t start, end, capacity;
    char data[];
};

static struct queue_block *space;
static size_t allocated, allocated_peak;

static struct queue_block *create_block(size_t capacity)
{
    struct queue_block *block = malloc(sizeof *block + capacity);
    if (!block)
        return NULL;
    *block = (struct queue_block){.capacity = capacity};
    allocated += capacity;
    allocated_peak = MAX(allocated_peak, allocated);
    return block;
}

static void free_block(struct queue_block *block)
{
    if (!space && block->capacity == QUEUE_SPACE_SIZE) {
        *block = (struct queue_block){.capacity = QUEUE_SPACE_SIZE};
        space = block;
        return;
    }
    allocated -= block->capacity;
    free(block);
}

static void append(struct queue *queue, struct queue_block *block)
{
    queue_move(queue, &(struct queue){block, block, block->end});
}

char *queue_extend(struct queue *queue, size_t size)
{
    assert(size > 0);
    struct queue_block *block = queue->last;
    if (!block || block->capacity - block->end < size) {
        if (!(block = create_block(MAX(size, BLOCK_SIZE_MIN))))
            return NULL;
        append(queue, block);
    }
    block->end += size;
    queue->size += size;
    return block->data + block->end - size;
}

bool queue_add(struct queue *queue, struct str bytes)
{
    if (bytes.size == 0)
        return true;
    char *room = queue_extend(queue, bytes.size);
    if (room)
        memcpy(room, bytes.data, bytes.size);
    return room != NULL;
}

char *queue_space(void)
{
    if (!space)
        space = create_block(QUEUE_SPACE_SIZE);
    return space ? space->data : NULL;
}

bool queue_commit(struct queue *queue, size_t size)
{
    assert(space && size <= QUEUE_SPACE_SIZE);
    /* A few bytes must not keep a large block alive. */
    if (size < QUEUE_SPACE_SIZE / 2)
        return queue_add(queue, (struct str){space->data, size});
    space->end = size;
    append(queue, space);
    space = NULL;
    return true;
}

struct str queue_peek(const struct queue *queue)
{
    const struct queue_block *block = queue->first;
    return block ? (struct str){block->data + block->start, block->end - block->start} : STR("");
}

struct str queue_newest(const struct queue *queue, size_t size)
{
    const struct queue_block *block = queue->last;
    assert(block && size <= block->end - block->start);
    return (struct str){block->data + block->end - size, size};
}

void queue_take(struct queue *queue, size_t size)
{
    struct queue_block *block = queue->first;
    if (size == 0)
        return;
    assert(size <= block->end - block->start);
    queue->size -= size;
    if ((block->start += size) < block->end)
        return;
    if (!(queue->first = block->next))
        queue->last = NULL;
    free_block(block);
}

size_t queue_show_pieces(const struct queue *queue, struct iovec *pieces, size_t most)
{
    size_t count = 0;
    for (struct queue_block *block = queue->first; block && count < most; block = block->next)
        pieces[count++] = (struct iovec){block->data + block->start, block->end - block->start};
    return count;
}

void queue_move(struct queue *to, struct queue *from)
{
    if (!from->first)
        return;
    *(to->last ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    to->size += from->size;
    *from = (struct queue){0};
}

void queue_drain(struct buffer *to, struct queue *from)
{
    for (struct str piece; (piece = queue_peek(from)).size > 0; queue_take(from, piece.size))
        buffer_add(to, piece);
}

void queue_clear(struct queue *queue)
{
    while (queue->first)
        queue_take(queue, queue_peek(queue).size);
}

void queues_trim(void)
{
    if (allocated_peak - allocated < WORTH_TRIMMING)
        return;
    allocated_peak = allocated;
    malloc_trim(0);
}
