#include "http/url.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "http/fields.h"

static bool is_scheme(struct str text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum((unsigned char)text.data[i]) && !str_contains(STR("+-."), text.data[i]))
            return false;
    return text.size > 0;
}

struct url_parts url_in_scheme(struct str scheme, struct str text)
{
    struct str authority = str_cut_before(&text, STR("/?#"));
    return (struct url_parts){scheme, authority, text};
}

bool url_split(struct str url, struct url_parts *parts)
{
    struct str scheme = str_cut(&url, ':');
    if (!is_scheme(scheme) || !str_starts_with(url, STR("//")))
        return false;
    *parts = url_in_scheme(scheme, str_skip(url, 2));
    return true;
}

bool url_is_secure(struct url_parts url)
{
    return str_equal_nocase(url.scheme, url_scheme(true));
}

bool url_is_http(struct url_parts url)
{
    return url_is_secure(url) || str_equal_nocase(url.scheme, url_scheme(false));
}

bool url_suits_location(struct str text)
{
    struct url_parts url;
    bool is_url = url_split(text, &url) && url.authority.size + url.rest.size > 0;
    bool is_path = str_starts_with(text, STR("/")) && !str_starts_with(text, STR("//"));
    return (is_url || is_path) && field_value_is_valid(text);
}

struct str query_get(struct str query, struct str name)
{
    while (query.data) {
        struct str value = str_cut(&query, '&');
        if (str_equal(str_cut(&value, '='), name))
            return value;
    }
    return (struct str){0};
}

static bool is_ipv6_address(struct str text)
{
    char copy[INET6_ADDRSTRLEN];
    return str_copy(text, copy, sizeof copy) && inet_pton(AF_INET6, copy, &(struct in6_addr){0}) == 1;
}

bool host_parse(struct str authority, char *out, struct str *host)
{
    bool literal = str_starts_with(authority, STR("["));
    size_t size = 0;
    if (literal)
        out[size++] = '[';
    for (; size < authority.size; size++) {
        char byte = ascii_lower(authority.data[size]);
        if (!ascii_is_digit(byte) && !(byte >= 'a' && byte <= 'z') && byte != '.' && byte != '-' &&
            byte != '_' && byte != '~' && !(literal && byte == ':'))
            break;
        out[size] = byte;
    }
    if (literal) {
        if (size == authority.size || authority.data[size] != ']' ||
            !is_ipv6_address((struct str){out + 1, size - 1}))
            return false;
        out[size++] = ']';
    }
    struct str port = str_skip(authority, size);
    uint64_t number = 0;
    if (port.size > 0 &&
        (port.data[0] != ':' || (port.size > 1 && !str_to_number(str_skip(port, 1), &number))))
        return false;
    if (size > 0 && out[size - 1] == '.')
        size--;
    *host = (struct str){out, size};
    return size > 0 && size <= HOST_SIZE_MAX && number <= UINT16_MAX;
}
