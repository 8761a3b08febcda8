#include "conf/routes.h"

#include <limits.h>

#include "conf/keys.h"
#include "conf/nginx_values.h"
#include "conf/upstreams.h"
#include "conf/values.h"
#include "http/path.h"
#include "http/php_names.h"
#include "http/status.h"
#include "http/url.h"

#define FILE_OPTIONS "index,listing,clean_urls,dotfiles,symlinks"
#define UPSTREAM_OPTIONS "buffer,request_headers,proxy_cache"
#define KIND_KEYS "root,proxy,php,redirect,respond"

/* The keys that make each kind of route, and those that may stand beside them. */
static const struct {
    const char *keys, *options;
} kinds[] = {
    [ROUTE_FILES] = {"root", FILE_OPTIONS ",spa,internal"},
    [ROUTE_PROXY] = {"proxy", UPSTREAM_OPTIONS ",ca,internal"},
    [ROUTE_FILES_ELSE_PROXY] = {"root,proxy", FILE_OPTIONS "," UPSTREAM_OPTIONS ",ca,internal"},
    [ROUTE_PHP] = {"root,php", FILE_OPTIONS "," UPSTREAM_OPTIONS ",internal"},
    [ROUTE_REDIRECT] = {"redirect", "status,internal"},
    [ROUTE_RESPOND] = {"respond", "status,type,internal"},
};

const struct root *root_for(struct reader *reader, struct str path, struct mark mark)
{
    struct root *root = dictionary_get(&reader->roots, path);
    if (!root) {
        root = arena_alloc(reader->arena, sizeof *root);
        *root = (struct root){
            .path = arena_copy(reader->arena, path), .number = reader->config->roots.count, .mark = mark};
        *vector_add(reader->arena, &reader->config->roots) = root;
        dictionary_set(&reader->roots, reader->arena, root->path, root);
    }
    return root;
}

void read_root(struct reader *reader, const struct node *node, void *out)
{
    const char *path = NULL;
    read_path(reader, node, &path);
    if (path)
        *(const struct root **)out = root_for(reader, str_from(path), node->mark);
}

static void add_root(struct reader *reader, const struct node *node, void *route)
{
    read_root(reader, node, vector_add(reader->arena, &((struct route *)route)->roots));
}

void read_roots(struct reader *reader, const struct node *node, void *out)
{
    if (node_is_empty_list(node))
        complain(reader, node->mark, "'root' is empty; give a directory");
    read_each(reader, node, add_root, out);
}

static void add_index(struct reader *reader, const struct node *node, void *list)
{
    struct str name = node->text;
    if (node->is_null || name.size == 0 || name.size > NAME_MAX || str_contains(name, '/') ||
        node_is(node, ".,..,true,yes,on") || str_ends_with(name, STR(";")))
        complain_of_value(reader, node, "a file's name without a slash, such as index.html");
    else if (memmem(name.data, strcspn(name.data, " "), ".", 1) && str_contains(name, ' '))
        complain_of_value(reader, node, "a list for several names, such as [index.html, index.htm]");
    *vector_add(reader->arena, (strings *)list) = name;
}

void read_index(struct reader *reader, const struct node *node, void *out)
{
    *(strings *)out = (strings){0};
    if (!node_is_off(node))
        read_each(reader, node, add_index, out);
}

void read_symlinks(struct reader *reader, const struct node *node, void *out)
{
    *(enum symlinks *)out = read_choice(reader, node, (const char *[]){"inside", "follow", "never", NULL},
                                        "inside, follow or never");
}

void read_redirect(struct reader *reader, const struct node *node, void *out)
{
    if (nginx_variable_refuse(reader, node,
                              "leave it out: the rest of the path and the query are appended, and 'tls' and "
                              "'aliases' redirect to HTTPS and to the main name"))
        return;
    struct str target = node->text;
    if (!url_suits_location(target) || str_ends_with(target, STR(";")))
        complain_of_value(reader, node, "a path such as /new, or a URL such as https://example.org");
    *(struct str *)out = target;
}

