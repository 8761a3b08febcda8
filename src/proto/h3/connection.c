#include "proto/h3/connection.h"

#include <stdlib.h>

#include "proto/conn.h"
#include "proto/h3/ids.h"
#include "proto/h3/output.h"
#include "proto/h3/stream.h"
#include "proto/h3/transport.h"

#define GOAWAY_PAUSE SECOND /* between the two, and longer on a slow path */
#define GOAWAY_ROUNDS 3     /* of the time after which a packet counts as lost */

/* A browser acknowledges megabytes that its page has yet to read, and drops them if we close. */
#define SURELY_READ (512 * KIB)

/* In each phase, in the order in which they entered it. */
static struct list phases[HTTP3_PHASES] = {LIST_INIT(phases[0]), LIST_INIT(phases[1]), LIST_INIT(phases[2])};
static struct list woken = LIST_INIT(woken);
static size_t handshake_count;
static microseconds dismissed_at = NEVER;
static bool is_in_haste;

static void run_woken(struct task *task);
static struct task turns = {.run = run_woken};

static void enter_phase(struct http3 *http3, unsigned phase)
{
    http3->phase = phase;
    http3->phase_began = loop.now;
    list_append(&phases[phase], &http3->link);
}

/* It keeps nothing for late packets, which get a reset. */
static void release(struct http3 *http3)
{
    http3_streams_free(http3);
    quota_finish(&http3->quota);
    handshake_end(&http3->handshake);
    nghttp3_conn_del(http3->nghttp3);
    ngtcp2_conn_del(http3->ngtcp2);
    ids_retire_all(http3);
    if (http3->listing)
        quic_roster_remove(http3_setup.roster, http3->listing);
    deadline_clear(&http3->deadline);
    list_remove(&http3->link);
    list_remove(&http3->turn);
    bool was_admitted = http3->phase != HTTP3_SHAKING_HANDS;
    handshake_count -= !was_admitted;
    http3_setup.closed(http3, was_admitted ? &http3->admitted_as : NULL);
    free(http3);
}

int http3_fail(struct http3 *http3, uint64_t error)
{
    if (!http3->has_failed)
        ngtcp2_ccerr_set_application_error(&http3->error, error, NULL, 0);
    http3->has_failed = true;
    return NGTCP2_ERR_CALLBACK_FAILURE;
}

static void close_with(struct http3 *http3, uint64_t error)
{
    http3_fail(http3, error);
    output_close(http3);
    release(http3);
}

static void close_after(struct http3 *http3, int error)
{
    log_debug("the QUIC connection with %s has ended: %s", ip_text(http3->peer).data, ngtcp2_strerror(error));
    if (error == NGTCP2_ERR_CRYPTO)
        ngtcp2_ccerr_set_tls_alert(&http3->error, ngtcp2_conn_get_tls_alert(http3->ngtcp2), NULL, 0);
    else if (!http3->has_failed)
        ngtcp2_ccerr_set_liberr(&http3->error, error, NULL, 0);
    if (error != NGTCP2_ERR_DRAINING && error != NGTCP2_ERR_DROP_CONN && error != NGTCP2_ERR_RETRY &&
        error != NGTCP2_ERR_IDLE_CLOSE)
        output_close(http3);
    release(http3);
}

/* GOAWAY first, so that a client whose request crosses the close knows that it may ask again. */
static void take_leave(struct http3 *http3)
{
    microseconds next;
    if (http3->phase == HTTP3_SHAKING_HANDS) {
        release(http3);
        return;
    }
    if (http3->goaway != GOAWAY_FINAL && nghttp3_conn_shutdown(http3->nghttp3) == 0) {
        int error = output_send(http3, &next);
        if (error) {
            close_after(http3, error);
            return;
        }
    }
    close_with(http3, NGHTTP3_H3_NO_ERROR);
}

/* When to give up on a connection that has no request under way. */
static microseconds end_of_patience(const struct http3 *http3)
{
    const struct timeouts *timeouts = &active_config->timeouts;
    if (http3->phase == HTTP3_BUSY)
        return NEVER;
    microseconds usual = http3->phase_began + (http3->served ? timeouts->keepalive : timeouts->header);
    if (dismissed_at == NEVER || (http3->phase == HTTP3_SHAKING_HANDS && !is_in_haste))
        return usual;
    microseconds soon = MAX(http3->phase_began, dismissed_at) + CONN_GRACE;
    if (http3->largest_response > SURELY_READ && !is_in_haste)
        soon = MAX(soon, http3->acknowledged_at + timeouts->send);
    return MIN(usual, soon);
}

