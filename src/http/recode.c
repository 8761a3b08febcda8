#include "http/recode.h"

#include "http/conditional.h"
#include "http/fields.h"
#include "http/mime.h"

#define SIZE_MIN 256

bool recode_is_possible(int status, uint64_t size, struct str lines)
{
    bool has_whole_content = status >= 200 && status != 204 && status != 206 && status != 304;
    return has_whole_content && size >= SIZE_MIN &&
           mime_is_compressible(fields_get(lines, STR("Content-Type"))) &&
           !fields_get(lines, STR("Content-Encoding")).data &&
           !fields_list_has(lines, STR("Cache-Control"), STR("no-transform"));
}

void recode_add_vary(struct buffer *lines)
{
    if (!fields_list_has(buffer_str(lines), STR("Vary"), STR("Accept-Encoding")))
        fields_add(lines, STR("Vary"), STR("Accept-Encoding"));
}

void recode_weaken_etag(struct buffer *lines)
{
    if (!buffer_reserve(lines, WEAK_MARK.size))
        return;
    struct str tag = fields_get(buffer_str(lines), STR("ETag"));
    if (!tag.data || etag_is_weak(tag))
        return;
    size_t start = (size_t)(tag.data - lines->data);
    memmove(lines->data + start + WEAK_MARK.size, lines->data + start, lines->size - start);
    memcpy(lines->data + start, WEAK_MARK.data, WEAK_MARK.size);
    lines->size += WEAK_MARK.size;
}

void recode_describe(struct buffer *lines, enum encoding encoding)
{
    recode_weaken_etag(lines);
    fields_remove_all(lines, STR("Accept-Ranges,Content-Digest,Content-MD5,Digest,Repr-Digest"));
    fields_add(lines, STR("Content-Encoding"), encoding_names[encoding].token);
}
