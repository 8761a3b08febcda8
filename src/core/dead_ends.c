#include "core/dead_ends.h"

#include "core/routing.h"
#include "http/path.h"
#include "http/php_names.h"
#include "http/url.h"

#define HOPS_MAX 20 /* after which browsers give up */

static const char *fault_of_page(const struct site *site, struct str path)
{
    const struct route *route = routing_find_route(site, path);
    if (!route || route->roots.count == 0)
        return "lies in no route that has 'root'; add one, such as '=/404.html: {root: DIR}' under 'routes'";
    if (str_ends_with(path, STR("/")) || path.size <= route_prefix(route, path).size)
        return "is a directory; name the file";
    if (site->has_php && php_is_source(str_after_last(path, '/')))
        return "must be a plain file; the root's index.php gets every missing path without it";
    return NULL;
}

/* Whether a URL of this scheme and authority is certain to come back to the site. */
static bool leads_to(const struct site *site, const struct url_parts *url)
{
    bool secure = url_is_secure(*url), has_port = false, has_host = false;
    uint16_t port = url_default_port(secure);
    struct str host;
    if (!url_is_http(*url) || !address_split(url->authority, &host, &port))
        return false;
    vector_each (endpoint, secure ? &site->tls.listen : &site->listen)
        has_port = has_port || address_port(&endpoint->address) == port;
    vector_each (name, &site->hosts)
        has_host = has_host || str_equal_nocase(name->name, host);
    return has_port && has_host;
}

/* Replaces the path with the one that the route sends it to. Fails if that is not in the site. */
static bool follow(const struct site *site, const struct route *route, char room[static PATH_SIZE_MAX],
                   struct str *path)
{
    struct str ending = route->redirect, base = str_cut_before(&ending, STR("?#"));
    struct url_parts url;
    if (url_split(base, &url)) {
        if (!leads_to(site, &url))
            return false;
        base = url.rest.size > 0 ? url.rest : STR("/");
    }
    struct buffer joined = {0};
    struct path next;
    path_join(&joined, base, path_after_prefix(*path, route->prefix));
    bool stays =
        !joined.failed && joined.size <= PATH_SIZE_MAX && path_parse(buffer_str(&joined), room, &next);
    buffer_free(&joined);
    if (stays)
        *path = next.text;
    return stays;
}

static bool redirects_clients(const struct route *route)
{
    return route && route->kind == ROUTE_REDIRECT && !route->is_internal && route->redirect.size > 0;
}

/* A route that only leads into another's circle is not at fault. */
static bool redirects_for_ever(const struct site *site, const struct route *first)
{
    char room[PATH_SIZE_MAX];
    struct str path = first->prefix.size > 0 ? first->prefix : STR("/");
    const struct route *route = routing_find_route(site, path);
    int visits = 0;
    for (int hops = 0; hops < HOPS_MAX; hops++) {
        if (!redirects_clients(route) || !follow(site, route, room, &path))
            return false;
        visits += route == first;
        route = routing_find_route(site, path);
    }
    return visits > 1;
}

void dead_ends_report(const struct config *config, struct buffer *errors)
{
    vector_each (each, &config->sites) {
        const struct site *site = *each;
        if (site->is_faulty)
            continue;
        vector_each (page, &site->errors) {
            const char *fault = page->is_default ? NULL : fault_of_page(site, page->path);
            if (fault)
                config_complain(config, errors, page->mark, "the error page %.*s %s", STR_ARG(page->path),
                                fault);
        }
        vector_each (route, &site->routes)
            if (redirects_clients(*route) && redirects_for_ever(site, *route))
                config_complain(
                    config, errors, (*route)->redirect_mark,
                    "the route '%s' redirects for ever, since %s leads back to it; give that a route "
                    "of its own, or redirect one path alone, as in 'redirects: {/old: /old/home}'",
                    (*route)->name.data, (*route)->redirect.data);
    }
}
