#include "handler/forward/request.h"

#include "base/escape.h"
#include "core/expand.h"
#include "core/policy.h"
#include "handler/forward/auth.h"
#include "handler/forward/variables.h"
#include "http/url.h"

/* CGI and its heirs read "X_Forwarded_For" as "X-Forwarded-For". */
static char as_applications_read(char byte)
{
    return (char)(byte == '_' ? '-' : ascii_lower(byte));
}

static bool begins_like(struct str name, struct str prefix)
{
    for (size_t i = 0; i < prefix.size; i++)
        if (i == name.size || as_applications_read(name.data[i]) != as_applications_read(prefix.data[i]))
            return false;
    return true;
}

static bool is_named(struct str name, struct str other)
{
    return name.size == other.size && begins_like(name, other);
}

static const struct field *find_field(const field_list *fields, struct str name)
{
    vector_each (field, fields)
        if (is_named(name, field->name))
            return field;
    return NULL;
}

bool forward_is_among(struct str names, struct str name)
{
    while (names.data)
        if (is_named(name, str_cut(&names, ',')))
            return true;
    return false;
}

bool forward_sets_field(const struct route *route, struct str name)
{
    return find_field(&route->request_headers, name) != NULL;
}

static bool is_always_withheld(struct str name)
{
    static const struct str names[] = {
        /* We write these ourselves. */
        STR_INIT("host"),
        STR_INIT("cookie"),
        STR_INIT("content-length"),
        STR_INIT("transfer-encoding"),
        STR_INIT("x-forwarded-for"),
        STR_INIT("x-forwarded-proto"),
        STR_INIT("x-forwarded-host"),
        STR_INIT("x-real-ip"),
        /* We have seen to the one, and drop what the other announces. */
        STR_INIT("expect"),
        STR_INIT("trailer"),
        /* It would set HTTP_PROXY in an application's environment. */
        STR_INIT("proxy"),
    };
    for (size_t i = 0; i < COUNT(names); i++)
        if (is_named(name, names[i]))
            return true;
    return field_is_hop_by_hop(name);
}

/* An application believes these to come from its proxy. The last two steer X-Accel-Redirect in Rack. */
static bool is_for_proxies_only(struct str name)
{
    return begins_like(name, STR("x-forwarded-")) || is_named(name, STR("forwarded")) ||
           is_named(name, STR("x-sendfile-type")) || is_named(name, STR("x-accel-mapping"));
}

bool forward_steers_application(const struct exchange *exchange, struct str name)
{
    if (is_for_proxies_only(name))
        return exchange->via_trusted_proxy && !is_named(name, STR("x-forwarded-for"));
    /* Some frameworks take these from anyone, in place of the host, the scheme, the path or the method. */
    return begins_like(name, STR("x")) &&
           forward_is_among(STR("x-host,x-scheme,x-url-scheme,x-original-host,x-original-url,x-rewrite-url,"
                                "x-script-name,x-http-method,x-http-method-override,x-method-override"),
                            name);
}

static bool is_passed_on(const struct exchange *exchange, struct str name)
{
    vector_each (vouched, &exchange->site->vouched_fields)
        if (is_named(name, *vouched))
            return false;
    return !is_always_withheld(name) && (exchange->via_trusted_proxy || !is_for_proxies_only(name)) &&
           !str_list_has(exchange->request.headers[HEADER_CONNECTION], name);
}

static void add_client_fields(struct buffer *out, const struct exchange *exchange, const field_list *own)
{
    const struct request *request = &exchange->request;
    for (size_t i = 0; i < request->field_count; i++) {
        struct field field = request_field(request, i);
        if (is_passed_on(exchange, field.name) && !find_field(own, field.name))
            fields_add(out, field.name, field.value);
    }
    if (request->headers[HEADER_COOKIE].data) /* HTTP/2 sends it in crumbs */
        fields_add(out, STR("Cookie"), request->headers[HEADER_COOKIE]);
}

