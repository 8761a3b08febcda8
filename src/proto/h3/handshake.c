#include "proto/h3/handshake.h"

#include <errno.h>
#include <gnutls/abstract.h>
#include <gnutls/crypto.h>
#include <ngtcp2/ngtcp2_crypto_gnutls.h>
#include <stdlib.h>

#include "core/certificate_set.h"

#define PRIORITIES                                                                                           \
    "NORMAL:%DISABLE_TLS13_COMPAT_MODE:-VERS-ALL:+VERS-TLS1.3:-CIPHER-ALL:+AES-128-GCM:+AES-256-GCM:"        \
    "+CHACHA20-POLY1305:-GROUP-ALL:+GROUP-X25519:+GROUP-SECP256R1:+GROUP-SECP384R1"

/* A certificate in the form of GnuTLS. It is made on first use, hangs on the leaf, and is freed with that. */
struct converted {
    gnutls_privkey_t key;
    unsigned count;
    gnutls_pcert_st chain[];
};

static gnutls_priority_t priorities;
static gnutls_certificate_credentials_t credentials;
static const struct ticket_keys *ticket_keys;
static int converted_index;

static void free_converted(struct converted *converted)
{
    if (!converted)
        return;
    gnutls_privkey_deinit(converted->key);
    while (converted->count > 0)
        gnutls_pcert_deinit(&converted->chain[--converted->count]);
    free(converted);
}

static void on_leaf_freed(void *leaf UNUSED, void *converted, CRYPTO_EX_DATA *all UNUSED, int index UNUSED,
                          long number UNUSED, void *pointer UNUSED)
{
    free_converted(converted);
}

static bool import(struct converted *converted, unsigned count, struct str text)
{
    gnutls_datum_t pem = {(unsigned char *)text.data, (unsigned)text.size};
    if (gnutls_pcert_list_import_x509_raw(converted->chain, &count, &pem, GNUTLS_X509_FMT_PEM, 0) < 0)
        return false;
    converted->count = count;
    return gnutls_privkey_init(&converted->key) == 0 &&
           gnutls_privkey_import_x509_raw(converted->key, &pem, GNUTLS_X509_FMT_PEM, NULL, 0) == 0;
}

static struct converted *convert(const struct certificate *certificate)
{
    struct converted *converted = X509_get_ex_data(certificate->leaf, converted_index);
    if (converted)
        return converted;
    unsigned count = 1 + (unsigned)sk_X509_num(certificate->chain);
    struct buffer text = {0};
    converted = calloc(1, sizeof *converted + count * sizeof *converted->chain);
    if (!converted || !certificate_encode(certificate, &text) ||
        !import(converted, count, buffer_str(&text)) ||
        !X509_set_ex_data(certificate->leaf, converted_index, converted)) {
        free_converted(converted);
        converted = NULL;
    }
    certificate_free_text(&text);
    return converted;
}

static bool client_takes(gnutls_session_t session, const struct converted *converted)
{
    int kind = gnutls_privkey_get_pk_algorithm(converted->key, NULL);
    gnutls_sign_algorithm_t signature;
    for (size_t i = 0; gnutls_sign_algorithm_get_requested(session, i, &signature) == 0; i++)
        if (gnutls_sign_supports_pk_algorithm(signature, (gnutls_pk_algorithm_t)kind))
            return true;
    return false;
}

/* Of those that the client takes, RSA comes last, since it costs most. */
static const struct certificate *choose(gnutls_session_t session, const struct binding *binding)
{
    char name[UINT8_MAX + 1];
    size_t size = sizeof name;
    unsigned type;
    if (gnutls_server_name_get(session, name, &size, &type, 0) != 0)
        size = 0;
    const struct certificate *found[KEY_PAIRS_MAX], *chosen = NULL;
    size_t count = certificate_set_for(binding, (struct str){name, size}, found, COUNT(found));
    for (size_t i = 0; i < count; i++) {
        const struct converted *converted = convert(found[i]);
        if (converted && client_takes(session, converted) && (!chosen || EVP_PKEY_is_a(chosen->key, "RSA")))
            chosen = found[i];
    }
    return chosen;
}

static int on_certificate_wanted(gnutls_session_t session, const gnutls_datum_t *issuers UNUSED,
                                 int issuer_count UNUSED, const gnutls_pk_algorithm_t *kinds UNUSED,
                                 int kind_count UNUSED, gnutls_pcert_st **chain, unsigned *count,
                                 gnutls_privkey_t *key)
{
    struct handshake *handshake = CONTAINER_OF(gnutls_session_get_ptr(session), struct handshake, reference);
    const struct certificate *certificate = choose(session, handshake->binding);
    if (!certificate || !X509_up_ref(certificate->leaf)) /* a renewal may come before the end */
        return -1;
    X509_free(handshake->shown);
    handshake->shown = certificate->leaf;
    struct converted *converted = convert(certificate);
    *chain = converted->chain;
    *count = converted->count;
    *key = converted->key;
    return 0;
}

