#include "core/request.h"

#include "http/url.h"

static const struct str header_names[HEADER_COUNT] = {
    [HEADER_ACCEPT] = STR_INIT("accept"),
    [HEADER_ACCEPT_ENCODING] = STR_INIT("accept-encoding"),
    [HEADER_AUTHORIZATION] = STR_INIT("authorization"),
    [HEADER_CONNECTION] = STR_INIT("connection"),
    [HEADER_CONTENT_LENGTH] = STR_INIT("content-length"),
    [HEADER_COOKIE] = STR_INIT("cookie"),
    [HEADER_EXPECT] = STR_INIT("expect"),
    [HEADER_FORWARDED_FOR] = STR_INIT("x-forwarded-for"),
    [HEADER_FORWARDED_HOST] = STR_INIT("x-forwarded-host"),
    [HEADER_FORWARDED_PROTO] = STR_INIT("x-forwarded-proto"),
    [HEADER_HOST] = STR_INIT("host"),
    [HEADER_IF_MATCH] = STR_INIT("if-match"),
    [HEADER_IF_MODIFIED_SINCE] = STR_INIT("if-modified-since"),
    [HEADER_IF_NONE_MATCH] = STR_INIT("if-none-match"),
    [HEADER_IF_RANGE] = STR_INIT("if-range"),
    [HEADER_IF_UNMODIFIED_SINCE] = STR_INIT("if-unmodified-since"),
    [HEADER_ORIGIN] = STR_INIT("origin"),
    [HEADER_PREFLIGHT_HEADERS] = STR_INIT("access-control-request-headers"),
    [HEADER_PREFLIGHT_METHOD] = STR_INIT("access-control-request-method"),
    [HEADER_RANGE] = STR_INIT("range"),
    [HEADER_REFERER] = STR_INIT("referer"),
    [HEADER_TRANSFER_ENCODING] = STR_INIT("transfer-encoding"),
    [HEADER_UPGRADE] = STR_INIT("upgrade"),
    [HEADER_USER_AGENT] = STR_INIT("user-agent"),
};

void request_reset(struct request *request)
{
    *request = (struct request){.text = request->text, .fields = request->fields};
    buffer_clear(&request->text);
    buffer_clear(&request->fields);
}

void request_free(struct request *request)
{
    buffer_free(&request->text);
    buffer_free(&request->fields);
}

bool request_close_field(struct request *request)
{
    if (request->field_count == REQUEST_FIELDS_MAX)
        return false;
    buffer_add(&request->fields,
               (struct str){(const char *)&request->open_field, sizeof request->open_field});
    request->field_count = request->fields.size / sizeof request->open_field;
    request->open_field = (struct field_spans){0};
    return true;
}

bool request_add_field(struct request *request, struct str name, struct str value)
{
    request_append(request, &request->open_field.name, name);
    request_append(request, &request->open_field.value, value);
    return request_close_field(request);
}

static const struct field_spans *spans_of(const struct request *request, size_t index)
{
    return (const struct field_spans *)(const void *)request->fields.data + index;
}

struct field request_field(const struct request *request, size_t index)
{
    const struct field_spans *spans = spans_of(request, index);
    return (struct field){request_text(request, spans->name), str_trim(request_text(request, spans->value))};
}

struct str request_get(const struct request *request, struct str name)
{
    for (size_t i = 0; i < request->field_count; i++)
        if (str_equal_nocase(request_text(request, spans_of(request, i)->name), name))
            return request_field(request, i).value;
    return (struct str){0};
}

struct str version_name(enum version version)
{
    static const struct str names[] = {STR_INIT("HTTP/1.1"), STR_INIT("HTTP/1.0"), STR_INIT("HTTP/2.0"),
                                       STR_INIT("HTTP/3.0")};
    return names[version];
}

static enum header identify(struct str name)
{
#pragma GCC unroll 32 /* so that the compiler can test the sizes as it would a switch */
    for (enum header header = 0; header < HEADER_COUNT; header++)
        if (name.size == header_names[header].size &&
            ascii_lower(name.data[0]) == header_names[header].data[0] &&
            str_equal_nocase(name, header_names[header]))
            return header;
    return HEADER_COUNT;
}