static void add_forwarded_fields(struct buffer *out, const struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    struct str earlier = exchange->via_trusted_proxy ? request->headers[HEADER_FORWARDED_FOR] : STR("");
    struct str peer = ip_is_local_socket(exchange->peer) ? STR("") : ip_text(exchange->peer);
    if (earlier.size + peer.size > 0) {
        buffer_add(out, STR("X-Forwarded-For: "));
        buffer_add(out, earlier);
        buffer_add(out, earlier.size > 0 && peer.size > 0 ? STR(", ") : STR(""));
        buffer_add(out, peer);
        buffer_add(out, STR("\r\n"));
    }
    fields_add(out, STR("X-Forwarded-Proto"), url_scheme(exchange->secure));
    struct str host = exchange->via_trusted_proxy && request->headers[HEADER_FORWARDED_HOST].data
                          ? request->headers[HEADER_FORWARDED_HOST]
                          : request->authority;
    if (host.data)
        fields_add(out, STR("X-Forwarded-Host"), host);
    if (!ip_is_local_socket(exchange->client))
        fields_add(out, STR("X-Real-IP"), ip_text(exchange->client));
}

void forward_add_fields(struct buffer *out, const struct exchange *exchange, const field_list *own)
{
    add_client_fields(out, exchange, own);
    add_forwarded_fields(out, exchange);
}

bool forward_removes_prefix(const struct route *route)
{
    struct str replacement = route->targets.items[0].path;
    replacement.size -= str_ends_with(replacement, STR("/"));
    return replacement.data && route->prefix.size > 0 && !route->is_exact &&
           !str_equal(replacement, route->prefix);
}

static void add_prefix(struct buffer *out, const struct exchange *exchange)
{
    struct str name = STR("X-Forwarded-Prefix");
    struct str earlier = exchange->via_trusted_proxy ? request_get(&exchange->request, name) : STR("");
    earlier.size -= str_ends_with(earlier, STR("/"));
    if (exchange->via_trusted_proxy)
        fields_remove(out, name);
    buffer_add(out, name);
    buffer_add(out, STR(": "));
    buffer_add(out, earlier);
    escape_path(out, target_prefix(&exchange->target));
    buffer_add(out, STR("\r\n"));
}

/* The route's `request_headers`. A value that comes out empty removes its field. Returns the host. */
static struct str set_own_fields(struct buffer *out, const struct exchange *exchange, struct buffer *host)
{
    static struct buffer value;
    const field_list *own = &exchange->target.route->request_headers;
    vector_each (field, own) {
        struct buffer *expanded = is_named(field->name, STR("Host")) ? host : &value;
        buffer_clear(expanded);
        expand_template(expanded, field->value, exchange, false);
        fields_remove(out, field->name);
        if (expanded != host && expanded->size > 0)
            fields_add(out, field->name, buffer_str(expanded));
        out->failed = out->failed || expanded->failed;
    }
    if (!find_field(own, STR("Host")))
        return exchange->request.authority;
    return host->size > 0 ? buffer_str(host) : (struct str){0};
}

bool forward_is_barred_upgrade(struct str protocol)
{
    return str_list_has(STR("h2c,h2,HTTP,TLS"), str_trim(str_cut(&protocol, '/')));
}

/* Absent if the client has offered nothing that may be passed on. */
static struct str offered_upgrades(const struct exchange *exchange, struct buffer *out)
{
    buffer_clear(out);
    for (struct str list = exchange->request.headers[HEADER_UPGRADE];
         exchange->may_switch_protocols && list.data;) {
        struct str protocol = str_trim(str_cut(&list, ',')), version = protocol;
        if (field_name_is_valid(str_cut(&version, '/')) && !forward_is_barred_upgrade(protocol)) {
            buffer_add(out, out->size > 0 ? STR(", ") : STR(""));
            buffer_add(out, protocol);
        }
    }
    return out->size > 0 ? buffer_str(out) : (struct str){0};
}

bool forward_offers_tunnel(const struct exchange *exchange)
{
    static struct buffer offers;
    return offered_upgrades(exchange, &offers).data;
}

