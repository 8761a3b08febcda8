/* A view of bytes that someone else owns. It need not end in NUL. Any thread. */
#pragma once

#include <string.h>

#include "base/util.h"

struct str {
    const char *data; /* NULL means absent, which is not the same as empty */
    size_t size;
};

#define STR_INIT(literal)                                                                                    \
    {                                                                                                        \
        "" literal, sizeof(literal) - 1                                                                      \
    }
#define STR(literal) ((struct str)STR_INIT(literal))
/* The two arguments that "%.*s" takes. */
#define STR_ARG(text) (int)(text).size, ((text).data ? (text).data : "")

/* These come with files from Windows, and with text that is copied from a web page. */
#define BYTE_ORDER_MARK STR("\xEF\xBB\xBF")
#define NO_BREAK_SPACE STR("\xC2\xA0")

static inline struct str str_from(const char *text)
{
    return (struct str){text, text ? strlen(text) : 0};
}

static inline struct str str_skip(struct str text, size_t count)
{
    /* C forbids adding even 0 to the NULL of an absent text. */
    return (struct str){count > 0 ? text.data + count : text.data, text.size - count};
}

static inline struct str str_first(struct str text, size_t count)
{
    return (struct str){text.data, count};
}

static inline bool str_equal(struct str a, struct str b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool str_starts_with(struct str text, struct str prefix)
{
    return text.size >= prefix.size && str_equal(str_first(text, prefix.size), prefix);
}

/* All of the text if it does not begin so. */
static inline struct str str_without_prefix(struct str text, struct str prefix)
{
    return str_starts_with(text, prefix) ? str_skip(text, prefix.size) : text;
}

static inline bool str_ends_with(struct str text, struct str suffix)
{
    return text.size >= suffix.size && str_equal(str_skip(text, text.size - suffix.size), suffix);
}

static inline bool str_contains(struct str text, char byte)
{
    return text.size > 0 && memchr(text.data, byte, text.size);
}

static inline bool str_contains_text(struct str text, struct str part)
{
    return text.size > 0 && memmem(text.data, text.size, part.data, part.size);
}

static inline char ascii_lower(char byte)
{
    return (char)(byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte);
}

static inline char ascii_upper(char byte)
{
    return (char)(byte >= 'a' && byte <= 'z' ? byte - ('a' - 'A') : byte);
}

static inline bool ascii_is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool ascii_is_alphanumeric(char byte)
{
    return ascii_is_digit(byte) || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
}

static inline bool str_equal_nocase(struct str a, struct str b)
{
    return a.size == b.size && (a.size == 0 || (ascii_lower(a.data[0]) == ascii_lower(b.data[0]) &&
                                                strncasecmp(a.data, b.data, a.size) == 0));
}

/* Removes spaces and tabs from both ends. */
static inline struct str str_trim(struct str text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = str_skip(text, 1);
    while (text.size > 0 && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

/* Returns what comes before the first separator and leaves the remainder in *rest.
 * After the last piece, rest->data is NULL. */
struct str str_cut(struct str *rest, char separator);

/* Returns what comes before the first of any of these bytes, with which *rest then begins. */
struct str str_cut_before(struct str *rest, struct str stops);

/* Takes a line off the text, and returns it without its LF, CR LF or CR. */
struct str str_cut_line(struct str *rest);

/* What follows the last separator, or all of the text. */
struct str str_after_last(struct str text, char separator);

/* Whether a comma-separated list holds the word, in any case. */
bool str_list_has(struct str list, struct str word);

/* Reads decimal digits and nothing else. A number too large to hold becomes UINT64_MAX.
 * On failure, *number is left alone. */
bool str_to_number(struct str text, uint64_t *number);

/* Copies the text and a NUL. Fails if they do not fit. */
bool str_copy(struct str text, char *out, size_t capacity);