/* GnuTLS refuses a client that names other protocols, but not one that names none. */
static int on_hello(gnutls_session_t session, unsigned type UNUSED, unsigned when UNUSED,
                    unsigned incoming UNUSED, const gnutls_datum_t *message UNUSED)
{
    gnutls_datum_t protocol;
    return gnutls_alpn_get_selected_protocol(session, &protocol) == 0 ? 0 : GNUTLS_E_NO_APPLICATION_PROTOCOL;
}

/* Or it would set itself up at every start, in 160 KiB, whether or not a site has TLS. */
GNUTLS_SKIP_GLOBAL_INIT

bool handshakes_prepare(void)
{
    errno = ENOMEM;
    return gnutls_global_init() == 0;
}

bool handshakes_init(const struct ticket_keys *tickets)
{
    ticket_keys = tickets;
    converted_index = X509_get_ex_new_index(0, NULL, NULL, NULL, on_leaf_freed);
    errno = ENOMEM;
    if (converted_index < 0 || gnutls_priority_init(&priorities, PRIORITIES, NULL) != 0 ||
        gnutls_certificate_allocate_credentials(&credentials) != 0)
        return false;
    gnutls_certificate_set_retrieve_function2(credentials, on_certificate_wanted);
    return true;
}

/* With a hash of TCP's newest key, a session resumes on any worker until that key is replaced. */
static bool enable_tickets(gnutls_session_t session)
{
    const struct ticket_key *newest = &ticket_keys->keys[ticket_keys->newest % COUNT(ticket_keys->keys)];
    unsigned char key[64];
    return gnutls_hash_fast(GNUTLS_DIG_SHA512, newest, sizeof *newest, key) == 0 &&
           gnutls_session_ticket_enable_server(session, &(gnutls_datum_t){key, sizeof key}) == 0;
}

static ngtcp2_conn *connection_of(ngtcp2_crypto_conn_ref *reference)
{
    return reference->user_data;
}

bool handshake_begin(struct handshake *handshake, ngtcp2_conn *connection, const struct binding *binding)
{
    static const gnutls_datum_t protocol = {(unsigned char *)"h3", 2};
    gnutls_session_t session;
    if (gnutls_init(&session, GNUTLS_SERVER) != 0)
        return false;
    *handshake = (struct handshake){session, {connection_of, connection}, binding, NULL};
    gnutls_session_set_ptr(session, &handshake->reference);
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_CLIENT_HELLO, GNUTLS_HOOK_POST, on_hello);
    ngtcp2_conn_set_tls_native_handle(connection, session);
    return gnutls_priority_set(session, priorities) == 0 &&
           gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) == 0 &&
           gnutls_alpn_set_protocols(session, &protocol, 1, GNUTLS_ALPN_MANDATORY) == 0 &&
           enable_tickets(session) && ngtcp2_crypto_gnutls_configure_server_session(session) == 0;
}

void handshake_end(struct handshake *handshake)
{
    if (!handshake->session)
        return;
    ngtcp2_conn_set_tls_native_handle(connection_of(&handshake->reference), NULL);
    gnutls_deinit(handshake->session);
    X509_free(handshake->shown);
    *handshake = (struct handshake){0};
}

/* In QUIC a client has nothing to say to TLS after the handshake (RFC 9001, 6). */
static int on_message(ngtcp2_conn *connection, ngtcp2_encryption_level level, uint64_t offset,
                      const uint8_t *data, size_t size, void *user_data)
{
    if (ngtcp2_conn_get_tls_native_handle(connection) && level != NGTCP2_ENCRYPTION_LEVEL_1RTT)
        return ngtcp2_crypto_recv_crypto_data_cb(connection, level, offset, data, size, user_data);
    ngtcp2_conn_set_tls_alert(connection, GNUTLS_A_UNEXPECTED_MESSAGE);
    return NGTCP2_ERR_CRYPTO;
}

void handshake_set_callbacks(ngtcp2_callbacks *callbacks)
{
    callbacks->recv_client_initial = ngtcp2_crypto_recv_client_initial_cb;
    callbacks->recv_crypto_data = on_message;
    callbacks->encrypt = ngtcp2_crypto_encrypt_cb;
    callbacks->decrypt = ngtcp2_crypto_decrypt_cb;
    callbacks->hp_mask = ngtcp2_crypto_hp_mask_cb;
    callbacks->update_key = ngtcp2_crypto_update_key_cb;
    callbacks->delete_crypto_aead_ctx = ngtcp2_crypto_delete_crypto_aead_ctx_cb;
    callbacks->delete_crypto_cipher_ctx = ngtcp2_crypto_delete_crypto_cipher_ctx_cb;
    callbacks->get_path_challenge_data = ngtcp2_crypto_get_path_challenge_data_cb;
    callbacks->version_negotiation = ngtcp2_crypto_version_negotiation_cb;
}