uint16_t forward_port_of(bool secure, struct str authority)
{
    struct str host;
    uint16_t port = url_default_port(secure);
    if (authority.data)
        address_split(authority, &host, &port);
    return port;
}

microseconds forward_patience(const struct exchange *exchange)
{
    microseconds by_rule = policy_for(exchange->site, exchange->request.path.text)->timeout;
    return by_rule ? by_rule : active_config->timeouts.upstream;
}

static void describe_body(const struct exchange *exchange, struct outgoing *request)
{
    const struct upload *upload = &exchange->upload;
    request->has_body = !exchange->is_sent_on && (upload->pending || upload->received > 0);
    request->body_size = exchange->is_sent_on ? LENGTH_UNKNOWN : upload->declared;
    /* One that has been gathered has a length, which many applications need. */
    if (!exchange->is_sent_on && upload->is_framed && !upload->pending)
        request->body_size = upload->received;
}

static bool signs_in_connection(struct str credentials)
{
    while (credentials.data) {
        struct str one = str_trim(str_cut(&credentials, ','));
        one = str_cut(&one, '\t');
        if (str_list_has(STR("NTLM,Negotiate,Kerberos"), str_cut(&one, ' ')))
            return true;
    }
    return false;
}

void forward_name_owner(const struct exchange *exchange, struct fetch_order *order)
{
    order->signs_in = signs_in_connection(exchange->request.headers[HEADER_AUTHORIZATION]);
    /* A proxy's one connection speaks for many people, so there only the credentials show who asks. */
    if (order->signs_in || !exchange->via_trusted_proxy)
        order->owner = (struct link_owner){exchange->connection, exchange->client};
}

bool forward_needs_own_link(const struct exchange *exchange)
{
    if (signs_in_connection(exchange->request.headers[HEADER_AUTHORIZATION]))
        return true;
    struct link_owner owner = {exchange->connection, exchange->client};
    vector_each (target, &exchange->target.route->targets)
        if (link_find_reserved(target->upstream, &owner))
            return true;
    return false;
}

static bool describe(const struct exchange *exchange, enum method method, struct fetch_order *order)
{
    static struct buffer lines, host, upgrades, variables;
    const struct target *target = &exchange->target;
    const struct route *route = target->route;
    *order = (struct fetch_order){
        .targets = &route->targets,
        .codec = &http1_codec,
        .request = {.method = method == METHOD_GET ? STR("GET") : exchange->request.method_name,
                    .path = target->raw_path,
                    .after_prefix = path_after_prefix(target->raw_path, route->prefix),
                    .query = target->query,
                    .upgrade = offered_upgrades(exchange, &upgrades)},
        .is_safe = method != METHOD_OTHER,
        .patience = forward_patience(exchange),
        .stall_time = active_config->timeouts.body,
    };
    describe_body(exchange, &order->request);

    buffer_clear(&lines);
    forward_add_fields(&lines, exchange, &route->request_headers);
    if (forward_removes_prefix(route))
        add_prefix(&lines, exchange);
    forward_auth_add_vouched(&lines, exchange);
    order->request.host = set_own_fields(&lines, exchange, &host);
    order->request.lines = buffer_str(&lines);

    buffer_clear(&variables);
    if (target->purpose == TARGET_SCRIPT) {
        forward_add_variables(&variables, exchange, &order->request);
        order->request.variables = buffer_str(&variables);
        order->codec = &fastcgi_codec;
    }
    return !lines.failed && !upgrades.failed && !variables.failed;
}

bool forward_describe(const struct exchange *exchange, struct fetch_order *order)
{
    bool is_described = describe(exchange, exchange_method(exchange), order);
    if (order->codec == &http1_codec) /* PHP signs no connection in */
        forward_name_owner(exchange, order);
    return is_described;
}

bool forward_describe_as_get(const struct exchange *exchange, struct fetch_order *order)
{
    return describe(exchange, METHOD_GET, order);
}
