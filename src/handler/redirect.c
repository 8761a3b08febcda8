#include "handler/redirect.h"

#include "base/escape.h"
#include "core/respond.h"
#include "core/routing.h"
#include "handler/static.h"
#include "http/url.h"

static struct buffer *begin_location(struct exchange *exchange)
{
    buffer_add(&exchange->extra_lines, STR("Location: "));
    return &exchange->extra_lines;
}

/* `ending` is the configured target's own query and fragment, if it has them. */
static outcome finish_location(struct exchange *exchange, struct str ending, int status)
{
    struct buffer *location = &exchange->extra_lines;
    struct str own_query = str_cut(&ending, '#'), query = exchange->target.query;
    escape_url(location, own_query);
    if (query.size > 0) {
        buffer_add_byte(location, own_query.size > 0 ? '&' : '?');
        escape_url(location, query);
    }
    if (ending.data) {
        buffer_add_byte(location, '#');
        escape_url(location, ending);
    }
    buffer_add(location, STR("\r\n"));
    respond_status(exchange, status);
    return SETTLED;
}

outcome redirect_to_canonical(struct exchange *exchange)
{
    bool is_alias = exchange->is_alias;
    const struct site *site = exchange->site;
    const struct request *request = &exchange->request;
    bool to_tls = site->tls.pairs.count > 0 && !exchange->secure && exchange->binding->role == BINDING_PLAIN;
    if (!is_alias && !to_tls)
        return PROCEED;
    struct str host = is_alias ? site->hosts.items[0].name : request->host, ignored;
    if (!host.data)
        return 400;
    uint16_t port = 0;
    if (to_tls)
        port = address_port(&site->tls.listen.items[0].address);
    else
        address_split(request->authority, &ignored, &port);
    struct buffer *location = begin_location(exchange);
    buffer_printf(location, "%s://%.*s", url_scheme(to_tls || exchange->secure).data, STR_ARG(host));
    if (port != 0 && !(to_tls && port == HTTPS_PORT))
        buffer_printf(location, ":%u", port);
    escape_url(location, request->raw_path);
    /* After a 301, a browser would repeat a POST as a GET. */
    return finish_location(exchange, (struct str){0}, request->method == METHOD_OTHER ? 308 : 301);
}

outcome redirect_by_route(struct exchange *exchange)
{
    const struct target *target = &exchange->target;
    const struct route *route = target->route;
    struct buffer plain = {0};
    struct str raw = target->raw_path;
    if (target->path.had_dot_segment) {
        escape_path(&plain, target->path.text);
        raw = buffer_str(&plain);
    }
    struct str ending = route->redirect, base = str_cut_before(&ending, STR("?#"));
    struct buffer *location = begin_location(exchange);
    path_join(location, base, path_after_prefix(raw, route->prefix));
    location->failed = location->failed || plain.failed;
    buffer_free(&plain);
    return finish_location(exchange, ending, (int)route->status);
}

outcome redirect_to_url(struct exchange *exchange, struct str url, int status)
{
    buffer_add(begin_location(exchange), str_cut_before(&url, STR("?#")));
    return finish_location(exchange, url, status);
}

static outcome retarget_in_place(struct exchange *exchange, struct target target, int status)
{
    const struct route *route = target.route = routing_find_route(exchange->site, target.path.text);
    if (status != 200) {
        if (!route || route->roots.count == 0 || route->is_internal ||
            !static_may_look_at(route, target.path.text))
            return status;
        target.purpose = TARGET_ERROR_PAGE;
        target.is_guarded_page = true;
    }
    exchange_trace(exchange, "in its place: %.*s, by the route %s\n", STR_ARG(target.path.text),
                   route ? route->name.data : "none");
    if (!exchange_retarget(exchange, target, STAGE_GUARD))
        return 500;
    exchange->is_rewritten = true;
    exchange->failure = status != 200 ? status : 0;
    return RETARGETED;
}

outcome redirect_in_place(struct exchange *exchange, struct str url, int status)
{
    static struct buffer query;
    char room[PATH_SIZE_MAX];
    struct str own_query = str_cut(&url, '#'), asked_query = exchange->target.query;
    struct target target = {.purpose = TARGET_AS_ASKED, .raw_path = str_cut(&own_query, '?')};
    if (target.raw_path.size > sizeof room)
        return 414;
    /* A capture from "/v.." or from a query must not climb out of where the target puts it. */
    if (!path_parse(target.raw_path, room, &target.path) || target.path.had_dot_segment)
        return 400;
    buffer_clear(&query);
    buffer_add(&query, own_query);
    buffer_add(&query, own_query.size > 0 && asked_query.size > 0 ? STR("&") : STR(""));
    buffer_add(&query, asked_query);
    target.query = query.size > 0 ? buffer_str(&query) : asked_query;
    return query.failed ? 503 : retarget_in_place(exchange, target, status);
}

/* The client does not know the path that is served in place. Where "/v2/guide" stands for "/docs/guide",
 * the links of that page need its own final slash. Any other target is simply served under its right name. */
static outcome mend_rewritten_path(struct exchange *exchange, struct str path, struct str ending)
{
    struct str asked = exchange->request.path.text;
    bool ends_alike = ending.size > 0 && str_equal(str_after_last(asked, '/'), str_after_last(path, '/'));
    struct buffer url = {0};
    escape_path(&url, ends_alike ? asked : path);
    buffer_add(&url, ending);
    if (ends_alike)
        exchange->target.query = exchange->request.query;
    outcome result = url.failed   ? 503
                     : ends_alike ? redirect_to_url(exchange, buffer_str(&url), 301)
                                  : redirect_in_place(exchange, buffer_str(&url), 200);
    buffer_free(&url);
    return result;
}

outcome redirect_to_path(struct exchange *exchange, struct str path, struct str ending)
{
    if (exchange->is_rewritten && !exchange->is_sent_on)
        return mend_rewritten_path(exchange, path, ending);
    struct buffer *location = begin_location(exchange);
    escape_path(location, path);
    buffer_add(location, ending);
    return finish_location(exchange, (struct str){0}, 301);
}
