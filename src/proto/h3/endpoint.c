/* Sorts the datagrams that come. One for a known connection goes to it, a client's first may begin one,
 * and others get at most a short answer that takes no memory. */
#include <openssl/hmac.h>
#include <stdlib.h>

#include "core/alt_svc.h"
#include "io/quic_steering.h"
#include "proto/h3/ids.h"

/* A first packet may come from a forged address. With so many handshakes under way, each new client must
 * first show that it gets our packets. */
#define HANDSHAKES_UNPROVEN_MAX 64
#define HANDSHAKES_MAX 1024
#define RETRY_LIFETIME (10 * NGTCP2_SECONDS)

#define LONG_HEADER_BIT 0x80
#define RESET_SIZE_MIN 21
#define FINAL_READS_MAX 128
#define SUCCESSOR_DUE (2 * SECOND)

const bool http3_is_built = true;
struct http3_setup http3_setup;

static struct list endpoints_in_use = LIST_INIT(endpoints_in_use);
static microseconds refuses_from = NEVER;
static uint8_t answer[NGTCP2_MAX_UDP_PAYLOAD_SIZE]; /* never larger than a packet that it answers */

static void send_answer(const struct quic_endpoint *endpoint, const struct udp_path *path, ngtcp2_ssize size)
{
    if (size > 0)
        udp_try_send(endpoint->socket.watcher.fd,
                     &(struct udp_batch){*path, {(const char *)answer, (size_t)size}, (size_t)size});
}

static void offer_versions(const struct quic_endpoint *endpoint, const struct udp_path *path,
                           const ngtcp2_version_cid *ids)
{
    static const uint32_t versions[] = {NGTCP2_PROTO_VER_V1};
    send_answer(endpoint, path,
                ngtcp2_pkt_write_version_negotiation(answer, sizeof answer, (uint8_t)arc4random(), ids->scid,
                                                     ids->scidlen, ids->dcid, ids->dcidlen, versions,
                                                     COUNT(versions)));
}

/* Shorter than what it answers, so that two servers cannot keep each other busy. */
static void reset(const struct quic_endpoint *endpoint, const struct udp_path *path,
                  const ngtcp2_version_cid *ids, size_t size)
{
    struct quic_client client = {.path = *path};
    ngtcp2_cid id;
    ngtcp2_cid_init(&id, ids->dcid, ids->dcidlen);
    if (size > RESET_SIZE_MIN && ids_make_token(endpoint, &id, client.token))
        quic_send_reset(endpoint->socket.watcher.fd, &client, MIN(size - 1, (size_t)QUIC_RESET_SIZE_MAX));
}

static void refuse(const struct quic_endpoint *endpoint, const struct udp_path *path,
                   const ngtcp2_pkt_hd *header, uint64_t error)
{
    send_answer(endpoint, path,
                ngtcp2_crypto_write_connection_close(answer, sizeof answer, header->version, &header->scid,
                                                     &header->dcid, error, NULL, 0));
}

/* The new ID names no lane, so the client comes back to whichever worker is current then. */
static void ask_to_retry(const struct quic_endpoint *endpoint, const struct udp_path *path,
                         const ngtcp2_pkt_hd *header)
{
    ngtcp2_cid id = {.datalen = QUIC_ID_SIZE};
    arc4random_buf(id.data, id.datalen);
    uint8_t token[NGTCP2_CRYPTO_MAX_RETRY_TOKENLEN];
    ngtcp2_ssize size = ngtcp2_crypto_generate_retry_token(
        token, endpoint->secret, sizeof endpoint->secret, header->version, &path->remote.any,
        udp_address_size(&path->remote), &id, &header->dcid, quic_now());
    if (size > 0)
        send_answer(endpoint, path,
                    ngtcp2_crypto_write_retry(answer, sizeof answer, header->version, &header->scid, &id,
                                              &header->dcid, token, (size_t)size));
}

static bool verify_token(const struct quic_endpoint *endpoint, const struct udp_path *path,
                         const ngtcp2_pkt_hd *header, ngtcp2_cid *original_id)
{
    return ngtcp2_crypto_verify_retry_token(original_id, header->token, header->tokenlen, endpoint->secret,
                                            sizeof endpoint->secret, header->version, &path->remote.any,
                                            udp_address_size(&path->remote), &header->dcid, RETRY_LIFETIME,
                                            quic_now()) == 0;
}

