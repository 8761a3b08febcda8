#include "handler/htpasswd.h"

#include <crypt.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "handler/apr1.h"

#define SHA1_PREFIX "{SHA}"
#define SHA1_HASH_SIZE (sizeof SHA1_PREFIX - 1 + 28)
#define DES_HASH_SIZE 13

/* How many characters follow the last '$' in a whole hash of each method. */
static const struct method {
    const char *prefix;
    size_t tail_size;
} methods[] = {
    {APR1_PREFIX, 22}, {"$1$", 22}, {"$2", 53},  {"$5$", 43},
    {"$6$", 86},       {"$7$", 43}, {"$y$", 43}, {"$gy$", 43},
};

bool htpasswd_next(struct str *text, struct htpasswd_entry *entry)
{
    while (text->size > 0) {
        /* The mark may be on any line, since files get joined with cat. */
        struct str line = str_trim(str_without_prefix(str_cut_line(text), BYTE_ORDER_MARK));
        entry->line++;
        if (line.size == 0 || line.data[0] == '#')
            continue;
        entry->user = str_trim(str_cut(&line, ':'));
        entry->hash = str_trim(str_cut(&line, ':'));
        return true;
    }
    return false;
}

static bool libxcrypt_knows(struct str hash)
{
    char text[CRYPT_OUTPUT_SIZE];
    /* A password in the clear would pass for the salt of a DES hash. */
    if (!str_copy(hash, text, sizeof text) || (text[0] != '$' && hash.size != DES_HASH_SIZE))
        return false;
    int verdict = crypt_checksalt(text);
    return verdict != CRYPT_SALT_INVALID && verdict != CRYPT_SALT_METHOD_DISABLED;
}

enum hash_form htpasswd_judge(struct str hash)
{
    if (str_starts_with(hash, STR(SHA1_PREFIX)))
        return hash.size == SHA1_HASH_SIZE ? HASH_SOUND : HASH_DAMAGED;
    for (const struct method *method = methods; method < methods + COUNT(methods); method++)
        if (str_starts_with(hash, str_from(method->prefix)) &&
            str_after_last(hash, '$').size != method->tail_size)
            return HASH_DAMAGED;
    return str_starts_with(hash, STR(APR1_PREFIX)) || libxcrypt_knows(hash) ? HASH_SOUND : HASH_UNKNOWN;
}

static bool sha1_hash(const char *password, char out[static SHA1_HASH_SIZE + 1])
{
    unsigned char digest[SHA_DIGEST_LENGTH];
    if (!SHA1((const unsigned char *)password, strlen(password), digest))
        return false;
    EVP_EncodeBlock((unsigned char *)stpcpy(out, SHA1_PREFIX), digest, sizeof digest);
    return true;
}

/* Hashes the password by the method and salt of `model`. Returns a text inside `work`, or NULL. */
static const char *hash_like(const char *model, const char *password, struct crypt_data *work)
{
    if (str_starts_with(str_from(model), STR(APR1_PREFIX)))
        return apr1_hash(str_from(password), str_from(model), work->output) ? work->output : NULL;
    if (str_starts_with(str_from(model), STR(SHA1_PREFIX)))
        return sha1_hash(password, work->output) ? work->output : NULL;
    return crypt_rn(password, model, work, sizeof *work);
}

bool htpasswd_matches(const char *password, const char *hash)
{
    static struct crypt_data work; /* 32 KiB, which is much for a pool thread's stack */
    const char *computed = hash_like(hash, password, &work);
    size_t size = strlen(hash);
    bool matches = computed && strlen(computed) == size && CRYPTO_memcmp(computed, hash, size) == 0;
    explicit_bzero(&work, sizeof work);
    return matches;
}
