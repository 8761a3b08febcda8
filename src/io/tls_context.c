#include "io/tls_context.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#define READ_SIZE (64 * KIB) /* four records, so that an upload takes fewer calls */
#define TICKET_KEY_SECONDS (6L * 3600)
#define TICKET_SECONDS (2 * TICKET_KEY_SECONDS)

/* Mozilla's intermediate settings, without the finite-field key exchange that no browser uses. */
#define TLS12_CIPHERS                                                                                        \
    "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:"               \
    "ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305"
#define TLS13_CIPHERS "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"

/* As ALPN lists them, each after its length. */
#define HTTP_PROTOCOLS STR("\002h2\010http/1.1\010http/1.0")
#define ACME_PROTOCOL STR("\012acme-tls/1")

static int proof_mark; /* the index of a connection's extra datum, which is set if it wants a proof */
static struct ticket_keys *ticket_keys;
static tls_certificate_chooser *choose_certificate;

void ticket_keys_rotate(struct ticket_keys *tickets, time_t now)
{
    if (tickets->rotated_at == 0) {
        arc4random_buf(tickets->keys, sizeof tickets->keys);
    } else if (labs(now - tickets->rotated_at) >= TICKET_KEY_SECONDS) {
        unsigned next = (tickets->newest + 1) % COUNT(tickets->keys);
        arc4random_buf(&tickets->keys[next], sizeof tickets->keys[next]);
        tickets->newest = next;
    } else {
        return;
    }
    tickets->rotated_at = now;
}

static struct ticket_key *find_ticket_key(const unsigned char *name)
{
    for (size_t i = 0; i < COUNT(ticket_keys->keys); i++)
        if (memcmp(ticket_keys->keys[i].name, name, sizeof ticket_keys->keys[i].name) == 0)
            return &ticket_keys->keys[i];
    return NULL;
}

static int on_ticket(SSL *tls, unsigned char name[16], unsigned char iv[EVP_MAX_IV_LENGTH],
                     EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *mac, int issuing)
{
    enum { FAILED = -1, UNKNOWN_KEY, ACCEPTED, ACCEPTED_AND_RENEW };
    struct ticket_key *newest = &ticket_keys->keys[ticket_keys->newest % COUNT(ticket_keys->keys)];
    struct ticket_key *key = issuing ? newest : find_ticket_key(name);
    if (!key)
        return UNKNOWN_KEY;
    if (issuing) {
        memcpy(name, key->name, sizeof key->name);
        if (RAND_bytes(iv, EVP_MAX_IV_LENGTH) != 1)
            return FAILED;
    }
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
                               OSSL_PARAM_END};
    if (!EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, key->cipher_key, iv, issuing) ||
        !EVP_MAC_init(mac, key->mac_key, sizeof key->mac_key, parameters))
        return FAILED;
    /* A TLS 1.3 client uses each ticket once. */
    return !issuing && (key != newest || SSL_version(tls) == TLS1_3_VERSION) ? ACCEPTED_AND_RENEW : ACCEPTED;
}

bool tls_offer_certificate(SSL *tls, const struct certificate *certificate)
{
    return SSL_use_certificate(tls, certificate->leaf) && SSL_use_PrivateKey(tls, certificate->key) &&
           SSL_set1_chain(tls, certificate->chain);
}

/* OpenSSL asks for a certificate before it shows the protocols. An authority offers just the one
 * (RFC 8737, 3), after two bytes for the length of the list. */
static int on_hello(SSL *tls, int *alert UNUSED, void *unused UNUSED)
{
    const unsigned char *list;
    size_t size;
    bool is_authority =
        SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_application_layer_protocol_negotiation, &list, &size) &&
        size > 2 && str_equal((struct str){(const char *)list + 2, size - 2}, ACME_PROTOCOL);
    return !is_authority || SSL_set_ex_data(tls, proof_mark, tls) ? SSL_CLIENT_HELLO_SUCCESS
                                                                  : SSL_CLIENT_HELLO_ERROR;
}

static bool wants_proof(const SSL *tls)
{
    return SSL_get_ex_data(tls, proof_mark) != NULL;
}

static int on_server_name(SSL *tls, int *alert UNUSED, void *unused UNUSED)
{
    struct str name = str_from(SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name));
    bool chosen = choose_certificate(tls, SSL_get_app_data(tls), name, wants_proof(tls));
    return chosen ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int on_protocols(SSL *tls, const unsigned char **chosen, unsigned char *chosen_size,
                        const unsigned char *offered, unsigned offered_size, void *unused UNUSED)
{
    struct str ours = wants_proof(tls) ? ACME_PROTOCOL : HTTP_PROTOCOLS;
    int result =
        SSL_select_next_proto((unsigned char **)chosen, chosen_size, (const unsigned char *)ours.data,
                              (unsigned)ours.size, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static bool is_allowed(const SSL_CTX *context, struct str cipher)
{
    STACK_OF(SSL_CIPHER) *allowed = SSL_CTX_get_ciphers(context);
    for (int i = 0; i < sk_SSL_CIPHER_num(allowed); i++)
        if (str_equal(cipher, str_from(SSL_CIPHER_get_name(sk_SSL_CIPHER_value(allowed, i)))))
            return true;
    return false;
}

/* Leaves those of our ciphers that the context allows so far, in our order. */
static void keep_allowed(const SSL_CTX *context, struct str ours, char *kept)
{
    for (char *end = kept; ours.data;) {
        struct str cipher = str_cut(&ours, ':');
        if (is_allowed(context, cipher))
            end += sprintf(end, "%s%.*s", end > kept ? ":" : "", STR_ARG(cipher));
    }
}

/* A new context has the system's policy, which this only narrows. The groups for key exchange stay the
 * library's own, so that better ones come with it. */
static bool narrow_policy(SSL_CTX *context)
{
    char tls12[sizeof TLS12_CIPHERS] = "", tls13[sizeof TLS13_CIPHERS] = "";
    keep_allowed(context, STR(TLS12_CIPHERS), tls12);
    keep_allowed(context, STR(TLS13_CIPHERS), tls13);
    long lowest = MAX(SSL_CTX_get_min_proto_version(context), tls12[0] ? TLS1_2_VERSION : TLS1_3_VERSION);
    return SSL_CTX_set_min_proto_version(context, lowest) && SSL_CTX_set_ciphersuites(context, tls13) &&
           (!tls12[0] || SSL_CTX_set_cipher_list(context, tls12));
}

SSL_CTX *tls_context_create(struct ticket_keys *tickets, tls_certificate_chooser *choose)
{
    ticket_keys = tickets;
    choose_certificate = choose;
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    proof_mark = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
    if (!context || proof_mark < 0 || !narrow_policy(context)) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE |
                                     SSL_OP_PRIORITIZE_CHACHA | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_SIZE);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_timeout(context, TICKET_SECONDS);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_tlsext_ticket_key_evp_cb(context, on_ticket);
    SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
    SSL_CTX_set_tlsext_servername_callback(context, on_server_name);
    SSL_CTX_set_alpn_select_cb(context, on_protocols, NULL);
    return context;
}
