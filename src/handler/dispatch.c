#include "handler/dispatch.h"

#include <assert.h>

#include "core/respond.h"
#include "core/routing.h"
#include "files/cache.h"
#include "handler/auth.h"
#include "handler/challenge.h"
#include "handler/cors.h"
#include "handler/forward/auth.h"
#include "handler/guard.h"
#include "handler/handlers.h"
#include "handler/redirect.h"
#include "handler/redirect_file.h"
#include "handler/redirect_table.h"
#include "handler/static.h"
#include "handler/status.h"
#include "upstream/fetch.h"

bool dispatch_init(void)
{
    return respond_init() && redirect_files_init() && fetches_init(active_config);
}

static outcome find_site(struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    if (exchange->binding->role == BINDING_STATUS)
        return status_handle(exchange);
    if (active_config->acme.pairs.count > 0 && challenge_answer(exchange))
        return SETTLED;
    const struct claim *claim = routing_find_site(exchange->binding, request->host);
    if (!claim || (request->version == HTTP_3 && !claim->site->tls.http3))
        return 421;
    exchange->site = claim->site;
    exchange->is_alias = claim->is_alias;
    const struct route *route = routing_find_route(claim->site, request->path.text);
    exchange->target = (struct target){.purpose = TARGET_AS_ASKED,
                                       .path = request->path,
                                       .raw_path = request->raw_path,
                                       .query = request->query,
                                       .route = route};
    if (!upload_fits(exchange))
        return 413;
    if (str_equal(request->target, STR("*")))
        return static_answer_options(exchange);
    /* A certificate must be renewable whatever else the site says. */
    if (route && route == claim->site->acme_route)
        return exchange_retarget(exchange, exchange->target, STAGE_CONTENT) ? RETARGETED : 503;
    return PROCEED;
}

static outcome send_content(struct exchange *exchange)
{
    const struct handler *handler = handler_for(exchange);
    outcome result = handler->try_first && !exchange->work ? handler->try_first(exchange) : PROCEED;
    if (result == PROCEED)
        result = exchange->trace ? handler->explain(exchange) : handler->handle(exchange);
    assert(result != PROCEED);
    return result;
}

static bool retarget_to_error_page(struct exchange *exchange)
{
    vector_each (page, &exchange->site->errors) {
        const struct route *route =
            page->status == exchange->failure ? routing_find_route(exchange->site, page->path) : NULL;
        if (route && route->roots.count > 0)
            return exchange_retarget(
                exchange,
                (struct target){.purpose = TARGET_ERROR_PAGE, .path.text = page->path, .route = route},
                STAGE_CONTENT);
    }
    return false;
}

static outcome send_error(struct exchange *exchange)
{
    if (exchange->failure == TURNED_AWAY) {
        forward_auth_send_refusal(exchange);
        return SETTLED;
    }
    bool page_has_failed = exchange->target.purpose == TARGET_ERROR_PAGE;
    if (exchange->site && !page_has_failed && retarget_to_error_page(exchange))
        return RETARGETED;
    exchange->target.purpose = TARGET_AS_ASKED;
    respond_status(exchange, exchange->failure);
    return SETTLED;
}

/* The first failure is the one that the client hears of, even if its page fails too. */
static void fail(struct exchange *exchange, int status)
{
    exchange->stage = STAGE_ERROR;
    exchange_drop_work(exchange);
    if (exchange->failure)
        return;
    exchange->failure = status;
    if (status == 401) {
        auth_report_failure(exchange);
        respond_add_field(exchange, STR("WWW-Authenticate"),
                          STR("Basic realm=\"Restricted\", charset=\"UTF-8\""));
    }
    if (status == 429 && exchange->retry_after > 0)
        buffer_printf(&exchange->extra_lines, "Retry-After: %u\r\n", exchange->retry_after);
    if (status == 405)
        respond_add_field(exchange, STR("Allow"), READING_METHODS);
}

/* Where an exchange goes when a stage proceeds. The content and the error never do. */
static const enum stage next_stage[] = {
    [STAGE_SITE] = STAGE_REDIRECT, [STAGE_REDIRECT] = STAGE_PREFLIGHT, [STAGE_PREFLIGHT] = STAGE_GUARD,
    [STAGE_GUARD] = STAGE_TABLE,   [STAGE_TABLE] = STAGE_CONTENT,
};

static outcome run_stage(struct exchange *exchange)
{
    switch (exchange->stage) {
    case STAGE_SITE:
        return find_site(exchange);
    case STAGE_REDIRECT:
        return redirect_to_canonical(exchange);
    case STAGE_PREFLIGHT:
        return cors_check_preflight(exchange);
    case STAGE_GUARD:
        return guard_target(exchange);
    case STAGE_TABLE:
        return redirect_by_table(exchange);
    case STAGE_CONTENT:
        return send_content(exchange);
    default:
        return send_error(exchange);
    }
}

/* For a new request, and again each time that what it waited for has come. */
static void run_stages(struct exchange *exchange)
{
    assert(!exchange->response.status);
    exchange_in_hand = exchange;
    cache_catch_up();
    if (exchange->trace) /* the stage notes its decisions again */
        exchange->trace->size = exchange->traced_before_stage;
    for (outcome result; (result = run_stage(exchange)) != SETTLED;) {
        if (result == PROCEED)
            exchange->stage = next_stage[exchange->stage];
        else if (result != RETARGETED)
            fail(exchange, result);
        if (exchange->trace)
            exchange->traced_before_stage = exchange->trace->size;
    }
    exchange_in_hand = NULL;
}

void dispatch_request(struct exchange *exchange)
{
    exchange->resume = run_stages;
    routing_identify_client(exchange);
    run_stages(exchange);
}
