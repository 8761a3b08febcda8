#include "conf/upstreams.h"

#include "conf/keys.h"
#include "conf/network_values.h"
#include "conf/nginx_values.h"
#include "conf/routes.h"
#include "conf/values.h"
#include "http/template.h"
#include "http/url.h"

/* "unix:/run/app.sock", or as nginx writes it with a path, "unix:/run/app.sock:/v1/". */
static bool parse_unix_upstream(struct reader *reader, struct str text, struct upstream *upstream,
                                struct str *path)
{
    const char *colon = memchr(text.data + UNIX_SCHEME.size, ':', text.size - UNIX_SCHEME.size);
    struct str rest = colon ? str_skip(text, (size_t)(colon - text.data) + 1) : STR("");
    upstream->authority = text;
    if (colon && (rest.size == 0 || rest.data[0] == '/')) {
        upstream->authority.size -= rest.size + 1;
        *path = rest.size > 0 ? rest : *path;
    }
    return parse_unix_address(reader, upstream->authority, &upstream->address);
}

static bool parse_network_upstream(struct reader *reader, struct str text, struct upstream *upstream,
                                   struct str *path)
{
    struct url_parts url;
    bool has_scheme = url_split(text, &url);
    if (!has_scheme)
        url = url_in_scheme(STR("http"), text);
    else if (upstream->speaks_fastcgi || !url_is_http(url))
        return false;
    bool has_tls = url_is_secure(url);
    upstream->authority = url.authority;
    upstream->port = has_scheme ? url_default_port(has_tls) : 0;
    if (url.rest.size > 0)
        *path = url.rest;

    struct str host;
    if (!host_parse(url.authority, arena_alloc(reader->arena, text.size), &host) ||
        !address_split(url.authority, &host, &upstream->port) || upstream->port == 0)
        return false;
    host = arena_copy(reader->arena, host);
    struct ip ip;
    if (ip_parse(host, &ip))
        address_from_ip(&upstream->address, ip, upstream->port);
    else
        upstream->host = host.data;
    if (has_tls)
        upstream->tls_name = host;
    return true;
}

static bool is_plain_path(struct str path)
{
    for (size_t i = 0; i < path.size; i++)
        if (str_contains(STR(" \t?#"), path.data[i]))
            return false;
    return field_value_is_valid(path);
}

static bool add_target(struct reader *reader, struct str text, bool speaks_fastcgi, proxy_targets *targets)
{
    struct upstream *upstream = arena_alloc(reader->arena, sizeof *upstream);
    struct str path = {0};
    upstream->speaks_fastcgi = speaks_fastcgi;
    if (str_starts_with(text, STR("http://unix:/")))
        text = str_skip(text, strlen("http://"));
    bool parsed = str_starts_with(text, UNIX_SCHEME) ? parse_unix_upstream(reader, text, upstream, &path)
                                                     : parse_network_upstream(reader, text, upstream, &path);
    if (!parsed || !is_plain_path(path) || (speaks_fastcgi && path.data))
        return false;
    *vector_add(reader->arena, targets) = (struct proxy_target){upstream, path};
    return true;
}

static void read_upstream(struct reader *reader, const struct node *node, void *targets)
{
    if (nginx_variable_refuse(reader, node, "the request's path and query are passed on without it"))
        return;
    if (str_ends_with(node->text, STR(";")) || !add_target(reader, node->text, false, targets))
        complain_of_value(reader, node,
                          "http://host:port or https://host, with or without a path, or unix:/path");
}

static void read_php_upstream(struct reader *reader, const struct node *node, void *targets)
{
    if (str_ends_with(node->text, STR(";")) || !add_target(reader, node->text, true, targets))
        complain_of_value(reader, node, "where php-fpm listens, as unix:/path or host:port");
}

static void read_targets(struct reader *reader, const struct node *node, value_reader *read, void *targets)
{
    if (node_is_empty_list(node) || node->items.count > PROXY_TARGETS_MAX)
        complain(reader, node->mark, "'%s' needs from 1 to %d upstreams", reader->key, PROXY_TARGETS_MAX);
    read_each(reader, node, read, targets);
}

void read_upstreams(struct reader *reader, const struct node *node, void *out)
{
    read_targets(reader, node, read_upstream, out);
}

void read_php_upstreams(struct reader *reader, const struct node *node, void *out)
{
    read_targets(reader, node, read_php_upstream, out);
}

