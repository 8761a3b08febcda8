/* Small macros and the unit of time that every module shares. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COLD __attribute__((cold)) /* the compiler moves the way to such a call out of the usual path */
#define UNUSED __attribute__((unused))

#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* A duration, or a moment on the monotonic clock. */
typedef int64_t microseconds;

#define MILLISECOND ((microseconds)1000)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX
