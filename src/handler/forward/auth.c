#include "handler/forward/auth.h"

#include <stdlib.h>

#include "core/blob.h"
#include "core/expand.h"
#include "core/respond.h"
#include "handler/forward/request.h"
#include "handler/forward/response.h"
#include "http/status.h"

#define REFUSAL_SIZE_MAX (256 * KIB)

struct check {
    struct check *next;
    const struct forward_auth *rule;
    struct exchange *exchange;
    struct fetch_reader reader;
    struct fetch *fetch;
    outcome verdict;      /* SETTLED until there is one */
    bool is_of_rewritten; /* an application judges by the path, so it is asked again about a new one */
};

struct checks {
    struct attachment attachment;
    struct check *first;
    const struct check *last_refusal;
};

static struct checks *checks_of(const struct exchange *exchange)
{
    return exchange->checks ? CONTAINER_OF(exchange->checks, struct checks, attachment) : NULL;
}

static struct check *first_check(const struct exchange *exchange)
{
    return exchange->checks ? checks_of(exchange)->first : NULL;
}

static struct check *find(const struct exchange *exchange, const struct forward_auth *rule)
{
    struct check *check = first_check(exchange);
    while (check && (check->rule != rule || check->is_of_rewritten != exchange->is_rewritten))
        check = check->next;
    return check;
}

static void release(struct attachment *attachment)
{
    struct checks *checks = CONTAINER_OF(attachment, struct checks, attachment);
    for (struct check *check; (check = checks->first);) {
        checks->first = check->next;
        fetch_release(check->fetch);
        free(check);
    }
    free(checks);
}

static size_t room_for_refusal(struct fetch_reader *reader)
{
    struct check *check = CONTAINER_OF(reader, struct check, reader);
    bool is_wanted = check->verdict == SETTLED || check->verdict == PROCEED;
    return is_wanted ? REFUSAL_SIZE_MAX + 1 - MIN(check->fetch->answer.content.size, REFUSAL_SIZE_MAX + 1)
                     : 0;
}

static void copy_named(struct buffer *out, const struct check *check, struct str name)
{
    struct field field;
    for (struct str lines = buffer_str(&check->fetch->answer.lines); fields_next(&lines, &field);)
        if (str_equal_nocase(field.name, name))
            fields_add(out, name, field.value);
}

static outcome judge(const struct check *check)
{
    const struct answer *answer = &check->fetch->answer;
    if (answer->head_complete && answer->status / 100 == 2)
        return PROCEED;
    if (answer->content.size > REFUSAL_SIZE_MAX) {
        log_error("forward_auth, for %.*s: its refusal is larger than 256 KiB",
                  STR_ARG(check->exchange->request.raw_path));
        return 502;
    }
    if (check->fetch->phase != FETCH_OVER)
        return SETTLED;
    return answer->complete ? TURNED_AWAY : 502;
}

static void on_fetch_changed(struct fetch_reader *reader)
{
    struct check *check = CONTAINER_OF(reader, struct check, reader);
    struct exchange *exchange = check->exchange;
    if (check->verdict != SETTLED || (check->verdict = judge(check)) == SETTLED)
        return;
    if (check->verdict == PROCEED) /* it may have renewed the session */
        copy_named(&exchange->extra_lines, check, STR("Set-Cookie"));
    exchange->checks->keeps_time = false;
    exchange_wake(exchange); /* so that its own deadline runs again */
    if (!exchange->response.status)
        exchange->resume(exchange);
}

