#include "io/pem_file.h"

#include <errno.h>

#include "base/file.h"

#define FILE_SIZE_MAX MIB
#define BEGIN STR("-----BEGIN ")
#define DER_SEQUENCE STR("\x30")

/* OpenSSL sees a block only at the very start of a line that ends in LF, and skips any other without a
 * word. An intermediate certificate would go missing after an indent, or after the byte order mark or
 * missing last newline of a file that was joined to another. */
static void tidy(struct str raw, struct buffer *text)
{
    for (bool line_begins = true; raw.size > 0;) {
        char byte = raw.data[0];
        size_t size = 1;
        if (str_starts_with(raw, BYTE_ORDER_MARK) || byte == '\r') {
            size = byte != '\r' ? BYTE_ORDER_MARK.size : str_starts_with(raw, STR("\r\n")) ? 2 : 1;
            byte = '\n';
        }
        if (str_starts_with(raw, BEGIN) && str_ends_with(buffer_str(text), STR("-----")))
            buffer_add_byte(text, '\n');
        bool is_dropped = line_begins && (byte == ' ' || byte == '\t' || byte == '\n');
        if (!is_dropped) {
            buffer_add_byte(text, byte);
            line_begins = byte == '\n';
        }
        raw = str_skip(raw, size);
    }
}

bool pem_file_read(struct buffer *text, const char *path, struct buffer *why)
{
    struct buffer raw = {0};
    bool whole = file_read(&raw, path, FILE_SIZE_MAX) && buffer_reserve(text, raw.size);
    if (whole)
        tidy(buffer_str(&raw), text);
    else
        buffer_printf(why, "cannot read %s: %s", path, strerror(errno));
    if (raw.data)
        explicit_bzero(raw.data, raw.size);
    buffer_free(&raw);
    return whole;
}

void pem_file_explain(struct str text, const char *path, const char *wanted, struct buffer *why)
{
    const char *block = memmem(text.data, text.size, BEGIN.data, BEGIN.size);
    if (str_contains_text(text, STR("-----BEGIN PKCS7"))) {
        buffer_printf(why, "%s is in PKCS #7 form; convert it with 'openssl pkcs7 -print_certs'", path);
    } else if (block) {
        struct str rest = str_skip(text, (size_t)(block - text.data) + BEGIN.size),
                   line = str_cut(&rest, '\n');
        struct str label = str_cut(&line, '-');
        buffer_printf(why, "%s does not hold a whole %s; its first block is '%.*s'", path, wanted,
                      STR_ARG(label));
    } else if (str_starts_with(text, DER_SEQUENCE)) {
        buffer_printf(
            why, "%s is in binary form, as DER, PKCS #7 and PKCS #12 are; convert it to PEM with openssl",
            path);
    } else if (str_contains(text, '\0')) {
        buffer_printf(why, "%s holds NUL bytes, as a file in UTF-16 does; save it as UTF-8 text", path);
    } else {
        buffer_printf(why, "%s holds no %s in PEM form: no line begins with '-----BEGIN'", path, wanted);
    }
}
