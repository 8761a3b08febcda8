#include "acme/https.h"

#include <ctype.h>
#include <errno.h>

#include "acme/json.h"
#include "http/date.h"
#include "http/url.h"
#include "io/pool.h"
#include "upstream/fetch.h"

#define PATIENCE (30 * SECOND)
#define BODY_SIZE_MAX MIB
#define HOSTS_MAX 8
#define USER_AGENT "User-Agent: stoker/" PACKAGE_VERSION "\r\n"

/* Fetches go only to upstreams that were counted at the start, and a directory may name any host. So these
 * are counted blank, and filled in as hosts turn up. */
static struct host {
    struct upstream upstream;
    char authority[HOST_SIZE_MAX + sizeof "[]:65535"], name[HOST_SIZE_MAX + 1];
} hosts[HOSTS_MAX];

struct call {
    struct fetch_reader reader;
    struct deadline deadline; /* a fetch would wait for a body that drips */
    struct fetch *fetch;
};

bool https_init(const struct config *config, struct problem *problem)
{
    static struct pool_stats stats;
    static struct authorities trusted, *all_trusted[] = {&trusted};
    static struct upstream *upstreams[HOSTS_MAX];
    static const struct config own = {.upstreams = {upstreams, HOSTS_MAX}, .authorities = {all_trusted, 1}};
    trusted.path = config->acme.ca.path;
    for (size_t i = 0; i < HOSTS_MAX; i++) {
        hosts[i].upstream = (struct upstream){.host = hosts[i].name, .authorities = &trusted, .number = i};
        upstreams[i] = &hosts[i].upstream;
    }
    if (!loop_init() || !pool_init(1, &stats))
        return problem_set(problem, PROBLEM_INTERNAL, "cannot set up the client: %s", strerror(errno));
    return fetches_init(&own) ||
           problem_set(problem, PROBLEM_SETTINGS, "cannot read the roots to trust from %s",
                       trusted.path ? trusted.path : "the system's store");
}

static const struct upstream *upstream_for(struct str authority)
{
    for (struct host *host = hosts; host < hosts + HOSTS_MAX; host++) {
        struct upstream *upstream = &host->upstream;
        if (upstream->authority.data && str_equal(upstream->authority, authority))
            return upstream;
        if (upstream->authority.data)
            continue;
        struct str name;
        upstream->port = HTTPS_PORT;
        if (!host_parse(authority, host->authority, &name) ||
            !address_split(authority, &name, &upstream->port) ||
            !str_copy(name, host->name, sizeof host->name) ||
            !str_copy(authority, host->authority, sizeof host->authority))
            return NULL;
        upstream->authority = str_from(host->authority);
        upstream->tls_name = str_from(host->name);
        return upstream;
    }
    return NULL;
}

static bool is_usable(struct str url)
{
    for (size_t i = 0; i < url.size; i++)
        if (!isgraph((unsigned char)url.data[i]))
            return false;
    return url.size < URL_SIZE_MAX && str_starts_with(url, STR("https://"));
}

static bool aim(const char *url, struct proxy_target *target, struct outgoing *request)
{
    struct url_parts parts;
    if (!is_usable(str_from(url)) || !url_split(str_from(url), &parts) ||
        parts.authority.size >= sizeof hosts->authority)
        return false;
    request->query = parts.rest;
    request->path = str_cut(&request->query, '?');
    if (request->path.size == 0)
        request->path = STR("/");
    return (target->upstream = upstream_for(parts.authority)) != NULL;
}

static size_t room_left(struct fetch_reader *reader)
{
    size_t size = CONTAINER_OF(reader, struct call, reader)->fetch->answer.content.size;
    return BODY_SIZE_MAX - MIN(size, BODY_SIZE_MAX);
}

static void on_changed(struct fetch_reader *reader)
{
    if (CONTAINER_OF(reader, struct call, reader)->fetch->phase == FETCH_OVER || room_left(reader) == 0)
        loop_stop();
}

