#include "handler/forward/response.h"

#include "base/escape.h"
#include "core/respond.h"
#include "core/routing.h"
#include "handler/forward/cache/lookup.h"
#include "handler/forward/compression.h"
#include "handler/forward/gzip_body.h"
#include "handler/forward/request.h"
#include "http/url.h"

#define SEND_ON_FIELD STR("X-Accel-Redirect")

static bool is_for_client(struct str name)
{
    return !field_is_hop_by_hop(name) && !str_equal_nocase(name, SEND_ON_FIELD);
}

/* What is looked for in every answer, found in the one pass that copies its fields. */
struct noted_fields {
    struct str destination;
    bool has_date, has_location, wants_no_buffering;
};

static void remove_those_of_connection(struct buffer *out, struct str lines)
{
    for (struct field field; fields_next(&lines, &field);)
        if (str_equal_nocase(field.name, STR("Connection")))
            fields_remove_all(out, field.value);
}

static struct noted_fields copy_and_note(struct buffer *out, struct str lines)
{
    struct noted_fields noted = {0};
    bool connection_names_others = false;
    struct field field;
    for (struct str rest = lines; fields_next(&rest, &field);) {
        if (is_for_client(field.name))
            fields_add(out, field.name, field.value);
        if (str_equal_nocase(field.name, STR("Connection")))
            connection_names_others =
                connection_names_others || !str_list_has(STR("keep-alive,close"), field.value);
        else if (str_equal_nocase(field.name, STR("Date")))
            noted.has_date = true;
        else if (str_equal_nocase(field.name, STR("Location")))
            noted.has_location = true;
        else if (str_equal_nocase(field.name, STR("X-Accel-Buffering")))
            noted.wants_no_buffering = str_equal_nocase(field.value, STR("no"));
        else if (str_equal_nocase(field.name, SEND_ON_FIELD))
            noted.destination = field.value;
    }
    if (connection_names_others) {
        remove_those_of_connection(out, lines);
        noted.has_date = fields_get(buffer_str(out), STR("Date")).data;
    }
    return noted;
}

void forward_copy_answer_fields(struct buffer *out, struct str lines)
{
    copy_and_note(out, lines);
}

/* A client that merges trailers into the head must not be told anything new about the message. */
void forward_copy_trailers(struct buffer *out, struct str lines)
{
    struct str barred =
        STR("Cache-Control,Content-Encoding,Content-Range,Content-Type,Location,Set-Cookie,Trailer");
    for (struct field field; fields_next(&lines, &field);)
        if (is_for_client(field.name) && !str_list_has(barred, field.name))
            fields_add(out, field.name, field.value);
}

static outcome refuse(const struct exchange *exchange, const char *fault, struct str detail)
{
    log_error("upstream %.*s, for %.*s: %s: %.*s", STR_ARG(exchange->upstream),
              STR_ARG(exchange->request.raw_path), fault, STR_ARG(detail));
    return 502;
}

/* What described the application's own content is not true of what is sent in its place. */
static void carry_fields(struct exchange *exchange, struct str lines)
{
    struct buffer *carried = &exchange->carried_lines;
    forward_copy_answer_fields(carried, lines);
    fields_remove_all(
        carried,
        STR("Accept-Ranges,Content-Digest,Content-Encoding,Content-MD5,Content-Range,Date,Digest,ETag,"
            "Last-Modified,Location,Repr-Digest,Trailer"));
    /* The application has decided who may have it, and a shared cache would not ask again. */
    if (!fields_get(buffer_str(carried), STR("Cache-Control")).data)
        exchange->is_private = true;
}

static outcome send_on(struct exchange *exchange, struct str lines, struct str destination)
{
    char room[PATH_SIZE_MAX];
    struct target target = {.purpose = TARGET_AS_ASKED, .query = destination};
    target.raw_path = str_cut(&target.query, '?');
    if (target.raw_path.size <= sizeof room && path_parse(target.raw_path, room, &target.path) &&
        !target.path.had_dot_segment && !str_contains(target.query, ' '))
        target.route = routing_find_route(exchange->site, target.path.text);
    if (!target.route || !target.route->is_internal)
        return refuse(exchange, "its X-Accel-Redirect names no route with 'internal: true'", destination);
    carry_fields(exchange, lines);
    if (exchange->carried_lines.failed)
        return 503;
    exchange->is_sent_on = true;
    return exchange_retarget(exchange, target, STAGE_GUARD) ? RETARGETED : 502;
}

