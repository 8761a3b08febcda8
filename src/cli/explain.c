#include "cli/explain.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/escape.h"
#include "core/alt_svc.h"
#include "core/metrics.h"
#include "core/policy.h"
#include "core/respond.h"
#include "core/routing.h"
#include "daemon/machine.h"
#include "daemon/privileges.h"
#include "files/files.h"
#include "handler/dispatch.h"
#include "http/status.h"
#include "http/url.h"
#include "proto/h3/service.h"

struct url {
    bool secure;
    struct str authority, target;
    uint16_t port;
    struct ip ip; /* if the host is one */
    bool has_ip;
};

static bool settled;

static bool parse_url(struct str text, struct url *url)
{
    struct url_parts parts;
    if (!url_split(text, &parts))
        parts = url_in_scheme(STR("http"), text);
    if (!url_is_http(parts))
        return false;
    *url = (struct url){
        .secure = url_is_secure(parts), .authority = parts.authority, .target = str_cut(&parts.rest, '#')};
    url->port = url_default_port(url->secure);
    struct str host;
    if (!address_split(url->authority, &host, &url->port) || str_ends_with(url->authority, STR(":")))
        return false;
    url->has_ip = ip_parse(host, &url->ip);
    return host.size > 0;
}

/* No name is resolved, so any address with the port will do; one that knows the host is better. */
static const struct binding *choose_binding(const struct config *config, const struct url *url)
{
    char room[HOST_SIZE_MAX + 8];
    struct str host = {0};
    if (url->authority.size <= sizeof room)
        host_parse(url->authority, room, &host);
    const struct binding *best = NULL;
    int best_score = -1;
    vector_each (each, &config->bindings) {
        const struct binding *binding = *each;
        struct ip ip = address_ip(&binding->endpoint.address);
        if (binding->role != (url->secure ? BINDING_TLS : BINDING_PLAIN) ||
            address_port(&binding->endpoint.address) != url->port)
            continue;
        const struct claim *claim = routing_find_site(binding, host);
        int score = 8 * (url->has_ip && memcmp(&ip, &url->ip, sizeof ip) == 0) +
                    4 * (claim && claim->site->hosts.count > 0) + 2 * (claim != NULL) +
                    address_is_wildcard(&binding->endpoint.address);
        if (score > best_score) {
            best = binding;
            best_score = score;
        }
    }
    return best;
}

static int fill_request(struct request *request, const struct url *url)
{
    request_append(request, &request->method_span, STR("GET"));
    struct buffer target = {0};
    buffer_add(&target, str_starts_with(url->target, STR("/")) ? STR("") : STR("/"));
    escape_url(&target, url->target);
    request_append(request, &request->target_span, buffer_str(&target));
    buffer_free(&target);
    request_add_field(request, STR("Host"), url->authority);
    request_add_field(request, STR("Accept"),
                      STR("text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"));
    request_add_field(request, STR("Accept-Encoding"),
                      url->secure ? STR("gzip, deflate, br, zstd") : STR("gzip, deflate"));
    return request_finish(request);
}

static void on_wake(struct exchange *exchange UNUSED)
{
    settled = true;
    loop_stop();
}

static const struct carrier carrier = {.wake = on_wake};

static const char *reservation_about(const struct exchange *exchange, const struct rule *rule,
                                     struct str sent)
{
    int status = exchange->response.status;
    if (sent.data && !rule_applies(exchange->site, rule, sent))
        return ", but not for the file that is sent";
    if (rule->policy.cache_control.data && !status)
        return ", but its 'cache' does not apply to an application's answer; 'headers: {Cache-Control: ...}' "
               "does, where the application sends none";
    if (rule->policy.cache_control.data && status >= 400)
        return ", but its 'cache' does not apply to an error";
    return "";
}

