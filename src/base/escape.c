#include "base/escape.h"

#include <ctype.h>
#include <unistr.h>

#define BLOCK_SIZE 16
#define REPLACEMENT_CHARACTER STR("\xEF\xBF\xBD")

/* Blocks first, since the compiler tests all of a block's bytes at once. */
static inline size_t count_plain(struct str text, bool (*is_plain)(unsigned char))
{
    size_t count = 0;
    for (; text.size - count >= BLOCK_SIZE; count += BLOCK_SIZE) {
        unsigned char others = 0;
        for (size_t i = 0; i < BLOCK_SIZE; i++)
            others |= !is_plain((unsigned char)text.data[count + i]);
        if (others)
            break;
    }
    while (count < text.size && is_plain((unsigned char)text.data[count]))
        count++;
    return count;
}

/* Copies runs of plain bytes and writes each other byte by `format`, or as UTF-8 if `unicode` is set. */
static inline void escape(struct buffer *out, struct str text, bool (*is_plain)(unsigned char),
                          const char *format, bool unicode)
{
    while (text.size > 0) {
        size_t count = count_plain(text, is_plain);
        if (count > 0) {
            buffer_add(out, str_first(text, count));
        } else if (unicode && (unsigned char)text.data[0] > 127) {
            int length = u8_mblen((const uint8_t *)text.data, text.size);
            count = (size_t)MAX(length, 0);
            buffer_add(out, count ? str_first(text, count) : REPLACEMENT_CHARACTER);
        } else {
            buffer_printf(out, format, (unsigned char)text.data[0]);
        }
        text = str_skip(text, MAX(count, (size_t)1));
    }
}

static bool is_printable(unsigned char byte)
{
    return byte >= ' ' && byte <= '~';
}

static bool is_plain_in_html(unsigned char byte)
{
    return is_printable(byte) && byte != '<' && byte != '>' && byte != '&' && byte != '"' && byte != '\'';
}

static bool is_plain_in_quotes(unsigned char byte)
{
    return is_printable(byte) && byte != '"' && byte != '\\';
}

static bool is_plain_in_path(unsigned char byte)
{
    return isalnum(byte) || byte == '/' || byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

static bool is_plain_in_url(unsigned char byte)
{
    return is_plain_in_quotes(byte) && byte != ' ' && byte != '<' && byte != '>';
}

void escape_html(struct buffer *out, struct str text)
{
    escape(out, text, is_plain_in_html, "&#%u;", true);
}

void escape_json(struct buffer *out, struct str text)
{
    escape(out, text, is_plain_in_quotes, "\\u%04x", true);
}

void escape_log(struct buffer *out, struct str text)
{
    escape(out, text, is_plain_in_quotes, "\\x%02X", false);
}

void escape_path(struct buffer *out, struct str path)
{
    escape(out, path, is_plain_in_path, "%%%02X", false);
}

void escape_url(struct buffer *out, struct str url)
{
    escape(out, url, is_plain_in_url, "%%%02X", false);
}

void escape_beyond_ascii(struct buffer *out, struct str text)
{
    escape(out, text, is_printable, "%%%02X", false);
}