static struct fetch *ask(struct check *check)
{
    static struct field named[] = {{.name = STR_INIT("X-Forwarded-Method")},
                                   {.name = STR_INIT("X-Forwarded-Uri")}};
    static struct buffer lines;
    const struct exchange *exchange = check->exchange;
    buffer_clear(&lines);
    forward_add_fields(&lines, exchange, &(field_list){named, COUNT(named)});
    fields_add(&lines, named[0].name, exchange->request.method_name);
    buffer_printf(&lines, "%.*s: ", STR_ARG(named[1].name));
    (exchange->is_rewritten ? expand_target_uri : expand_uri)(&lines, exchange);
    buffer_add(&lines, STR("\r\n"));
    struct fetch_order order = {
        .targets = &check->rule->targets,
        .codec = &http1_codec,
        .request = {.method = STR("GET"),
                    .path = STR("/"),
                    .after_prefix = STR(""),
                    .query = check->rule->query,
                    .host = exchange->request.authority,
                    .lines = buffer_str(&lines),
                    .body_size = LENGTH_UNKNOWN},
        .is_safe = true,
        .patience = forward_patience(exchange),
        .stall_time = active_config->timeouts.body,
    };
    forward_name_owner(exchange, &order);
    return lines.failed ? NULL : fetch_start(&order, &check->reader);
}

static outcome start(struct exchange *exchange, const struct forward_auth *rule)
{
    struct checks *checks = checks_of(exchange);
    if (!checks && (checks = calloc(1, sizeof *checks))) {
        checks->attachment.release = release;
        exchange->checks = &checks->attachment;
    }
    struct check *check = checks ? malloc(sizeof *check) : NULL;
    if (!check)
        return 503;
    *check = (struct check){.next = checks->first,
                            .rule = rule,
                            .exchange = exchange,
                            .reader = {.changed = on_fetch_changed, .room = room_for_refusal},
                            .verdict = SETTLED,
                            .is_of_rewritten = exchange->is_rewritten};
    if (!(check->fetch = ask(check))) {
        free(check);
        return 503;
    }
    checks->first = check;
    checks->attachment.keeps_time = true;
    return SETTLED;
}

outcome forward_auth_check(struct exchange *exchange, const struct forward_auth *rule)
{
    if (exchange->trace) {
        const struct proxy_target *target = &rule->targets.items[0];
        exchange_trace(exchange,
                       "forward_auth: %.*s%.*s is asked first; this shows what follows if it agrees\n",
                       STR_ARG(target->upstream->authority), STR_ARG(target->path));
        return PROCEED;
    }
    const struct check *check = find(exchange, rule);
    if (!check)
        return start(exchange, rule);
    if (check->verdict == TURNED_AWAY)
        checks_of(exchange)->last_refusal = check;
    return check->verdict;
}

bool forward_auth_has_passed(const struct exchange *exchange, const struct forward_auth *rule)
{
    const struct check *check = find(exchange, rule);
    return check && check->verdict == PROCEED;
}

void forward_auth_add_vouched(struct buffer *out, const struct exchange *exchange)
{
    for (const struct check *check = first_check(exchange); check; check = check->next) {
        if (check->verdict != PROCEED)
            continue;
        vector_each (name, &check->rule->copy) {
            fields_remove(out, *name);
            copy_named(out, check, *name);
        }
    }
}

static void send_to_login(struct exchange *exchange, const struct check *check)
{
    struct buffer *lines = headers_begin();
    buffer_add(lines, STR("Cache-Control: no-store\r\nLocation: "));
    expand_template(lines, check->rule->login, exchange, true);
    buffer_add(lines, STR("\r\n"));
    copy_named(lines, check, STR("Set-Cookie"));
    respond(exchange, lines, (struct response){.status = 302, .keeps_own_fields = true});
}

void forward_auth_send_refusal(struct exchange *exchange)
{
    const struct check *check = checks_of(exchange)->last_refusal;
    struct answer *answer = &check->fetch->answer;
    if (answer->status == 401 && check->rule->login.data) {
        send_to_login(exchange, check);
        return;
    }
    struct buffer content = {0};
    queue_drain(&content, &answer->content);
    struct blob *blob = content.failed ? NULL : blob_from(buffer_str(&content));
    buffer_free(&content);
    if (!blob) {
        respond_status(exchange, 503);
        return;
    }
    struct buffer *lines = headers_begin();
    forward_copy_answer_fields(lines, buffer_str(&answer->lines));
    fields_remove(lines, STR("Date"));
    respond(exchange, lines,
            (struct response){.status = answer->status,
                              .keeps_own_fields = true,
                              .body = &blob->body,
                              .length = status_allows_body(answer->status) ? blob->size : LENGTH_UNKNOWN});
}
