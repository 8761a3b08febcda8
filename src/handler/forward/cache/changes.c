#include "handler/forward/cache/changes.h"

#include "base/escape.h"
#include "core/routing.h"
#include "handler/forward/request.h"
#include "http/url.h"
#include "store/stamps.h"

struct origin {
    bool secure;
    struct str host;
    uint16_t port;
};

/* One spelling for each URL: "https://example.org:443/a b?q". */
static struct buffer name;

static struct str name_url(const struct origin *origin, struct str path, struct str query)
{
    buffer_clear(&name);
    buffer_add(&name, origin->secure ? STR("https://") : STR("http://"));
    buffer_add(&name, origin->host);
    buffer_add_byte(&name, ':');
    buffer_add_number(&name, origin->port);
    buffer_add(&name, path);
    if (query.data) {
        buffer_add_byte(&name, '?');
        escape_beyond_ascii(&name, query);
    }
    return buffer_str(&name);
}

static struct origin origin_of(const struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    return (struct origin){exchange->secure, request->host,
                           forward_port_of(exchange->secure, request->authority)};
}

static struct str name_request(const struct exchange *exchange)
{
    struct origin origin = origin_of(exchange);
    return name_url(&origin, exchange->request.path.text, exchange->request.query);
}

/* A hash that goes a byte at a time, so that one pass gives that of each beginning. */
#define EMPTY_BEGINNING UINT64_C(1)

static uint64_t extend_beginning(uint64_t hash, char byte)
{
    return ((hash ^ hash >> 32) + (unsigned char)byte) * UINT64_C(0x9E3779B97F4A7C15);
}

static bool beginning_changed_since(struct str url, microseconds moment)
{
    uint64_t hash = EMPTY_BEGINNING;
    for (size_t i = 0; !stamps_since(STAMP_CHANGED_BELOW, hash, moment); i++) {
        if (i == url.size)
            return false;
        hash = extend_beginning(hash, url.data[i]);
    }
    return true;
}

bool changed_since(const struct exchange *exchange, microseconds moment)
{
    bool any_url = stamps_any_since(STAMP_CHANGED, moment);
    bool any_beginning = stamps_any_since(STAMP_CHANGED_BELOW, moment);
    if (!any_url && !any_beginning)
        return false;
    struct str url = name_request(exchange);
    return name.failed || (any_url && stamps_since(STAMP_CHANGED, table_hash(url, 0), moment)) ||
           (any_beginning && beginning_changed_since(url, moment));
}

static void note_change(struct str url, bool is_beginning)
{
    uint64_t hash = EMPTY_BEGINNING;
    for (size_t i = 0; is_beginning && i < url.size; i++)
        hash = extend_beginning(hash, url.data[i]);
    if (name.failed) /* so everything goes */
        stamps_set(STAMP_CHANGED_BELOW, EMPTY_BEGINNING);
    else
        stamps_set(is_beginning ? STAMP_CHANGED_BELOW : STAMP_CHANGED,
                   is_beginning ? hash : table_hash(url, 0));
}

/* `target` is a path as in a URL, perhaps with a query. Fails if it is malformed. */
static bool note_target(const struct origin *origin, struct str target, bool is_beginning)
{
    char room[PATH_SIZE_MAX];
    struct path path;
    struct str query = str_cut(&target, '#'), raw_path = str_cut(&query, '?');
    if (raw_path.size > sizeof room || !path_parse(raw_path.size > 0 ? raw_path : STR("/"), room, &path))
        return false;
    note_change(name_url(origin, path.text, query), is_beginning);
    return true;
}

/* `room` is for the host. */
static bool parse_origin(struct url_parts url, char room[static HOST_SIZE_MAX + 8], struct origin *origin)
{
    origin->secure = url_is_secure(url);
    origin->port = forward_port_of(origin->secure, url.authority);
    return url_is_http(url) && url.authority.size <= HOST_SIZE_MAX + 8 &&
           host_parse(url.authority, room, &origin->host) && origin->host.size > 0;
}

static bool is_at(struct url_parts url, const struct origin *own)
{
    char room[HOST_SIZE_MAX + 8];
    struct origin origin;
    return parse_origin(url, room, &origin) && origin.secure == own->secure && origin.port == own->port &&
           str_equal(origin.host, own->host);
}

/* Resolves it as a browser would (RFC 3986, 5.2). What lies at another origin is not this answer's to void.
 */
static void note_reference(const struct exchange *exchange, struct str reference)
{
    struct origin own = origin_of(exchange);
    struct str base = exchange->request.raw_path;
    struct buffer resolved = {0};
    if (str_starts_with(reference, STR("//")))
        buffer_add(&resolved, own.secure ? STR("https:") : STR("http:"));
    else if (str_starts_with(reference, STR("?")))
        buffer_add(&resolved, base);
    else if (!str_starts_with(reference, STR("/")) && !url_split(reference, &(struct url_parts){0}))
        buffer_add(&resolved, str_first(base, base.size - str_after_last(base, '/').size));
    buffer_add(&resolved, reference);
    struct url_parts url = {.rest = buffer_str(&resolved)};
    if (str_starts_with(url.rest, STR("/")) || (url_split(url.rest, &url) && is_at(url, &own)))
        note_target(&own, url.rest, false);
    buffer_free(&resolved);
}

void changes_note_answer(const struct exchange *exchange, int status, struct str lines)
{
    bool is_safe = exchange_method(exchange) != METHOD_OTHER ||
                   str_list_has(STR("TRACE,PROPFIND,REPORT,SEARCH,QUERY"), exchange->request.method_name);
    if (is_safe || status < 200 || status >= 400)
        return;
    note_change(name_request(exchange), false);
    for (struct field field; fields_next(&lines, &field);)
        if (str_list_has(STR("Location,Content-Location"), field.name) && field.value.size > 0)
            note_reference(exchange, field.value);
}

/* ---- stoker purge ---- */

/* The port is not looked at: behind a mapped port or a proxy, clients use another than we listen on. */
static bool caches_host(const struct config *config, struct str host)
{
    vector_each (binding, &config->bindings) {
        const struct claim *claim = routing_find_site(*binding, host);
        if (claim && !claim->is_alias && claim->site->has_proxy_cache)
            return true;
    }
    return false;
}

static bool purge(const struct config *config, struct url_parts url, bool is_beginning, struct buffer *errors)
{
    char room[HOST_SIZE_MAX + 8];
    struct origin origin;
    bool is_url = parse_origin(url, room, &origin);
    if (is_url && !caches_host(config, origin.host))
        buffer_printf(errors, "no site for %.*s has 'proxy_cache'\n", STR_ARG(origin.host));
    else if (is_url && note_target(&origin, url.rest, is_beginning))
        return true;
    else
        buffer_printf(errors,
                      "give a URL such as https://example.org/page or 'https://example.org/blog/*'\n");
    return false;
}

bool changes_purge(const struct config *config, struct str text, struct buffer *errors)
{
    bool is_beginning = str_ends_with(text, STR("*"));
    text.size -= is_beginning;
    struct url_parts url;
    if (is_beginning && text.size == 0) {
        stamps_set(STAMP_CHANGED_BELOW, EMPTY_BEGINNING);
        return true;
    }
    if (url_split(text, &url))
        return purge(config, url, is_beginning, errors);
    return purge(config, url_in_scheme(STR("http"), text), is_beginning, errors) &&
           purge(config, url_in_scheme(STR("https"), text), is_beginning, errors);
}
