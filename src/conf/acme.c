#include "conf/acme.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "conf/keys.h"
#include "conf/values.h"
#include "http/url.h"

#define NAME_SIZE_MAX (NAME_MAX - strlen(".json")) /* its files are named after it */
#define LABEL_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool find_host(struct reader *reader, struct str url, struct str *host)
{
    struct url_parts parts;
    return str_starts_with(url, STR("https://")) && url_split(url, &parts) &&
           host_parse(parts.authority, arena_alloc(reader->arena, url.size), host);
}

void read_acme_directory(struct reader *reader, const struct node *node, void *out)
{
    if (find_host(reader, node->text, &(struct str){0}) && field_value_is_valid(node->text) &&
        !strpbrk(node->text.data, " \t#"))
        *(struct str *)out = node->text;
    else
        complain_of_value(reader, node, "the URL of an ACME directory, which begins with https://");
}

void read_acme_roots(struct reader *reader, const struct node *node, void *out)
{
    struct authorities *roots = out;
    roots->mark = node->mark;
    read_path(reader, node, &roots->path);
}

void read_email(struct reader *reader, const struct node *node, void *out)
{
    struct str domain = node->text, mailbox = str_cut(&domain, '@');
    if (mailbox.size == 0 || !field_name_is_valid(domain) || !field_value_is_valid(mailbox) ||
        strpbrk(node->text.data, " ,:<?"))
        complain_of_value(reader, node, "one address such as ops@example.org");
    *(struct str *)out = node->text;
}

void read_external_account(struct reader *reader, const struct node *node, void *out)
{
    const struct external_account *account = out;
    size_t errors_before = reader->error_count;
    read_mapping(reader, node, external_account_keys, out);
    if ((!account->id.data || !account->key.data) && reader->error_count == errors_before)
        complain(reader, node->mark, "'eab' needs 'id' and 'key', as the authority gave them");
}

/* Authorities give it in base64url or in base64, with padding or without. */
void read_binding_key(struct reader *reader, const struct node *node, void *out)
{
    struct str text = node->text;
    while (str_ends_with(text, STR("=")))
        text.size--;
    size_t padded_size = roundup(text.size, 4);
    unsigned char *padded = arena_alloc(reader->arena, padded_size),
                  *key = arena_alloc(reader->arena, padded_size);
    for (size_t i = 0; i < padded_size; i++)
        padded[i] = i >= text.size        ? '='
                    : text.data[i] == '-' ? '+'
                    : text.data[i] == '_' ? '/'
                                          : text.data[i];
    /* The complaint leaves out the value, which is a secret. */
    if (node->is_null || text.size == 0 || text.size % 4 == 1 ||
        EVP_DecodeBlock(key, padded, (int)padded_size) != (int)(padded_size / 4 * 3))
        complain(reader, node->mark, "'key' needs the HMAC key that the authority gave, in base64url");
    *(struct str *)out = (struct str){(const char *)key, text.size * 3 / 4};
}

/* Why no authority would certify the name by the challenges that we answer, or NULL. */
static const char *fault_of_name(struct str name)
{
    if (name.data[0] == '*')
        return "a wildcard can only be proved through DNS; list each name, or give 'cert' and 'key'";
    if (name.data[0] == '[' || ip_parse(name, &(struct ip){0}))
        return "it is an address; give a name, or 'cert' and 'key'";
    if (strspn(name.data, LABEL_BYTES ".") < name.size)
        return "a certificate's names have only letters, digits, hyphens and dots";
    return name.size > NAME_SIZE_MAX ? "it is longer than the limit of 250 bytes" : NULL;
}

static const struct key_pair *pair_for(struct reader *reader, const struct host_name *host)
{
    struct config *config = reader->config;
    struct key_pair *pair = dictionary_get(&config->acme.pairs_by_name, host->name);
    if (pair)
        return pair;
    if (config->acme.pairs.count == CONFIG_AUTOMATIC_NAMES_MAX)
        complain(reader, host->mark, "more names have 'tls: auto' than the limit of 10,000");
    pair = arena_alloc(reader->arena, sizeof *pair);
    *pair = (struct key_pair){.name = host->name, .number = config->key_pairs.count, .mark = host->mark};
    *vector_add(reader->arena, &config->key_pairs) = pair;
    *vector_add(reader->arena, &config->acme.pairs) = pair;
    dictionary_set(&config->acme.pairs_by_name, reader->arena, pair->name, pair);
    return pair;
}

static void add_pairs_for(struct reader *reader, struct site *site, const host_names *names)
{
    vector_each (host, names) {
        struct host_name terminated = {arena_copy(reader->arena, host->name), host->mark};
        const char *fault = fault_of_name(terminated.name);
        if (fault)
            complain(reader, host->mark, "'tls: auto' cannot get a certificate for '%s': %s",
                     terminated.name.data, fault);
        else
            *vector_add(reader->arena, &site->tls.pairs) = pair_for(reader, &terminated);
    }
}

void acme_add_pairs(struct reader *reader, struct site *site)
{
    add_pairs_for(reader, site, &site->hosts);
    add_pairs_for(reader, site, &site->aliases);
}

/* systemd may name several. */
static const char *default_state(struct reader *reader)
{
    struct str given = str_from(getenv("STATE_DIRECTORY"));
    return given.size > 0 ? absolute_path(reader, str_cut(&given, ':')).data : LOCALSTATEDIR "/lib/stoker";
}

void acme_finish(struct reader *reader)
{
    struct config *config = reader->config;
    struct acme_settings *acme = &config->acme;
    if (!config->state)
        config->state = default_state(reader);
    struct str host = {0};
    unsigned char hash[SHA256_DIGEST_LENGTH];
    if (acme->pairs.count == 0)
        return;
    find_host(reader, acme->directory, &host);
    /* One host may have several directories, as for tests and for real. */
    if (!SHA256((const unsigned char *)acme->directory.data, acme->directory.size, hash))
        longjmp(reader->arena->out_of_memory, 1);
    acme->place = arena_printf(reader->arena, "%s/acme/%.*s-%02x%02x%02x%02x", config->state, STR_ARG(host),
                               hash[0], hash[1], hash[2], hash[3]);
    vector_each (pair, &acme->pairs)
        (*pair)->cert_path = (*pair)->key_path =
            arena_printf(reader->arena, "%s/%s" AUTOMATIC_PAIR_ENDING, acme->place, (*pair)->name.data);
}
