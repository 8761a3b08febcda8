#include "base/str.h"

struct str str_cut(struct str *rest, char separator)
{
    struct str piece = *rest;
    const char *found = piece.size > 0 ? memchr(piece.data, separator, piece.size) : NULL;
    if (found) {
        piece.size = (size_t)(found - piece.data);
        *rest = str_skip(*rest, piece.size + 1);
    } else {
        *rest = (struct str){0};
    }
    return piece;
}

struct str str_cut_before(struct str *rest, struct str stops)
{
    struct str piece = str_first(*rest, 0);
    while (piece.size < rest->size && !str_contains(stops, rest->data[piece.size]))
        piece.size++;
    *rest = str_skip(*rest, piece.size);
    return piece;
}

struct str str_cut_line(struct str *rest)
{
    struct str line = str_cut_before(rest, STR("\r\n"));
    *rest = str_without_prefix(str_without_prefix(*rest, STR("\r")), STR("\n"));
    return line;
}

struct str str_after_last(struct str text, char separator)
{
    const char *found = text.size > 0 ? memrchr(text.data, separator, text.size) : NULL;
    return found ? str_skip(text, (size_t)(found - text.data) + 1) : text;
}

bool str_list_has(struct str list, struct str word)
{
    while (list.data)
        if (str_equal_nocase(str_trim(str_cut(&list, ',')), word))
            return true;
    return false;
}

bool str_to_number(struct str text, uint64_t *number)
{
    uint64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!ascii_is_digit(text.data[i]))
            return false;
        if (__builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, text.data[i] - '0', &value))
            value = UINT64_MAX;
    }
    if (text.size > 0)
        *number = value;
    return text.size > 0;
}

bool str_copy(struct str text, char *out, size_t capacity)
{
    if (text.size >= capacity)
        return false;
    if (text.size > 0)
        memcpy(out, text.data, text.size);
    out[text.size] = '\0';
    return true;
}
