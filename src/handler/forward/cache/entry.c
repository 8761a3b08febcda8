#include "handler/forward/cache/entry.h"

#include <stdlib.h>

#include "core/blob.h"
#include "handler/forward/cache/changes.h"
#include "http/conditional.h"

void stored_answer_copy(struct stored_answer *to, const struct stored_answer *from)
{
    if (from->head)
        blob_share(from->head);
    if (from->content)
        resource_share(from->content);
    stored_answer_release(to);
    *to = *from;
}

void stored_answer_release(struct stored_answer *stored)
{
    blob_release(stored->head);
    resource_release(stored->content);
    *stored = (struct stored_answer){0};
}

static bool is_open_to(const struct entry *entry, const struct exchange *exchange,
                       const struct question *question)
{
    return (entry->freshness.is_public || !question->is_personal) &&
           !changed_since(exchange, entry->asked_at);
}

bool entry_answers(const struct entry *entry, const struct exchange *exchange,
                   const struct question *question)
{
    return is_open_to(entry, exchange, question) &&
           keys_equal(entry->key, question_key_for(exchange, question->url_key, entry_vary(entry)));
}

bool entry_find(const struct exchange *exchange, struct question *question, struct stored_answer *found)
{
    question->key = question->url_key;
    struct blob *head = fileless_find_latest(question->key);
    if (head && entry_in(head)->vary_size > 0) {
        question->key = question_key_for(exchange, question->url_key, entry_vary(entry_in(head)));
        blob_release(head);
        head = fileless_find_latest(question->key);
    }
    stored_answer_release(found);
    found->head = head;
    if (head && entry_in(head)->status != 0 && is_open_to(entry_in(head), exchange, question))
        found->content = fileless_find(entry_in(head)->content);
    if (!found->content)
        stored_answer_release(found);
    return found->content != NULL;
}

static void add_vary_names(struct buffer *out, struct str lines)
{
    size_t start = out->size;
    for (struct field field; fields_next(&lines, &field);) {
        while (field.value.data && str_equal_nocase(field.name, STR("Vary"))) {
            struct str name = str_trim(str_cut(&field.value, ','));
            if (name.size == 0 || str_equal_nocase(name, STR("Accept-Encoding")))
                continue;
            buffer_add(out, out->size > start ? STR(",") : STR(""));
            for (size_t i = 0; i < name.size; i++)
                buffer_add_byte(out, ascii_lower(name.data[i]));
        }
    }
}

/* Age is worked out anew for each client. The other is for this proxy alone (RFC 9111, 3.1). */
static void add_lasting_fields(struct buffer *out, struct str lines)
{
    for (struct field field; fields_next(&lines, &field);)
        if (!str_list_has(STR("Age,Proxy-Authentication-Info"), field.name))
            fields_add(out, field.name, field.value);
}

static struct blob *assemble(const struct entry *entry, const struct buffer *text)
{
    struct blob *head = text->failed ? NULL : blob_create(sizeof *entry + text->size);
    if (head) {
        memset(head->data, 0, head->size); /* padding may leave bytes after the text */
        memcpy(head->data, entry, sizeof *entry);
        memcpy(entry_in(head)->text, buffer_str(text).data, text->size);
    }
    return head;
}

struct blob *entry_create(const struct arrival *arrival, const struct freshness_terms *freshness,
                          struct store_key url_key, struct str request_lines)
{
    struct entry entry = {.asked_at = arrival->asked_at, .freshness = *freshness, .status = arrival->status};
    struct buffer text = {0};
    arc4random_buf(&entry.serial, sizeof entry.serial);
    add_vary_names(&text, arrival->lines);
    entry.vary_size = (uint32_t)text.size;
    entry.key = question_variant_key(url_key, buffer_str(&text), request_lines);
    add_lasting_fields(&text, arrival->lines);
    entry.fields_size = (uint32_t)text.size - entry.vary_size;
    struct blob *head = assemble(&entry, &text);
    buffer_free(&text);
    return head;
}

/* RFC 9111, 4.3.4. One that names no validator can only mean the answer that it was asked about. */
static bool confirms(struct str stored, struct str confirming)
{
    struct str tag = fields_get(confirming, STR("ETag")), own_tag = fields_get(stored, STR("ETag"));
    struct str date = fields_get(confirming, STR("Last-Modified"));
    if (tag.data)
        return str_equal(tag, own_tag) ||
               (etag_is_weak(tag) && str_equal(etag_without_weakness(tag), etag_without_weakness(own_tag)));
    return !date.data || str_equal(date, fields_get(stored, STR("Last-Modified")));
}

/* They are true of the stored bytes, whatever a 304 says. */
static bool is_bound_to_content(struct str name)
{
    return str_list_has(STR("Content-Encoding,Content-MD5,Content-Range,ETag"), name);
}

bool entry_update_fields(const struct entry *entry, struct str confirming, struct buffer *out)
{
    struct field field;
    for (struct str rest = entry_fields(entry); fields_next(&rest, &field);)
        if (is_bound_to_content(field.name) || !fields_get(confirming, field.name).data)
            fields_add(out, field.name, field.value);
    for (struct str rest = confirming; fields_next(&rest, &field);)
        if (!is_bound_to_content(field.name))
            fields_add(out, field.name, field.value);
    return !out->failed && confirms(entry_fields(entry), confirming);
}

/* The entry's key goes into the content's, so that no page can pass off its bytes as another's. */
struct resource *entry_store_content(struct entry *entry, struct blob *bytes)
{
    struct store_key parts[] = {entry->key, store_key_for(blob_str(bytes)), {.low = bytes->size}};
    entry->content = store_key_for((struct str){(const char *)parts, sizeof parts});
    entry->size = bytes->size;
    return fileless_add(entry->content, bytes);
}

bool entry_store(const struct stored_answer *stored)
{
    return blob_is_in_store(stored->content->bytes) &&
           fileless_replace(entry_in(stored->head)->key, blob_str(stored->head));
}

void entry_store_vary(struct store_key key, struct str vary)
{
    struct buffer text = {0};
    buffer_add(&text, vary);
    struct blob *head = assemble(&(struct entry){.vary_size = (uint32_t)vary.size}, &text);
    if (head)
        fileless_replace(key, blob_str(head));
    blob_release(head);
    buffer_free(&text);
}

void entry_remove(struct store_key key)
{
    entry_store_vary(key, STR(""));
}
