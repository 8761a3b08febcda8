#include "handler/guard.h"

#include "core/policy.h"
#include "core/request_limit.h"
#include "handler/auth.h"
#include "handler/forward/auth.h"
#include "handler/handlers.h"
#include "handler/verdicts.h"
#include "io/network.h"

static const char *key_that_refuses(const struct guard *guard, struct ip client)
{
    if (guard->deny)
        return "deny";
    return networks_contain(guard->block.items, guard->block.count, client) ? "block" : "allow";
}

static outcome count_request(struct exchange *exchange, const struct request_limit *limit)
{
    outcome verdict = verdict_recall(exchange, limit);
    if (verdict != SETTLED)
        return verdict;
    microseconds wait = request_limit_count(limit, exchange->client);
    exchange->retry_after = MAX(exchange->retry_after, (unsigned)howmany(wait, SECOND));
    return verdict_keep(exchange, limit, wait > 0 ? 429 : PROCEED);
}

outcome guard_path(struct exchange *exchange, struct str path)
{
    if (!exchange->site->has_guards)
        return PROCEED;
    const struct policy *policy = policy_for(exchange->site, path);
    /* Nobody is asked for a password that would not let them in. */
    if (!policy_admits(policy, exchange->client)) {
        const struct guard *guard =
            guard_admits(&policy->guard, exchange->client) ? &policy->inherited_guard : &policy->guard;
        exchange_trace(exchange, "refused: by %s, for %.*s\n", key_that_refuses(guard, exchange->client),
                       STR_ARG(path));
        return 403;
    }
    exchange->is_private = exchange->is_private || policy_is_private(policy);
    /* Copies, since a check may ask for another path's policy. */
    const struct guard guards[] = {policy->guard, policy->inherited_guard};
    outcome result = PROCEED;
    /* Before the passwords, so that guesses count. */
    for (size_t i = 0; i < COUNT(guards) && result == PROCEED; i++)
        if (guards[i].requests)
            result = count_request(exchange, guards[i].requests);
    for (size_t i = 0; i < COUNT(guards) && result == PROCEED; i++) {
        if (guards[i].auth)
            result = auth_check(exchange, guards[i].auth);
        if (guards[i].forward_auth && result == PROCEED)
            result = forward_auth_check(exchange, guards[i].forward_auth);
    }
    return result;
}

outcome guard_lax_path(struct exchange *exchange, struct str path)
{
    bool refuses_dots = handler_for(exchange)->has_application;
    outcome result = guard_path(exchange, path);
    if ((!exchange->site->has_guards && !refuses_dots) || !path_is_ambiguous(path))
        return result;

    char room[POLICY_PATH_MAX];
    for (enum lax_reading reading = 0; reading < LAX_READINGS && result == PROCEED; reading++) {
        struct path loose;
        bool stays_below_top = path_loosen(path, reading, room, &loose);
        if (refuses_dots && loose.had_dot_segment)
            return 400;
        if (stays_below_top)
            result = guard_path(exchange, loose.text);
    }
    return result;
}

outcome guard_target(struct exchange *exchange)
{
    bool has_application = handler_for(exchange)->has_application;
    if (!has_application && !exchange->site->has_guards)
        return PROCEED;
    /* An upstream might resolve dot segments differently, and so leave the route. */
    if (has_application && exchange->target.path.had_dot_segment)
        return 400;
    return guard_lax_path(exchange, exchange->target.path.text);
}