static void print_decisions(const struct exchange *exchange)
{
    const struct site *site = exchange->site;
    struct str trace = buffer_str(exchange->trace), sent = fields_get(trace, STR("sent"));
    if (!site) {
        printf("site: none takes this host\n");
        return;
    }
    struct str name = site->hosts.count > 0 ? site->hosts.items[0].name : STR("any host");
    printf("site: %.*s (%s:%u)\n", STR_ARG(name), site->mark.file, site->mark.line);
    const struct route *route = routing_find_route(site, exchange->request.path.text);
    printf("route: %s\n", route ? route->name.data : "none");
    vector_each (rule, &site->rules) {
        if (!rule_applies(site, rule, exchange->request.path.text) && !rule_applies(site, rule, sent) &&
            !rule_applies(site, rule, fields_get(trace, STR("really"))))
            continue;
        printf("rule:");
        vector_each (pattern, &rule->patterns)
            printf(" %.*s", STR_ARG(pattern->written));
        printf(" (%s:%u)%s\n", rule->mark.file, rule->mark.line, reservation_about(exchange, rule, sent));
    }
    const struct request_limit *limit = policy_for(site, exchange->request.path.text)->guard.requests;
    if (limit)
        printf("requests: %.*s for each client, and then 429\n", STR_ARG(limit->text));
    if (site->log.access)
        printf("logged in: %s\n", site->log.access->name);
    printf("%.*s", STR_ARG(trace));
}

static void print_fields(struct str lines)
{
    for (struct field field; fields_next(&lines, &field);)
        printf("%.*s: %.*s\n", STR_ARG(field.name), STR_ARG(field.value));
}

static void print_response(const struct exchange *exchange)
{
    const struct response *response = &exchange->response;
    if (!response->status) {
        printf("\nThe upstream decides the status; it has not been asked.\n");
        return;
    }
    printf("\n%d %.*s\n", response->status, STR_ARG(status_reason(response->status)));
    print_fields(headers_lines(response->headers, response->omits_content_fields));
    print_fields(buffer_str(&exchange->extra_lines));
    if (response->length != LENGTH_UNKNOWN)
        printf("Content-Length: %ju\n", (uintmax_t)response->length);
}

static int run_request(const struct binding *binding, const struct url *url)
{
    struct allowance allowance = machine_allowance(active_config);
    struct ip client;
    ip_parse(STR("127.0.0.1"), &client);
    bool serves_http3 = http3_is_built && binding->wants_http3;
    bool ready = loop_init() && pool_init(active_config->limits.disk_threads, &metrics->pool) &&
                 files_init(&allowance.cache) && dispatch_init() && (!serves_http3 || alt_svc_offer(binding));
    struct exchange *exchange = ready ? exchange_create(binding, client, &carrier, NULL) : NULL;
    if (!exchange) {
        fprintf(stderr, "stoker: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    struct buffer trace = {0};
    exchange->trace = &trace;
    int refusal = fill_request(&exchange->request, url);
    upload_begin(exchange, false);
    if (refusal)
        respond_refusal(exchange, refusal);
    else
        dispatch_request(exchange);
    if (!settled)
        loop_run(&metrics->turns);
    print_decisions(exchange);
    print_response(exchange);
    exchange_end(exchange);
    buffer_free(&trace);
    return EXIT_SUCCESS;
}

int explain(const char *file, const char *url_text)
{
    struct url url;
    if (!parse_url(str_from(url_text), &url)) {
        fprintf(stderr, "stoker: '%s' is not a URL such as http://example.org:8080/path\n", url_text);
        return EXIT_USAGE;
    }
    struct buffer errors = {0};
    struct account account;
    const struct binding *binding = NULL;
    active_config = config_load(file, &errors);
    if (active_config && account_find(&account, active_config, &errors)) {
        if (!privileges_drop(&account))
            buffer_printf(&errors, "stoker: cannot become the workers' user: %s\n", strerror(errno));
        else if (!(binding = choose_binding(active_config, &url)))
            buffer_printf(&errors, "stoker: no site in %s listens for %s on port %u\n", file,
                          url_scheme(url.secure).data, url.port);
    }
    log_plainly(buffer_str(&errors));
    buffer_free(&errors);
    return binding ? run_request(binding, &url) : EXIT_FAILURE;
}