static void greet(struct quic_endpoint *endpoint, const struct binding *binding, struct udp_path *path,
                  struct str datagram)
{
    ngtcp2_pkt_hd header;
    ngtcp2_cid original_id;
    if (ngtcp2_accept(&header, (const uint8_t *)datagram.data, datagram.size) != 0)
        return;
    /* Any other token is one that an earlier server on this address gave out. */
    bool has_token = header.tokenlen > 0 && header.token[0] == NGTCP2_CRYPTO_TOKEN_MAGIC_RETRY;
    size_t handshakes = http3_count_handshakes();
    if (refuses_from != NEVER) {
        /* Until then we are silent, and the client's next try finds our successor. */
        if (loop.now >= refuses_from)
            refuse(endpoint, path, &header, NGTCP2_CONNECTION_REFUSED);
    } else if (has_token && !verify_token(endpoint, path, &header, &original_id)) {
        refuse(endpoint, path, &header, NGTCP2_INVALID_TOKEN);
    } else if (!has_token && handshakes >= HANDSHAKES_UNPROVEN_MAX) {
        ask_to_retry(endpoint, path, &header);
    } else if (handshakes >= HANDSHAKES_MAX && !http3_drop_slow_handshake()) {
        refuse(endpoint, path, &header, NGTCP2_CONNECTION_REFUSED);
    } else {
        struct http3 *http3 = http3_accept(endpoint, binding, path, &header, has_token ? &original_id : NULL);
        if (http3 && !http3_receive(http3, path, datagram, NULL))
            ask_to_retry(endpoint, path, &header);
    }
}

/* A wildcard's socket may serve single addresses too, and one of systemd's both families. Returns NULL for
 * an address where nothing is served. */
static const struct binding *binding_at(const union udp_address *local)
{
    struct address address = udp_address_whole(local);
    const struct binding *wide = NULL;
    vector_each (each, &active_config->bindings) {
        const struct address *other = &(*each)->endpoint.address;
        if (address_equal(other, &address))
            return alt_svc_is_offered(*each) ? *each : NULL;
        if (address_is_wildcard(other) && address_port(other) == address_port(&address) &&
            alt_svc_is_offered(*each) && (!wide || other->any.sa_family == address.any.sa_family))
            wide = *each;
    }
    return wide;
}

static void on_datagram(struct udp_socket *socket, struct udp_path *path, struct str datagram)
{
    struct quic_endpoint *endpoint = CONTAINER_OF(socket, struct quic_endpoint, socket);
    const uint8_t *bytes = (const uint8_t *)datagram.data;
    ngtcp2_version_cid ids;
    int result = ngtcp2_pkt_decode_version_cid(&ids, bytes, datagram.size, QUIC_ID_SIZE);
    const struct connection_id *known = result == 0 ? ids_find(endpoint, ids.dcid, ids.dcidlen) : NULL;
    const struct binding *binding = known ? NULL : binding_at(&path->local);
    if (known)
        http3_receive(known->http3, path, datagram, known->is_ours ? known->token : NULL);
    else if (binding && result == NGTCP2_ERR_VERSION_NEGOTIATION) /* only if it is large enough for a first */
        offer_versions(endpoint, path, &ids);
    else if (binding && result == 0 && bytes[0] & LONG_HEADER_BIT)
        greet(endpoint, binding, path, datagram);
    else if (binding && result == 0)
        reset(endpoint, path, &ids, datagram.size);
}

static void on_unblocked(struct udp_socket *socket)
{
    http3_wake_waiters(CONTAINER_OF(socket, struct quic_endpoint, socket));
}

bool http3_prepare(void)
{
    return handshakes_prepare();
}

bool http3_start(const struct http3_setup *setup)
{
    http3_setup = *setup;
    return handshakes_init(setup->tickets);
}

bool http3_listen(int fd)
{
    struct quic_endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint)
        return false;
    *endpoint = (struct quic_endpoint){.socket = {.received = on_datagram, .unblocked = on_unblocked}};
    list_init(&endpoint->waiters);
    list_append(&endpoints_in_use, &endpoint->link);
    /* With one secret for all, a live connection's ID could be sent to another of our addresses, which
     * would not know it and would answer with the token that ends it (RFC 9000, 21.11). */
    const union udp_address *address = &endpoint->socket.address;
    return udp_watch(&endpoint->socket, fd) &&
           HMAC(EVP_sha256(), quic_keys.secret, sizeof quic_keys.secret, (const uint8_t *)address,
                udp_address_size(address), endpoint->secret, NULL);
}

void http3_drain(void)
{
    /* What came before the master turned to the new workers is ours to serve. */
    list_each (link, &endpoints_in_use)
        for (int reads = FINAL_READS_MAX;
             reads > 0 && udp_receive(&CONTAINER_OF(link, struct quic_endpoint, link)->socket);)
            reads--;
    refuses_from = loop.now + SUCCESSOR_DUE;
    http3_dismiss_all(false);
}

void http3_hurry(void)
{
    refuses_from = loop.now;
    http3_dismiss_all(true);
}