/* The first GOAWAY lets requests that are on their way arrive, and the second says which have. A client
 * that has only just connected gets to send one. Returns when there is more to do. */
static microseconds say_goaway(struct http3 *http3)
{
    if (http3->goaway == GOAWAY_FINAL || (!http3->served && http3->stream_count == 0))
        return NEVER;
    int error = 0;
    if (http3->goaway == GOAWAY_NONE) {
        http3->goaway = GOAWAY_ANNOUNCED;
        http3->announced_at = loop.now;
        error = nghttp3_conn_submit_shutdown_notice(http3->nghttp3);
    }
    microseconds round = (microseconds)(ngtcp2_conn_get_pto(http3->ngtcp2) / NGTCP2_MICROSECONDS);
    microseconds due = http3->announced_at + MAX(GOAWAY_PAUSE, GOAWAY_ROUNDS * round);
    if (loop.now >= due) {
        http3->goaway = GOAWAY_FINAL;
        error = nghttp3_conn_shutdown(http3->nghttp3);
    }
    if (error)
        http3_fail(http3, NGHTTP3_H3_INTERNAL_ERROR);
    return http3->goaway == GOAWAY_FINAL ? NEVER : due;
}

static void note_phase(struct http3 *http3)
{
    unsigned phase = http3->stream_count > 0 ? HTTP3_BUSY : HTTP3_IDLE;
    if (http3->phase != HTTP3_SHAKING_HANDS && http3->phase != phase) {
        enter_phase(http3, phase);
        transport_keep_alive(http3, phase == HTTP3_BUSY);
    }
}

static void run(struct http3 *http3)
{
    microseconds next = dismissed_at != NEVER ? say_goaway(http3) : NEVER, next_output = NEVER;
    http3_streams_catch_up(http3);
    if (waste_is_excessive(&http3->waste))
        http3_fail(http3, NGHTTP3_H3_EXCESSIVE_LOAD);
    note_phase(http3);
    int error = http3->has_failed ? NGTCP2_ERR_CALLBACK_FAILURE : 0;
    if (udp_is_blocked(&http3->endpoint->socket))
        list_append(&http3->endpoint->waiters, &http3->turn);
    else if (!error)
        error = output_send(http3, &next_output);
    if (error) {
        close_after(http3, error);
        return;
    }
    http3_streams_wait(http3);
    if (loop.now >= end_of_patience(http3)) {
        take_leave(http3);
        return;
    }
    next = MIN(MIN(next, next_output), end_of_patience(http3));
    if (next <= clock_now())
        http3_wake(http3);
    else if (next != NEVER)
        deadline_set(&http3->deadline, next);
}

static void run_woken(struct task *task UNUSED)
{
    static struct list due;
    list_take_all(&due, &woken);
    for (struct list *link; (link = list_shift(&due));)
        run(CONTAINER_OF(link, struct http3, turn));
}

void http3_wake(struct http3 *http3)
{
    if (!list_is_linked(&http3->turn))
        list_append(&woken, &http3->turn);
    loop_defer(&turns);
}

void http3_wake_waiters(struct quic_endpoint *endpoint)
{
    for (struct list *link; (link = list_shift(&endpoint->waiters));)
        http3_wake(CONTAINER_OF(link, struct http3, turn));
}

static void on_deadline(struct deadline *deadline)
{
    http3_wake(CONTAINER_OF(deadline, struct http3, deadline));
}

/* Guards and logs believe an address only once the client has answered from it. */
static void believe(struct http3 *http3, const ngtcp2_path *proven)
{
    struct udp_path path = {0};
    memcpy(&path.local, proven->local.addr, proven->local.addrlen);
    memcpy(&path.remote, proven->remote.addr, proven->remote.addrlen);
    http3->peer = udp_address_ip(&path.remote);
    if (http3->listing)
        http3->listing->path = path;
}

static int on_path_tried(ngtcp2_conn *ngtcp2, uint32_t flags UNUSED, const ngtcp2_path *path,
                         const ngtcp2_path *old_path UNUSED, ngtcp2_path_validation_result result,
                         void *http3)
{
    /* After a move, ngtcp2 tries the old path too. */
    if (result == NGTCP2_PATH_VALIDATION_RESULT_SUCCESS && ngtcp2_path_eq(path, ngtcp2_conn_get_path(ngtcp2)))
        believe(http3, path);
    return 0;
}

