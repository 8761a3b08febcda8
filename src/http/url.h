/* The parts of a URL other than its path. Pure. */
#pragma once

#include "base/str.h"

#define HOST_SIZE_MAX 255
#define HTTP_PORT 80
#define HTTPS_PORT 443

struct url_parts {
    struct str scheme, authority;
    struct str rest; /* empty, or begins with "/", "?" or "#" */
};

/* Splits "scheme://authority/rest", and checks only the scheme. */
bool url_split(struct str url, struct url_parts *parts);

/* Splits "authority/rest", as people type a URL. */
struct url_parts url_in_scheme(struct str scheme, struct str text);

/* Whether the scheme is http or https, and whether it is https. */
bool url_is_http(struct url_parts url);
bool url_is_secure(struct url_parts url);

static inline struct str url_scheme(bool secure)
{
    return secure ? STR("https") : STR("http");
}

static inline uint16_t url_default_port(bool secure)
{
    return secure ? HTTPS_PORT : HTTP_PORT;
}

/* Whether it is a whole URL or a path from the top, and can be the value of a field. */
bool url_suits_location(struct str text);

/* The value of a query's parameter, undecoded, or an absent text. */
struct str query_get(struct str query, struct str name);

/* Writes an authority's host in lower case, without port or final dot. `out` needs room for
 * authority.size bytes. Fails if it is malformed. */
bool host_parse(struct str authority, char *out, struct str *host);