static bool parse_url_path(struct reader *reader, struct str text, struct str *path)
{
    struct path parsed;
    if (!path_parse(text, arena_alloc(reader->arena, text.size), &parsed) || parsed.had_dot_segment ||
        text.size > PATH_SIZE_MAX || str_contains(text, '?'))
        return false;
    *path = parsed.text;
    return true;
}

bool read_url_path(struct reader *reader, const struct node *node, struct str text, struct str *path)
{
    bool is_sound = parse_url_path(reader, text, path) && !str_contains(text, '*');
    if (!is_sound)
        complain_of_value(reader, node,
                          "a path that begins with '/' and has no wildcard, query or dot segment");
    return is_sound;
}

static bool read_route_pattern(struct reader *reader, const struct node *node, struct str text,
                               struct str *pattern)
{
    if (!str_contains(text, '*') && !strcasestr(text.data, "%2A"))
        return read_url_path(reader, node, text, pattern);
    bool is_sound = parse_url_path(reader, text, pattern) && !strcasestr(text.data, "%2A");
    for (struct str rest = text, segment; (segment = path_next_segment(&rest)).size > 0;)
        is_sound = is_sound && (segment.size == 1 || !str_contains(segment, '*'));
    if (!is_sound)
        complain_of_value(reader, node,
                          "a path such as /api/*/events, whose only wildcard is '*' for one whole segment "
                          "(a route takes all below its path anyway)");
    return is_sound;
}

static void check_status(struct reader *reader, const struct node *node, struct route *route)
{
    const struct node *status = node_find(node, "status");
    if (!status)
        route->status = route->kind == ROUTE_REDIRECT ? 301 : 200;
    else if (route->kind == ROUTE_REDIRECT && !node_is(status, "301,302,303,307,308"))
        complain(reader, status->mark, "a redirect's 'status' is 301, 302, 303, 307 or 308");
    else if (route->status < 200 || route->status >= STATUS_LIMIT)
        complain(reader, status->mark, "'status' needs a number from 200 to 599");
    else if (!status_allows_body((int)route->status) && route->text.size > 0)
        complain(reader, status->mark, "an answer with this status has no text; write respond: \"\"");
}

static bool has_keys_of_kind(const struct node *node, enum route_kind kind)
{
    for (struct str names = str_from(KIND_KEYS); names.data;) {
        char name[sizeof KIND_KEYS];
        str_copy(str_cut(&names, ','), name, sizeof name);
        if ((node_find(node, name) != NULL) != str_list_has(str_from(kinds[kind].keys), str_from(name)))
            return false;
    }
    return true;
}

/* Returns whether the mapping has any of the keys that say what a route does. */
static bool complain_of_kind(struct reader *reader, const struct node *node)
{
    const struct pair *first = NULL, *last = NULL;
    vector_each (pair, &node->pairs) {
        if (str_list_has(str_from(KIND_KEYS), pair->key->text)) {
            first = first ? first : pair;
            last = pair;
        }
    }
    if (first != last)
        complain(reader, last->value->mark,
                 "a route has only one of root, proxy, redirect and respond, or root with proxy or php; "
                 "remove '%s' or '%s'",
                 first->key->text.data, last->key->text.data);
    else if (first)
        complain(reader, first->key->mark, "'php' goes with 'root', the directory that holds the scripts");
    return first != NULL;
}

/* `fitting` lists those that may stand in the mapping. */
static void check_options(struct reader *reader, const struct node *node, const char *fitting)
{
    vector_each (pair, &node->pairs) {
        struct str name = pair->key->text;
        size_t kind = 0;
        while (kind < COUNT(kinds) && !str_list_has(str_from(kinds[kind].options), name))
            kind++;
        if (name.size == 0 || kind == COUNT(kinds) || str_list_has(str_from(fitting), name))
            continue;
        if (node_find(node, kinds[kind].keys))
            complain(reader, pair->key->mark,
                     "'%s' has no use here, where the application gets what is missing; remove it",
                     name.data);
        else
            complain(reader, pair->key->mark, "'%s' goes with '%s', which is not beside it", name.data,
                     kinds[kind].keys);
    }
}

