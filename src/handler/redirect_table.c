#include "handler/redirect_table.h"

#include "handler/redirect.h"
#include "handler/redirect_file.h"
#include "handler/static.h"
#include "http/url.h"

/* A file's last line often takes every path, which cannot be meant for those of a route such as "/api". */
static bool yields_to_route(const struct redirect *redirect, const struct route *route)
{
    struct str rest = redirect->from;
    struct str before_wildcard = str_cut(&rest, '*');
    return str_ends_with(redirect->from, STR("**")) && route->pattern.size > before_wildcard.size;
}

static outcome apply(struct exchange *exchange, const struct redirect *redirect, struct buffer *location)
{
    if (location->failed)
        return 503;
    if (redirect->parameters.count > 0) /* the target has what it wants of them */
        exchange->target.query = (struct str){0};
    if (!redirect->to.data)
        return redirect->status;
    return redirect_sends_away(redirect)
               ? redirect_to_url(exchange, buffer_str(location), redirect->status)
               : redirect_in_place(exchange, buffer_str(location), redirect->status);
}

static outcome consult(struct exchange *exchange, const struct redirect_table *table, const char *file)
{
    static struct buffer location;
    const struct target *target = &exchange->target;
    struct redirect_question question = {url_scheme(exchange->secure), exchange->request.host, target->query,
                                         target->path};
    const struct redirect *redirect = redirects_find(table, &question, &location);
    if (!redirect)
        return PROCEED;
    const struct route *route = redirect->yields_to_files ? target->route : NULL;
    if (route && yields_to_route(redirect, route))
        return PROCEED;
    exchange_trace(exchange, "redirect: %.*s to %.*s, with %d%s (%s:%u)\n", STR_ARG(redirect->from),
                   STR_ARG(redirect->to.data ? buffer_str(&location) : STR("no page")), redirect->status,
                   route ? " unless there is a file" : "", file, redirect->line);
    outcome result = route && !route->is_internal ? static_try(exchange) : PROCEED;
    return result == PROCEED ? apply(exchange, redirect, &location) : result;
}

outcome redirect_by_table(struct exchange *exchange)
{
    const struct site *site = exchange->site;
    const struct redirect_table *table = site->redirects;
    const struct private_file *file = site->redirect_file;
    if ((!table && !file) || exchange->retargets > 0 || exchange->is_rewritten)
        return PROCEED;
    outcome result = file ? redirect_file_get(exchange, file, &table) : PROCEED;
    return table ? consult(exchange, table, file ? file->path.data : site->mark.file) : result;
}
