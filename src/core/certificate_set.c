#include "core/certificate_set.h"

#include <assert.h>
#include <stdlib.h>

#include "core/issuance.h"
#include "core/routing.h"
#include "http/url.h"

struct certificate_set *active_certificates;

struct certificate_set *certificate_set_create(size_t count)
{
    struct certificate_set *set = calloc(1, sizeof *set + count * sizeof *set->by_number);
    if (set)
        set->count = count;
    return set;
}

void certificate_set_free(struct certificate_set *set)
{
    for (size_t i = 0; set && i < set->count; i++)
        certificate_free(&set->by_number[i]);
    free(set);
}

void certificate_set_replace(struct certificate_set *set, size_t number, struct certificate certificate)
{
    assert(number < set->count && certificate.leaf && certificate.key);
    certificate_free(&set->by_number[number]);
    set->by_number[number] = certificate;
}

const struct certificate *certificate_set_find(const struct certificate_set *set, const struct key_pair *pair)
{
    assert(pair->number < set->count);
    return set->by_number[pair->number].leaf ? &set->by_number[pair->number] : NULL;
}

/* With `tls: auto`, that of the host, or else any one of the site's. */
static size_t gather(const struct site *site, struct str host, const struct certificate *found[], size_t most)
{
    if (site->tls.is_automatic && host.data) {
        const struct key_pair *pair = dictionary_get(&active_config->acme.pairs_by_name, host);
        found[0] = pair ? certificate_set_find(active_certificates, pair) : NULL;
        return found[0] ? 1 : 0;
    }
    size_t count = 0;
    vector_each (pair, &site->tls.pairs)
        if (count < (site->tls.is_automatic ? 1 : most) &&
            (found[count] = certificate_set_find(active_certificates, *pair)))
            count++;
    return count;
}

/* Absent unless the name is a proper one. */
static struct str host_in(struct str name, char room[static HOST_SIZE_MAX + 1])
{
    struct str host;
    return name.size <= HOST_SIZE_MAX + 1 && host_parse(name, room, &host) ? host : (struct str){0};
}

size_t certificate_set_for(const struct binding *binding, struct str name, const struct certificate *found[],
                           size_t most)
{
    char room[HOST_SIZE_MAX + 1];
    struct str host = host_in(name, room);
    const struct claim *claim = host.data ? routing_find_site(binding, host) : NULL;
    size_t count = claim ? gather(claim->site, host, found, most) : 0;
    /* A site without hosts claims every name, also those that its certificate is not for. */
    bool is_for_name =
        claim && (claim->site->hosts.count > 0 || (count > 0 && certificate_covers(found[0], host)));
    return is_for_name ? count : gather(binding->first_site, (struct str){0}, found, most);
}

static bool offer_proof(struct ssl_st *tls, struct str name)
{
    char room[HOST_SIZE_MAX + 1];
    struct str host = host_in(name, room);
    struct certificate proof = {0};
    bool offered = host.data && issuance_answer_alpn(host, &proof) && tls_offer_certificate(tls, &proof);
    certificate_free(&proof);
    return offered;
}

bool certificate_set_choose(struct ssl_st *tls, const void *binding, struct str name, bool wants_proof)
{
    if (wants_proof)
        return offer_proof(tls, name);
    const struct certificate *found[KEY_PAIRS_MAX] = {0};
    size_t count = certificate_set_for(binding, name, found, COUNT(found));
    for (size_t i = 0; i < count; i++)
        if (!tls_offer_certificate(tls, found[i]))
            return false;
    return count > 0;
}
