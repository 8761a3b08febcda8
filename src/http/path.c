#include "http/path.h"

#include <ctype.h>
#include <stdlib.h>
#include <unicase.h>

#include "base/escape.h"

static int hex_value(char digit)
{
    if (ascii_is_digit(digit))
        return digit - '0';
    digit = ascii_lower(digit);
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* Removes empty and dot segments in place. */
static bool normalize(char *text, size_t size, struct path *path)
{
    size_t kept = 1; /* text[0..kept) ends in a slash until the last segment is added */
    for (size_t start = 1, end; start < size; start = end + 1) {
        for (end = start; end < size && text[end] != '/';)
            end++;
        struct str segment = {text + start, end - start};
        if (str_equal(segment, STR("."))) {
            path->had_dot_segment = true;
        } else if (str_equal(segment, STR(".."))) {
            path->had_dot_segment = true;
            if (kept == 1)
                return false;
            for (kept--; text[kept - 1] != '/';)
                kept--;
        } else if (segment.size > 0) {
            size_t with_slash = segment.size + (end < size);
            if (kept != start)
                memmove(text + kept, segment.data, with_slash);
            kept += with_slash;
        }
    }
    path->text = (struct str){text, kept};
    return true;
}

bool path_parse(struct str raw, char *out, struct path *path)
{
    *path = (struct path){0};
    if (raw.size == 0 || raw.data[0] != '/')
        return false;
    size_t size = 0;
    for (size_t i = 0; i < raw.size; i++) {
        char byte = raw.data[i];
        if (byte == '%') {
            if (i + 2 >= raw.size || hex_value(raw.data[i + 1]) < 0 || hex_value(raw.data[i + 2]) < 0)
                return false;
            byte = (char)(hex_value(raw.data[i + 1]) * 16 + hex_value(raw.data[i + 2]));
            i += 2;
            if (byte == '/') {
                path->has_escaped_slash = true;
                out[size++] = '%';
                out[size++] = '2';
                byte = 'F';
            }
        } else if (byte == '#') {
            return false;
        }
        if (byte == '\0')
            return false;
        out[size++] = byte;
    }
    return normalize(out, size, path);
}

bool path_is_ambiguous(struct str text)
{
    return str_contains(text, ';') || str_contains(text, '\\') || str_contains(text, '%');
}

bool path_loosen(struct str text, enum lax_reading reading, char *out, struct path *path)
{
    *path = (struct path){0};
    size_t size = 0;
    bool in_parameters = false;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        bool is_escaped_slash = byte == '%' && str_starts_with(str_skip(text, i), STR("%2F"));
        bool separates = byte == '/' || byte == '\\' || is_escaped_slash;
        i += is_escaped_slash ? 2 : 0;
        if (byte == ';')
            in_parameters = reading != LAX_WITHOUT_PARAMETERS;
        else if (byte == '/' || (separates && reading == LAX_PARAMETERS_TO_SEPARATOR))
            in_parameters = false;
        if (!in_parameters)
            out[size++] = (char)(separates ? '/' : byte);
    }
    return normalize(out, size, path);
}

static struct str fold_unicode(struct str text, char *out)
{
    size_t size = PATH_FOLD_GROWTH * text.size;
    uint8_t *folded =
        u8_casefold((const uint8_t *)text.data, text.size, NULL, UNINORM_NFC, (uint8_t *)out, &size);
    if (folded == (uint8_t *)out)
        return (struct str){out, size};
    free(folded);
    return (struct str){0};
}

struct str path_fold(struct str text, char *out)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!isascii(text.data[i]))
            return fold_unicode(text, out);
        out[i] = ascii_lower(text.data[i]);
    }
    return (struct str){out, text.size};
}

struct str path_next_segment(struct str *rest)
{
    size_t start = 0;
    while (start < rest->size && rest->data[start] == '/')
        start++;
    size_t end = start;
    while (end < rest->size && rest->data[end] != '/')
        end++;
    struct str segment = {rest->data + start, end - start};
    *rest = str_skip(*rest, end);
    return segment;
}

struct str path_after_prefix(struct str raw, struct str prefix)
{
    for (size_t i = 0; i < prefix.size; i++)
        if (prefix.data[i] == '/')
            path_next_segment(&raw);
    return raw;
}

bool path_is_hidden(struct str path)
{
    if (str_starts_with(path, STR("/.well-known/")) || str_equal(path, STR("/.well-known")))
        path = str_skip(path, strlen("/.well-known"));
    for (size_t i = 1; i < path.size; i++)
        if (path.data[i] == '.' && path.data[i - 1] == '/')
            return true;
    return false;
}

void path_join(struct buffer *out, struct str base, struct str rest)
{
    while (str_ends_with(base, STR("/")) && str_starts_with(rest, STR("/")))
        rest = str_skip(rest, 1);
    escape_url(out, base);
    escape_url(out, rest);
}
