#include "handler/directory.h"

#include "core/policy.h"
#include "core/respond.h"
#include "files/files.h"
#include "handler/auth.h"
#include "handler/forward/auth.h"
#include "handler/send_file.h"
#include "http/url.h"

#define CREDENTIALS_MAX 16

/* All that decides which entries are shown. A thread gets a copy. */
struct reader {
    const struct site *site;
    const struct route *route;
    struct ip client;
    size_t credential_count;
    const void *credentials[CREDENTIALS_MAX]; /* the password files and applications that know the reader */
};

static bool is_known_to(const struct reader *reader, const void *authority)
{
    bool known = !authority;
    for (size_t i = 0; i < reader->credential_count; i++)
        known = known || reader->credentials[i] == authority;
    return known;
}

static bool passes(const struct reader *reader, const struct guard *guard)
{
    return is_known_to(reader, guard->auth) && is_known_to(reader, guard->forward_auth) &&
           guard_admits(guard, reader->client);
}

static bool may_have(const struct reader *reader, struct str path)
{
    struct policy policy = policy_decide(reader->site, path);
    return passes(reader, &policy.guard) && passes(reader, &policy.inherited_guard);
}

static bool is_hidden_name(struct str url_path)
{
    struct str name =
        str_after_last(str_first(url_path, url_path.size - str_ends_with(url_path, STR("/"))), '/');
    return name.data[0] == '.' && path_is_hidden(url_path);
}

static bool shows(const void *context, struct str url_path, struct str real_path)
{
    const struct reader *reader = context;
    struct str prefix = route_prefix(reader->route, url_path);
    if (!reader->route->dotfiles && is_hidden_name(url_path))
        return false;
    if (!reader->site->has_guards)
        return true;
    if (!may_have(reader, url_path))
        return false;
    if (!real_path.data || str_equal(real_path, str_skip(url_path, prefix.size)))
        return true;
    char joined[POLICY_PATH_MAX];
    if (prefix.size + real_path.size > sizeof joined)
        return false;
    memcpy(mempcpy(joined, prefix.data, prefix.size), real_path.data, real_path.size);
    return may_have(reader, (struct str){joined, prefix.size + real_path.size});
}

static void add_credential(struct reader *reader, const void *authority)
{
    if (reader->credential_count < CREDENTIALS_MAX)
        reader->credentials[reader->credential_count++] = authority;
}

static outcome gather_credentials(struct exchange *exchange, struct reader *reader)
{
    if (!exchange->site->has_guards)
        return PROCEED;
    vector_each (rule, &exchange->site->rules) {
        const struct guard *guard = &rule->policy.guard;
        /* An application is not asked about each entry. It counts only if it guards the listing too. */
        if (guard->forward_auth && forward_auth_has_passed(exchange, guard->forward_auth))
            add_credential(reader, guard->forward_auth);
        if (is_known_to(reader, guard->auth) || reader->credential_count == CREDENTIALS_MAX ||
            !exchange->request.headers[HEADER_AUTHORIZATION].data)
            continue;
        outcome result = auth_check(exchange, guard->auth);
        if (result == PROCEED)
            add_credential(reader, guard->auth);
        else if (result == SETTLED || result == 503) /* a shorter list would look whole */
            return result;
    }
    return PROCEED;
}

/* Readers who pass the same rules share one listing. */
static void classify(const struct reader *reader, struct buffer *out)
{
    buffer_clear(out);
    buffer_add_number(out, (uintptr_t)reader->route);
    if (!reader->site->has_guards)
        return;
    vector_each (rule, &reader->site->rules) {
        const struct guard *guard = &rule->policy.guard;
        if (guard->auth)
            buffer_add_byte(out, is_known_to(reader, guard->auth) ? 'y' : 'n');
        if (guard->forward_auth)
            buffer_add_byte(out, is_known_to(reader, guard->forward_auth) ? 'y' : 'n');
        if (guard->block.count > 0)
            buffer_add_byte(out, passes(reader, &(struct guard){.block = guard->block}) ? 'y' : 'n');
        if (guard->allow.count > 0)
            buffer_add_byte(out, passes(reader, &(struct guard){.allow = guard->allow}) ? 'y' : 'n');
    }
}

static struct listing describe(const struct exchange *exchange, const struct place *place)
{
    struct str accept = exchange->request.headers[HEADER_ACCEPT], query = exchange->target.query;
    struct listing listing = {
        .path = place->path,
        .symlinks = place->route->symlinks,
        .descending = str_equal(query_get(query, STR("order")), STR("desc")),
        .as_json = negotiate_type_weight(accept, STR("application/json")) >
                   negotiate_type_weight(accept, STR("text/html")),
        .shows = shows,
    };
    for (size_t order = 0; order < COUNT(listing_order_names); order++)
        if (str_equal(query_get(query, STR("sort")), str_from(listing_order_names[order])))
            listing.order = order;
    return listing;
}

outcome directory_send_listing(struct exchange *exchange, const struct place *place)
{
    static struct buffer reader_class;
    struct reader reader = {exchange->site, place->route, exchange->client, 0, {0}};
    struct resource *found = NULL;
    outcome result = gather_credentials(exchange, &reader);
    if (result == PROCEED)
        result = place_find(exchange, place, STR(""), &found);
    if (!found || found->kind != RESOURCE_DIRECTORY)
        return result;

    classify(&reader, &reader_class);
    if (reader_class.failed)
        return 503;
    struct listing listing = describe(exchange, place);
    listing.reader = (struct str){(const char *)&reader, sizeof reader};
    listing.reader_class = buffer_str(&reader_class);
    found = files_list(exchange, place->root, found, &listing);
    if (!place_is_file(found))
        return place_outcome(found);

    /* A shared cache would hand one reader's listing to the next. */
    if (exchange->site->has_guards)
        exchange->is_private = true;
    fields_remove(&exchange->extra_lines, STR("Vary")); /* from before a wait for its compression */
    respond_add_field(exchange, STR("Vary"), STR("Accept"));
    return send_listing(exchange, found, listing.as_json);
}