static const struct authorities *authorities_for(struct reader *reader, const char *path, struct mark mark)
{
    struct str key = str_from(path ? path : "");
    struct authorities *authorities = dictionary_get(&reader->authorities, key);
    if (!authorities) {
        authorities = arena_alloc(reader->arena, sizeof *authorities);
        *authorities = (struct authorities){path, reader->config->authorities.count, mark};
        *vector_add(reader->arena, &reader->config->authorities) = authorities;
        dictionary_set(&reader->authorities, reader->arena, key, authorities);
    }
    return authorities;
}

/* Links are shared only where they speak the same, and were verified in the same way. */
static const struct upstream *share(struct reader *reader, struct upstream wanted)
{
    struct str identity =
        str_from(arena_printf(reader->arena, "%d %p %.*s %s", wanted.speaks_fastcgi,
                              (const void *)wanted.authorities, STR_ARG(wanted.authority),
                              wanted.address.any.sa_family == AF_UNIX ? wanted.address.local.sun_path : ""));
    struct upstream *upstream = dictionary_get(&reader->upstreams, identity);
    if (!upstream) {
        upstream = arena_alloc(reader->arena, sizeof *upstream);
        *upstream = wanted;
        upstream->number = reader->config->upstreams.count;
        upstream->shares_name = dictionary_get(&reader->upstream_names, wanted.authority) != NULL;
        dictionary_set(&reader->upstream_names, reader->arena, wanted.authority, upstream);
        *vector_add(reader->arena, &reader->config->upstreams) = upstream;
        dictionary_set(&reader->upstreams, reader->arena, identity, upstream);
    }
    return upstream;
}

void upstreams_settle(struct reader *reader, proxy_targets *targets, const char *ca, struct mark mark)
{
    bool any_has_tls = false;
    vector_each (target, targets) {
        struct upstream wanted = *target->upstream;
        if (wanted.tls_name.data)
            wanted.authorities = authorities_for(reader, ca, mark);
        any_has_tls = any_has_tls || wanted.tls_name.data;
        target->upstream = share(reader, wanted);
    }
    if (ca && targets->count > 0 && !any_has_tls)
        complain(reader, mark, "'ca' is for an upstream whose URL begins with https://");
}

static void check_template(struct reader *reader, struct str text, struct mark mark)
{
    struct str rest = text, plain;
    for (enum template_name name; (name = template_next(&rest, &plain)) != TEMPLATE_NONE;) {
        struct str written = {plain.data + plain.size, (size_t)(rest.data - plain.data) - plain.size};
        if (name == TEMPLATE_UNKNOWN)
            complain(reader, mark, "'%.*s' stands for nothing; there are " TEMPLATE_NAMES, STR_ARG(written));
    }
}

void read_request_headers(struct reader *reader, const struct node *node, void *out)
{
    read_header_templates(reader, node, out);
    vector_each (pair, &node->pairs)
        check_template(reader, pair->value->text, pair->value->mark);
}

static void add_field_name(struct reader *reader, const struct node *node, void *list)
{
    if (!field_name_is_valid(node->text) || field_is_hop_by_hop(node->text) || node_is(node, "Host"))
        complain_of_value(reader, node, "the names of fields that say who the user is, such as X-User");
    *vector_add(reader->arena, (strings *)list) = node->text;
}

void read_field_names(struct reader *reader, const struct node *node, void *out)
{
    read_each(reader, node, add_field_name, out);
}

void read_login(struct reader *reader, const struct node *node, void *out)
{
    if (!nginx_variable_refuse(reader, node, "write \"/login?rd={uri}\", with " TEMPLATE_NAMES))
        read_redirect(reader, node, out);
    check_template(reader, node->text, node->mark);
}

void read_forward_auth_url(struct reader *reader, const struct node *node, void *out)
{
    struct forward_auth *check = out;
    check->query = node->text;
    struct str url = arena_copy(reader->arena, str_cut(&check->query, '?'));
    if (!add_target(reader, url, false, &check->targets) || str_contains(check->query, ' ') ||
        !field_value_is_valid(check->query))
        complain_of_value(reader, node, "a URL such as http://127.0.0.1:4180/auth");
}

void read_forward_auth(struct reader *reader, const struct node *node, void *out)
{
    if (node_is_off(node))
        return;
    struct forward_auth *check = arena_alloc(reader->arena, sizeof *check);
    size_t errors_before = reader->error_count;
    if (node->kind == NODE_SCALAR)
        read_forward_auth_url(reader, node, check);
    else
        read_mapping(reader, node, forward_auth_keys, check);
    if (check->targets.count == 0 && reader->error_count == errors_before)
        complain(reader, node->mark, "'forward_auth' needs 'url', such as http://127.0.0.1:4180/auth");
    upstreams_settle(reader, &check->targets, NULL, node->mark);
    *(const struct forward_auth **)out = check;
}
