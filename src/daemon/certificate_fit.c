#include "daemon/certificate_fit.h"

static bool covers_names(const struct config *config, const struct key_pair *pair, const host_names *names,
                         const struct certificate *certificate, struct buffer *errors)
{
    bool covered = true;
    vector_each (host, names) {
        if (!certificate_covers(certificate, host->name)) {
            config_complain(config, errors, host->mark,
                            "the certificate %s does not cover '%.*s'; get one that does, or remove the name",
                            pair->cert_path, STR_ARG(host->name));
            covered = false;
        }
    }
    return covered;
}

/* A handshake has one place for each kind of key, so a second of a kind would hide the first. */
static bool differs_from_others(const struct config *config, const struct certificate_set *set,
                                const struct site *site, const struct key_pair *pair,
                                const struct certificate *certificate, struct buffer *errors)
{
    vector_each (each, &site->tls.pairs) {
        const struct certificate *other = certificate_set_find(set, *each);
        if (*each != pair && other && EVP_PKEY_is_a(other->key, EVP_PKEY_get0_type_name(certificate->key))) {
            config_complain(
                config, errors, pair->mark,
                "the certificate %s has the same kind of key as %s; list one of each kind, such as "
                "ECDSA and RSA",
                pair->cert_path, (*each)->cert_path);
            return false;
        }
    }
    return true;
}

bool certificate_suits_site(const struct config *config, const struct certificate_set *set,
                            const struct site *site, const struct key_pair *pair,
                            const struct certificate *certificate, struct buffer *errors)
{
    if (pair->name.data) {
        struct host_name host = {pair->name, pair->mark};
        return covers_names(config, pair, &(host_names){.items = &host, .count = 1}, certificate, errors);
    }
    bool hosts_covered = covers_names(config, pair, &site->hosts, certificate, errors);
    bool aliases_covered = covers_names(config, pair, &site->aliases, certificate, errors);
    return differs_from_others(config, set, site, pair, certificate, errors) && hosts_covered &&
           aliases_covered;
}
