#include "daemon/acceptor.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/metrics.h"
#include "daemon/balance.h"
#include "daemon/client_limit.h"
#include "files/cache.h"
#include "io/fd_budget.h"
#include "proto/conn.h"
#include "proto/h3/service.h"
#include "upstream/link.h"

#define BATCH_MAX 32
#define FINAL_BATCH 4096
#define COMPLAINT_INTERVAL (60 * SECOND)

/* A listening socket, and the sites behind it. */
struct port {
    struct watcher watcher;
    const struct binding *binding;
};

static struct port *ports;
static size_t port_count;
static struct timer pause_timer;

static void on_stepped_back(struct timer *timer);
static void on_waited_for_room(struct timer *timer);

static struct timer_queue stepping_back = {.duration = MILLISECOND, .expired = on_stepped_back};
static struct timer_queue waiting_for_room = {.duration = 100 * MILLISECOND, .expired = on_waited_for_room};
static const struct timer_queue *pause_reason; /* NULL while it accepts */

#define each_open_port(port)                                                                                 \
    for (struct port *port = ports; port < ports + port_count; port++)                                       \
        if (port->watcher.fd >= 0)

/* A level-triggered listener that cannot be served would fire for ever. */
static void pause_accepting(struct timer_queue *reason)
{
    each_open_port (port)
        loop_unwatch(&port->watcher);
    pause_reason = reason;
    timer_start(&pause_timer, reason);
}

static bool resume_accepting(void)
{
    timer_stop(&pause_timer);
    pause_reason = NULL;
    bool watching = true;
    each_open_port (port)
        watching = loop_watch(&port->watcher, EPOLLIN | EPOLLEXCLUSIVE) && watching;
    if (!watching)
        pause_accepting(&waiting_for_room);
    return watching;
}

static void wait_for_room(const char *cause)
{
    static microseconds quiet_until;
    if (timer_is_due_again(&quiet_until, COMPLAINT_INTERVAL))
        log_warn("new connections have to wait: %s", cause);
    pause_accepting(&waiting_for_room);
}

static bool count_in(struct ip peer)
{
    if (!client_limit_admit(peer)) {
        log_info("closed a connection from %s, which is at limits.per_client", ip_text(peer).data);
        return false;
    }
    metric_add(&metrics->connections, 1);
    metric_add(&metrics->accepted, 1);
    return true;
}

static void admit(int fd, const struct port *port, const struct address *address)
{
    struct ip peer = address_ip(address);
    if (!count_in(peer)) {
        close(fd);
        return;
    }
    fd_budget_take(FD_CLIENT);
    conn_accept(fd, port->binding, peer);
}

/* Returns whether there was one. */
static bool accept_one(const struct port *port)
{
    struct address address = {.size = sizeof address.local};
    int fd = accept4(port->watcher.fd, &address.any, &address.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        admit(fd, port, &address);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS) {
        const char *cause = strerror(errno);
        cache_relieve(errno);
        if (!links_make_room() && !conns_make_room())
            wait_for_room(cause);
    }
    return fd >= 0;
}

static bool is_at_limit(void)
{
    return metrics->connections >= active_config->limits.connections;
}

static bool is_full(void)
{
    return is_at_limit() || fd_budget_left(FD_CLIENT) == 0;
}

/* An idle link to an upstream goes first, since nobody notices its loss. */
static bool make_room(void)
{
    while (!is_at_limit() && fd_budget_left(FD_CLIENT) == 0 && links_make_room())
        continue;
    return !is_full() || conns_make_room() || (is_at_limit() && http3_make_room());
}

bool acceptor_admit_quic(struct ip peer)
{
    if (is_at_limit() && !http3_make_room() && !conns_make_room()) {
        log_info("refused a connection from %s, since a worker is at limits.connections", ip_text(peer).data);
        return false;
    }
    return count_in(peer);
}

static void on_ready(struct watcher *watcher, uint32_t events UNUSED)
{
    const struct port *port = CONTAINER_OF(watcher, struct port, watcher);
    if (!make_room()) {
        wait_for_room("a worker is at limits.connections");
        return;
    }
    /* An accept that finds nothing costs more than a turn of an idle loop, but little beside a busy one. */
    for (int batch = MIN(loop.event_count, BATCH_MAX);
         batch > 0 && !pause_reason && !is_full() && accept_one(port); batch--) {
        if (balance_is_over_share()) {
            balance_note_progress();
            pause_accepting(&stepping_back);
        }
    }
}

static bool accept_from_each(void)
{
    bool any = false;
    each_open_port (port)
        any = (!is_full() && accept_one(port)) || any;
    return any;
}

static void on_stepped_back(struct timer *timer UNUSED)
{
    if (resume_accepting() && accept_from_each())
        balance_discount_stalled();
}

static void on_waited_for_room(struct timer *timer UNUSED)
{
    resume_accepting();
}

void acceptor_sweep(void)
{
    if (!pause_reason)
        accept_from_each();
}

void acceptor_note_close(struct ip peer)
{
    metric_set(&metrics->connections, metrics->connections - 1);
    client_limit_release(peer);
    if (pause_reason == &waiting_for_room)
        resume_accepting();
}

bool acceptor_start(const struct generation *generation)
{
    port_count = generation->config->bindings.count;
    if (!(ports = calloc(port_count, sizeof *ports)))
        return false;
    for (size_t i = 0; i < port_count; i++)
        ports[i] = (struct port){{on_ready, generation->listeners[i]}, generation->config->bindings.items[i]};
    return resume_accepting();
}

void acceptor_stop(bool status_too)
{
    each_open_port (port) {
        if (port->binding->role == BINDING_STATUS && !status_too)
            continue;
        /* This worker may be the only one that was woken for these. */
        for (int batch = FINAL_BATCH; batch > 0 && !is_full() && accept_one(port);)
            batch--;
        loop_unwatch(&port->watcher);
        loop_close(&port->watcher);
    }
}