static int on_handshake_done(ngtcp2_conn *ngtcp2, void *user_data)
{
    struct http3 *http3 = user_data;
    if (!http3_setup.admit(http3->peer)) {
        ngtcp2_ccerr_set_transport_error(&http3->error, NGTCP2_CONNECTION_REFUSED, NULL, 0);
        http3->has_failed = true;
        return NGTCP2_ERR_CALLBACK_FAILURE;
    }
    http3->admitted_as = http3->peer;
    handshake_count--;
    enter_phase(http3, HTTP3_IDLE);
    if (http3_setup.roster && (http3->listing = quic_roster_add(http3_setup.roster)))
        memcpy(http3->listing->token, ngtcp2_conn_get_local_transport_params(ngtcp2)->stateless_reset_token,
               QUIC_RESET_TOKEN_SIZE);
    believe(http3, ngtcp2_conn_get_path(ngtcp2));
    return transport_start_http(http3) ? 0 : http3_fail(http3, NGHTTP3_H3_INTERNAL_ERROR);
}

struct http3 *http3_accept(struct quic_endpoint *endpoint, const struct binding *binding,
                           struct udp_path *path, const ngtcp2_pkt_hd *header, const ngtcp2_cid *original_id)
{
    struct http3 *http3 = malloc(sizeof *http3);
    if (!http3)
        return NULL;
    *http3 = (struct http3){.endpoint = endpoint,
                            .binding = binding,
                            .peer = udp_address_ip(&path->remote),
                            .deadline.passed = on_deadline};
    list_init(&http3->ids);
    stream_lists_init(&http3->streams);
    quota_init(&http3->quota);
    handshake_count++;
    enter_phase(http3, HTTP3_SHAKING_HANDS);
    ngtcp2_callbacks callbacks = {.handshake_completed = on_handshake_done, .path_validation = on_path_tried};
    if (transport_start_quic(http3, callbacks, path, header, original_id))
        return http3;
    release(http3);
    return NULL;
}

bool http3_receive(struct http3 *http3, struct udp_path *path, struct str datagram, const uint8_t *token)
{
    if (token && http3->listing)
        memcpy(http3->listing->token, token, QUIC_RESET_TOKEN_SIZE);
    ngtcp2_path route = quic_path(path);
    int error = ngtcp2_conn_read_pkt(http3->ngtcp2, &route, NULL, (const uint8_t *)datagram.data,
                                     datagram.size, quic_now());
    if (error) {
        close_after(http3, error);
        return error != NGTCP2_ERR_RETRY;
    }
    if (http3->phase != HTTP3_SHAKING_HANDS)
        handshake_end(&http3->handshake);
    note_phase(http3);
    http3_wake(http3);
    return true;
}

static struct http3 *oldest_in(unsigned phase)
{
    return list_is_empty(&phases[phase]) ? NULL : CONTAINER_OF(phases[phase].next, struct http3, link);
}

size_t http3_count_handshakes(void)
{
    return handshake_count;
}

bool http3_is_shaking_hands(void)
{
    return handshake_count > 0;
}

bool http3_drop_slow_handshake(void)
{
    struct http3 *oldest = oldest_in(HTTP3_SHAKING_HANDS);
    bool is_slow = oldest && loop.now - oldest->phase_began >= SECOND;
    if (is_slow)
        release(oldest);
    return is_slow;
}

bool http3_make_room(void)
{
    struct http3 *oldest = oldest_in(HTTP3_IDLE);
    bool may_go = oldest && (oldest->served || loop.now - oldest->phase_began >= SECOND);
    if (may_go)
        take_leave(oldest);
    return may_go;
}

void http3_dismiss_all(bool in_haste)
{
    dismissed_at = MIN(dismissed_at, loop.now);
    is_in_haste = in_haste;
    for (size_t phase = 0; phase < COUNT(phases); phase++)
        list_each (link, &phases[phase])
            http3_wake(CONTAINER_OF(link, struct http3, link));
}

void http3_close_all(void)
{
    for (unsigned phase = 0; phase < COUNT(phases); phase++)
        list_each (link, &phases[phase])
            close_with(CONTAINER_OF(link, struct http3, link), NGHTTP3_H3_REQUEST_CANCELLED);
}
