/* Bytes that grow. A failed allocation sets `failed` and drops what was being added, so that a
 * run of appends needs one check at its end. A zeroed buffer is empty. Any thread. */
#pragma once

#include <stdarg.h>

#include "base/str.h"

struct buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

COLD bool buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes. */
static inline bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    return buffer->capacity - buffer->size >= extra || buffer_grow(buffer, extra);
}

static inline void buffer_add(struct buffer *buffer, struct str text)
{
    if (text.size > 0 && buffer_reserve(buffer, text.size)) {
        memcpy(buffer->data + buffer->size, text.data, text.size);
        buffer->size += text.size;
    }
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
    if (buffer_reserve(buffer, 1))
        buffer->data[buffer->size++] = byte;
}

static inline struct str buffer_str(const struct buffer *buffer)
{
    return (struct str){buffer->data ? buffer->data : "", buffer->size};
}

/* Empties the buffer and keeps its memory. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* Makes the buffer hold a copy of each text, and points the text at that. An absent one stays absent. */
bool buffer_keep_all(struct buffer *buffer, struct str *const *texts, size_t count);

void buffer_add_hex(struct buffer *buffer, uint64_t number); /* always 16 digits */
void buffer_add_number(struct buffer *buffer, uint64_t number);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Removes `count` bytes at `offset`. */
void buffer_erase(struct buffer *buffer, size_t offset, size_t count);

void buffer_free(struct buffer *buffer);