static bool names_upstream(struct url_parts url, const struct upstream *upstream)
{
    struct str host, own_host;
    uint16_t port = url_default_port(url_is_secure(url)), own_port = upstream->port;
    return url_is_http(url) && upstream->port != 0 && address_split(url.authority, &host, &port) &&
           address_split(upstream->authority, &own_host, &own_port) && port == own_port &&
           str_equal_nocase(host, own_host);
}

/* "http://127.0.0.1:3000/login" from behind the prefix "/wiki" becomes "/wiki/login". */
static void map_location_back(struct buffer *lines, const struct fetch *fetch, struct str own_prefix)
{
    const struct proxy_target *target = fetch->last_target;
    struct url_parts url;
    if (!url_split(fields_get(buffer_str(&fetch->answer.lines), STR("Location")), &url) ||
        !names_upstream(url, target->upstream))
        return;
    struct str base = target->path, prefix = STR("");
    base.size -= str_ends_with(base, STR("/"));
    bool is_below_base = str_starts_with(url.rest, base) &&
                         (url.rest.size == base.size || str_contains(STR("/?#"), url.rest.data[base.size]));
    if (base.data && is_below_base) {
        prefix = own_prefix;
        url.rest = str_skip(url.rest, base.size);
    }
    fields_remove(lines, STR("Location"));
    buffer_add(lines, STR("Location: "));
    escape_path(lines, prefix);
    path_join(lines, prefix.size > 0 ? STR("") : STR("/"),
              url.rest); /* never "//", which would name a host */
    buffer_add(lines, STR("\r\n"));
}

bool forward_copy_head(struct buffer *out, const struct fetch *fetch, struct str prefix)
{
    struct noted_fields noted = copy_and_note(out, buffer_str(&fetch->answer.lines));
    if (noted.has_location)
        map_location_back(out, fetch, prefix);
    if (!noted.has_date)
        fields_add(out, STR("Date"), headers_date());
    return fetch->answer.status == 304 ||
           !(noted.destination.data || noted.wants_no_buffering || fetch->is_endless);
}

/* If the request's body has not ended, the rest of it passes through the tunnel like any other bytes. */
static struct far_end *open_tunnel(struct forwarding *forwarding)
{
    struct upload *upload = &forwarding->exchange->upload;
    queue_move(&forwarding->fetch->upload, &upload->data);
    struct far_end *end = fetch_open_tunnel(forwarding->fetch);
    if (end) {
        upload->pending = false;
        upload_drop(forwarding->exchange);
    }
    return end;
}

outcome forward_respond(struct forwarding *forwarding)
{
    struct exchange *exchange = forwarding->exchange;
    const struct answer *answer = &forwarding->fetch->answer;
    struct str fields = buffer_str(&answer->lines);
    struct response response = {.status = answer->status,
                                .reason = buffer_str(&answer->reason),
                                .keeps_own_fields = true,
                                .is_endless = forwarding->fetch->is_endless,
                                .body = &forwarding->body,
                                .length = answer->length};
    if (answer->status == 101 || answer->status == 426)
        response.upgrade = fields_get(fields, STR("Upgrade"));
    if (answer->status == 101 && (!response.upgrade.data || forward_is_barred_upgrade(response.upgrade)))
        return refuse(exchange, "it switched to a protocol that was not offered", response.upgrade);

    struct buffer *lines = headers_begin();
    struct noted_fields noted = copy_and_note(lines, fields);
    if (noted.has_location)
        map_location_back(lines, forwarding->fetch, target_prefix(&exchange->target));
    if (exchange->site->has_proxy_cache)
        proxy_cache_note_answer(exchange, answer->status, buffer_str(lines), !noted.destination.data);
    if (noted.destination.data)
        return send_on(exchange, fields, noted.destination);
    response.has_date = noted.has_date;
    bool is_live = response.is_endless || noted.wants_no_buffering;
    forwarding->may_spill = exchange->target.route->buffers && !is_live;
    if (!is_live && forward_settle_compression(exchange, answer, lines)) {
        response.length = LENGTH_UNKNOWN;
        if (!(response.body = gzip_body_create(exchange, &forwarding->body, forwarding)))
            return 503;
    }
    if (answer->status == 101 && !(response.far_end = open_tunnel(forwarding)))
        return 503;
    respond(exchange, lines, response);
    return SETTLED;
}