static void join_repeats(struct request *request, enum header header)
{
    struct span joined = {0};
    struct str separator = STR("");
    for (size_t i = 0; i < request->field_count; i++) {
        struct field field = request_field(request, i);
        if (str_equal_nocase(field.name, header_names[header])) {
            request_append(request, &joined, separator);
            request_append(request, &joined, field.value);
            separator = header == HEADER_COOKIE ? STR("; ") : STR(", ");
        }
    }
    request->headers[header] = request_text(request, joined);
}

static void index_headers(struct request *request)
{
    uint32_t joined = 0;
    for (size_t i = 0; i < request->field_count; i++) {
        enum header header = identify(request_text(request, spans_of(request, i)->name));
        if (header == HEADER_COUNT || joined & 1U << header)
            continue;
        if (request->headers[header].data) {
            join_repeats(request, header);
            joined |= 1U << header;
        } else {
            request->headers[header] = request_field(request, i).value;
        }
    }
}

static enum method classify(struct str name)
{
    if (str_equal(name, STR("GET")))
        return METHOD_GET;
    if (str_equal(name, STR("HEAD")))
        return METHOD_HEAD;
    return str_equal(name, STR("OPTIONS")) ? METHOD_OPTIONS : METHOD_OTHER;
}

static char *take_room(struct request *request, size_t size)
{
    request->text.size += size;
    return request->text.data + request->text.size - size;
}

static bool set_authority(struct request *request, struct str authority)
{
    request->authority = authority;
    return host_parse(authority, take_room(request, authority.size), &request->host);
}

static bool parse_authority(struct request *request)
{
    struct str host = request->headers[HEADER_HOST], pseudo = request_text(request, request->authority_span);
    if (pseudo.size > 0)
        return (!host.data || str_equal_nocase(host, pseudo)) && set_authority(request, pseudo);
    return host.data ? set_authority(request, host) : request->version == HTTP_1_0;
}

/* "http://host/path" overrides the Host field (RFC 9112, 3.2.2). */
static bool parse_absolute_form(struct request *request)
{
    struct url_parts url;
    bool is_http1 = request->version == HTTP_1_1 || request->version == HTTP_1_0;
    if (!is_http1 || !url_split(request->raw_path, &url) || !url_is_http(url))
        return false;
    request->raw_path = url.rest.size > 0 ? url.rest : STR("/");
    return set_authority(request, url.authority);
}

/* Bytes above 127 have no place in a URL either, but curl and others send them as they are typed. */
static bool has_only_url_bytes(struct str target)
{
    bool sound = true;
    for (size_t i = 0; i < target.size; i++)
        sound &= (unsigned char)target.data[i] > ' ' && target.data[i] != 0x7F;
    return sound;
}

static int parse_target(struct request *request)
{
    request->query = request->target;
    request->raw_path = str_cut(&request->query, '?');
    if (request->method == METHOD_OPTIONS && str_equal(request->target, STR("*"))) {
        request->path.text = STR("/");
        return 0;
    }
    if (!str_starts_with(request->raw_path, STR("/")) && !parse_absolute_form(request))
        return 400;
    if (str_contains(request->query, '#') ||
        !path_parse(request->raw_path, take_room(request, request->raw_path.size), &request->path))
        return 400;
    return request->path.text.size > PATH_SIZE_MAX ? 414 : 0;
}

int request_finish(struct request *request)
{
    /* Room for joined fields and for the decoded path and host, so that the text moves no more. */
    if (request->text.failed || request->fields.failed ||
        !buffer_reserve(&request->text, 2 * (request->text.size + request->field_count) + 1))
        return 503;
    request->method_name = request_text(request, request->method_span);
    request->method = classify(request->method_name);
    request->target = request_text(request, request->target_span);
    index_headers(request);
    if ((request->method == METHOD_OTHER && !field_name_is_valid(request->method_name)) ||
        !has_only_url_bytes(request->target) || !parse_authority(request))
        return 400;
    return str_equal(request->method_name, STR("CONNECT")) ? 405 : parse_target(request);
}
