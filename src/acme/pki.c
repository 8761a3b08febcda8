#include "acme/pki.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>
#include <stdio.h>

#include "acme/jose.h"
#include "http/url.h"

#define CURVE "prime256v1"
#define ACME_IDENTIFIER "1.3.6.1.5.5.7.1.31"
#define PROOF_SECONDS (7L * 24 * 3600)

bool pki_make_key(struct buffer *text)
{
    EVP_PKEY *key = EVP_EC_gen(CURVE);
    bool made = key && certificate_encode(&(struct certificate){.key = key}, text);
    EVP_PKEY_free(key);
    return made;
}

EVP_PKEY *pki_parse_key(struct str text)
{
    char curve[sizeof CURVE];
    EVP_PKEY *key = certificate_parse_key(text);
    if (key && EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) && strcmp(curve, CURVE) == 0)
        return key;
    EVP_PKEY_free(key);
    ERR_clear_error();
    return NULL;
}

static bool add_common_name(X509_NAME *subject, const char *text)
{
    return X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)text, -1, -1, 0);
}

static X509_EXTENSION *make_alternative_name(const char *name)
{
    char value[sizeof "DNS:" + HOST_SIZE_MAX];
    snprintf(value, sizeof value, "DNS:%s", name);
    return X509V3_EXT_nconf(NULL, NULL, "subjectAltName", value);
}

json_t *pki_make_request(EVP_PKEY *key, const char *name)
{
    X509_REQ *request = X509_REQ_new();
    X509_EXTENSION *alternative_name = make_alternative_name(name);
    STACK_OF(X509_EXTENSION) *extensions = NULL;
    /* Some authorities still want a common name, which has no room for a long one. */
    bool made =
        request && alternative_name && X509v3_add_ext(&extensions, alternative_name, -1) &&
        (strlen(name) > ub_common_name || add_common_name(X509_REQ_get_subject_name(request), name)) &&
        X509_REQ_add_extensions(request, extensions) && X509_REQ_set_pubkey(request, key) &&
        X509_REQ_sign(request, key, EVP_sha256()) > 0;
    unsigned char *der = NULL;
    int size = made ? i2d_X509_REQ(request, &der) : 0;
    json_t *encoded = size > 0 ? jose_encode(der, (size_t)size) : NULL;
    OPENSSL_free(der);
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    X509_EXTENSION_free(alternative_name);
    X509_REQ_free(request);
    return encoded;
}

static X509_EXTENSION *make_acme_identifier(struct str key_authorization)
{
    unsigned char hash[SHA256_DIGEST_LENGTH];
    char digits[2 * sizeof hash + 1], value[2 * sizeof digits];
    if (!SHA256((const unsigned char *)key_authorization.data, key_authorization.size, hash) ||
        !OPENSSL_buf2hexstr_ex(digits, sizeof digits, NULL, hash, sizeof hash, '\0'))
        return NULL;
    snprintf(value, sizeof value, "critical,ASN1:FORMAT:HEX,OCTETSTRING:%s", digits);
    return X509V3_EXT_nconf(NULL, NULL, ACME_IDENTIFIER, value);
}

/* Takes over the extension, which may be NULL. */
static bool add_extension(X509 *certificate, X509_EXTENSION *extension)
{
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

bool pki_make_proof(struct buffer *text, const char *name, struct str key_authorization)
{
    struct certificate proof = {.leaf = X509_new(), .key = EVP_EC_gen(CURVE)};
    X509 *leaf = proof.leaf;
    bool made = leaf && proof.key && X509_set_version(leaf, X509_VERSION_3) &&
                ASN1_INTEGER_set(X509_get_serialNumber(leaf), time(NULL)) &&
                add_common_name(X509_get_subject_name(leaf), "ACME challenge") &&
                X509_set_issuer_name(leaf, X509_get_subject_name(leaf)) &&
                X509_gmtime_adj(X509_getm_notBefore(leaf), -PROOF_SECONDS) &&
                X509_gmtime_adj(X509_getm_notAfter(leaf), PROOF_SECONDS) &&
                X509_set_pubkey(leaf, proof.key) && add_extension(leaf, make_alternative_name(name)) &&
                add_extension(leaf, make_acme_identifier(key_authorization)) &&
                X509_sign(leaf, proof.key, EVP_sha256()) > 0 && certificate_encode(&proof, text);
    certificate_free(&proof);
    return made;
}

json_t *pki_renewal_id(const struct certificate *certificate)
{
    enum { HEAD_SIZE = 2 }; /* the tag and length of a short value in DER */
    const ASN1_OCTET_STRING *issuer_key = X509_get0_authority_key_id(certificate->leaf);
    if (!issuer_key)
        return NULL;
    /* As DER has it, with the zero that keeps a high first bit from being a sign. */
    unsigned char *der = NULL;
    int size = i2d_ASN1_INTEGER(X509_get0_serialNumber(certificate->leaf), &der);
    json_auto_t *serial = size > HEAD_SIZE ? jose_encode(der + HEAD_SIZE, (size_t)size - HEAD_SIZE) : NULL;
    json_auto_t *issuer =
        jose_encode(ASN1_STRING_get0_data(issuer_key), (size_t)ASN1_STRING_length(issuer_key));
    OPENSSL_free(der);
    return serial && issuer ? json_sprintf("%s.%s", json_string_value(issuer), json_string_value(serial))
                            : NULL;
}
