#include "core/expand.h"

#include "base/escape.h"
#include "http/template.h"
#include "http/url.h"

static void add_uri(struct buffer *out, struct path path, struct str raw_path, struct str query)
{
    /* Whoever judges "/open/../staff" or goes to "//staff" must see the path that is served. */
    if (path.had_dot_segment || str_contains_text(raw_path, STR("//")))
        escape_path(out, path.text);
    else
        escape_url(out, raw_path);
    if (query.data) {
        buffer_add_byte(out, '?');
        escape_beyond_ascii(out, query);
    }
}

void expand_uri(struct buffer *out, const struct exchange *exchange)
{
    add_uri(out, exchange->request.path, exchange->request.raw_path, exchange->request.query);
}

void expand_target_uri(struct buffer *out, const struct exchange *exchange)
{
    add_uri(out, exchange->target.path, exchange->target.raw_path, exchange->target.query);
}

static void add_value(struct buffer *out, enum template_name name, const struct exchange *exchange)
{
    switch (name) {
    case TEMPLATE_CLIENT:
        buffer_add(out, ip_text(exchange->client));
        break;
    case TEMPLATE_HOST:
        buffer_add(out, exchange->request.authority);
        break;
    case TEMPLATE_SCHEME:
        buffer_add(out, url_scheme(exchange->secure));
        break;
    case TEMPLATE_URI:
        expand_uri(out, exchange);
        break;
    case TEMPLATE_USER:
        if (field_value_is_valid(buffer_str(&exchange->user)))
            buffer_add(out, buffer_str(&exchange->user));
        break;
    case TEMPLATE_REQUEST_ID:
        exchange_add_id(out, exchange);
        break;
    default:
        break;
    }
}

void expand_template(struct buffer *out, struct str template, const struct exchange *exchange, bool in_url)
{
    static struct buffer value;
    void (*add_literal)(struct buffer *, struct str) = in_url ? escape_url : buffer_add;
    bool in_query = false;
    while (template.size > 0) {
        struct str plain;
        buffer_clear(&value);
        add_value(&value, template_next(&template, &plain), exchange);
        in_query = in_url && (in_query || str_contains(plain, '?'));
        add_literal(out, plain);
        /* A value must not end its parameter, so there "&" and the like are escaped too. */
        (in_query ? escape_path : add_literal)(out, buffer_str(&value));
        out->failed = out->failed || value.failed;
    }
}