static void on_overdue(struct deadline *deadline UNUSED)
{
    loop_stop();
}

static bool take_answer(struct call *call, const char *url, struct reply *reply, struct problem *problem)
{
    struct answer *answer = &call->fetch->answer;
    const struct dial *dial = &call->fetch->dial;
    if (dial->step)
        return problem_set(problem, PROBLEM_UNREACHABLE, "%s: %s: %s", url, dial->step, dial->cause);
    if (room_left(&call->reader) == 0)
        return problem_set(problem, PROBLEM_PROTOCOL, "%s: the answer is larger than the limit of 1 MiB",
                           url);
    if (answer->failure || !answer->complete)
        return problem_set(problem, PROBLEM_UNREACHABLE, "%s: no whole answer: %s", url,
                           answer->failure ? answer->failure : "timed out");
    buffer_add(&reply->lines, buffer_str(&answer->lines));
    queue_drain(&reply->body, &answer->content);
    if (reply->lines.failed || reply->body.failed)
        return problem_out_of_memory(problem);
    reply->status = answer->status;
    reply->json = json_loadb(buffer_str(&reply->body).data, reply->body.size, 0, NULL);
    return true;
}

bool https_request(const char *method, const char *url, struct str body, struct reply *reply,
                   struct problem *problem)
{
    static _Atomic uint64_t turns;
    struct proxy_target target = {0};
    struct fetch_order order = {
        .targets = &(proxy_targets){&target, 1},
        .codec = &http1_codec,
        .request = {.method = str_from(method),
                    .lines = body.data ? STR(USER_AGENT "Content-Type: application/jose+json\r\n")
                                       : STR(USER_AGENT),
                    .has_body = body.data != NULL,
                    .body_size = body.data ? body.size : UINT64_MAX},
        .is_safe = !body.data,
        .patience = PATIENCE,
        .stall_time = PATIENCE,
    };
    reply_free(reply);
    if (!aim(url, &target, &order.request))
        return problem_set(problem, PROBLEM_PROTOCOL,
                           "the authority names '%.200s', where a URL with https is due", url);
    struct call call = {.reader = {.changed = on_changed, .room = room_left}, .deadline.passed = on_overdue};
    if (!(call.fetch = fetch_start(&order, &call.reader)))
        return problem_out_of_memory(problem);
    call.fetch->upload_ended = true;
    bool answered = !body.data || queue_add(&call.fetch->upload, body) || problem_out_of_memory(problem);
    if (answered) {
        deadline_set(&call.deadline, clock_now() + 2 * PATIENCE);
        loop_run(&turns);
        deadline_clear(&call.deadline);
        answered = take_answer(&call, url, reply, problem);
    }
    fetch_release(call.fetch);
    return answered;
}

void https_hang_up(void)
{
    while (links_make_room())
        continue;
}

bool reply_is_refusal(const struct reply *reply)
{
    return reply->status / 100 == 4 && reply->status != 408 && reply->status != 429 &&
           !json_has(reply->json, "type", "urn:ietf:params:acme:error:badNonce");
}

struct str reply_field(const struct reply *reply, const char *name)
{
    return fields_get(buffer_str(&reply->lines), str_from(name));
}

bool reply_location(const struct reply *reply, char url[static URL_SIZE_MAX])
{
    struct str location = reply_field(reply, "Location");
    return is_usable(location) && str_copy(location, url, URL_SIZE_MAX);
}

time_t reply_retry_after(const struct reply *reply, time_t least, time_t most)
{
    struct str text = reply_field(reply, "Retry-After");
    uint64_t seconds = 0;
    time_t moment;
    if (text.data && !str_to_number(text, &seconds) && date_parse(text, &moment))
        seconds = (uint64_t)MAX(moment - time(NULL), 0);
    return MAX(least, (time_t)MIN(seconds, (uint64_t)most));
}

void reply_free(struct reply *reply)
{
    buffer_free(&reply->lines);
    buffer_free(&reply->body);
    json_decref(reply->json);
    *reply = (struct reply){0};
}