static void settle_index(struct reader *reader, const struct node *node, struct route *route)
{
    const struct node *written = node_find(node, "index");
    bool names_script = false;
    vector_each (name, &route->index)
        names_script = names_script || php_is_script(*name);
    if (names_script && route->kind != ROUTE_PHP)
        complain(reader, written->mark,
                 "this index would be sent as source; to run it, add 'php: unix:/run/php/php-fpm.sock' "
                 "beside 'root'");
    if (names_script || route->kind != ROUTE_PHP)
        return;
    strings others = route->index;
    route->index = written ? others : (strings){0};
    *vector_add(reader->arena, &route->index) = STR("index.php");
    if (!written)
        *vector_add(reader->arena, &route->index) = others.items[0];
}

/* Returns whether the mapping has one of the keys that say what a route does. */
static bool settle_kind(struct reader *reader, const struct node *node, struct route *route)
{
    size_t kind = 0;
    while (kind < COUNT(kinds) && !has_keys_of_kind(node, kind))
        kind++;
    if (kind == COUNT(kinds)) {
        bool has_any = complain_of_kind(reader, node);
        if (!has_any)
            check_options(reader, node, "");
        return has_any;
    }
    route->kind = kind;
    if (kind == ROUTE_REDIRECT)
        route->redirect_mark = node_find(node, "redirect")->mark;
    check_options(reader, node, kinds[kind].options);
    check_status(reader, node, route);
    settle_index(reader, node, route);
    const struct node *ca = node_find(node, "ca");
    upstreams_settle(reader, &route->targets, route->ca, ca ? ca->mark : node->mark);
    return true;
}

static void add_route(struct reader *reader, struct site *site, struct route *route, struct str path,
                      bool exact, struct mark mark)
{
    if (!exact && str_ends_with(path, STR("/")))
        path.size--;
    struct str reach = exact ? path : str_from(arena_printf(reader->arena, "%.*s/**", STR_ARG(path)));
    path_values *rivals = path_tree_place(&site->route_tree, reader->arena, reach);
    vector_each (rival, rivals) {
        if (str_equal(((const struct route *)*rival)->pattern, path)) {
            complain(reader, mark, "the site has two routes for '%s'; keep one", route->name.data);
            break;
        }
    }
    *vector_add(reader->arena, rivals) = route;
    *vector_add(reader->arena, &site->routes) = route;
    site->has_php = site->has_php || route->kind == ROUTE_PHP;
    site->has_proxy_cache = site->has_proxy_cache || route->cache;
    route->is_exact = exact;
    route->pattern = route->prefix = path;
    route->has_wildcard = str_contains(path, '*');
    /* An exact path names one file, which is looked for under its own name. */
    if (exact && route->roots.count > 0)
        route->prefix.size -= str_after_last(path, '/').size + 1;
    if (!exact && path.size == 0)
        site->default_route = route;
}

void read_routes(struct reader *reader, const struct node *node, void *site)
{
    expect_mapping(reader, node);
    vector_each (pair, &node->pairs) {
        struct route *route = arena_alloc(reader->arena, sizeof *route);
        route->name = pair->key->text;
        size_t errors_before = reader->error_count;
        read_mapping(reader, pair->value, route_keys, route);
        if (!settle_kind(reader, pair->value, route) && reader->error_count == errors_before)
            complain(reader, pair->key->mark, "the route needs one of root, proxy, redirect and respond");
        bool exact = str_starts_with(route->name, STR("="));
        struct str path;
        if (read_route_pattern(reader, pair->key, str_trim(str_skip(route->name, exact)), &path))
            add_route(reader, site, route, path, exact, pair->key->mark);
    }
}

void routes_finish(struct reader *reader, const struct node *node, struct site *site)
{
    site->top.name = STR("/");
    if (settle_kind(reader, node, &site->top))
        add_route(reader, site, &site->top, STR("/"), false, node->mark);
    if (site->acme_root) {
        struct route *route = arena_alloc(reader->arena, sizeof *route);
        route->name = STR(ACME_PREFIX);
        *vector_add(reader->arena, &route->roots) = site->acme_root;
        add_route(reader, site, route, route->name, false, site->acme_root->mark);
        route->prefix = STR(""); /* certbot writes the whole path under its web root */
        site->acme_route = route;
    }
}
