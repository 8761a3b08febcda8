#include "daemon/certificates.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/routing.h"
#include "daemon/certificate_fit.h"
#include "daemon/channel.h"
#include "io/loop.h"

/* When thousands are renewed at once, the master sees to its other work in between. */
#define RENEWING_TIME_MAX SECOND

/* What is known of one key pair's files. */
struct source {
    struct table_entry by_paths;
    const struct key_pair *pair;
    uint64_t seen, tried, taken; /* their fingerprint when last looked at, read, and put to use */
    time_t retry_at;             /* when a certificate that came too early becomes valid, or 0 */
    bool untimely;               /* they hold one that is expired or early, and an older one is in use */
    struct renewal renewal;
};

struct certificates {
    const struct config *config;
    struct certificate_set *set;
    struct table by_paths;
    struct list renewals; /* in the order of their serials */
    uint64_t last_renewal;
    struct source sources[]; /* by number */
};

static uint64_t add_fingerprint(const char *path, uint64_t hash)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return hash; /* a missing file is a state like any other, and reading it will say so */
    const int64_t facts[] = {(int64_t)status.st_dev, (int64_t)status.st_ino, status.st_size,
                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    return table_hash((struct str){(const char *)facts, sizeof facts}, hash);
}

static uint64_t fingerprint(const struct key_pair *pair)
{
    return add_fingerprint(pair->key_path, add_fingerprint(pair->cert_path, 0));
}

static uint64_t hash_paths(const struct key_pair *pair)
{
    return table_hash(str_from(pair->key_path), table_hash(str_from(pair->cert_path), 0));
}

/* Numbers differ between configurations, so a pair is known again by its paths. */
static const struct source *find_source(const struct certificates *certificates, const struct key_pair *pair)
{
    table_each (entry, &certificates->by_paths, hash_paths(pair)) {
        const struct source *source = CONTAINER_OF(entry, struct source, by_paths);
        if (strcmp(source->pair->cert_path, pair->cert_path) == 0 &&
            strcmp(source->pair->key_path, pair->key_path) == 0)
            return source;
    }
    return NULL;
}

/* Returns what is wrong with its dates, or NULL. */
static const char *fault_of_dates(const struct certificate *certificate)
{
    time_t now = time(NULL);
    return now > certificate->expires ? "has expired" : now < certificate->begins ? "is not valid yet" : NULL;
}

enum reading { READ_USABLE, READ_UNTIMELY, READ_FAULTY };

/* One with wrong dates is still usable if `in_use` is NULL or no better, since some clients may take it. */
static enum reading read_files(const struct config *config, struct source *source,
                               const struct certificate *in_use, struct certificate *certificate,
                               struct buffer *errors)
{
    const struct key_pair *pair = source->pair;
    struct buffer why = {0};
    source->tried = source->seen;
    source->retry_at = 0;
    bool loaded = certificate_load(certificate, pair->cert_path, pair->key_path, &why);
    if (!loaded)
        config_complain(config, errors, pair->mark, "%.*s", STR_ARG(buffer_str(&why)));
    buffer_free(&why);
    if (loaded && certificate_lacks_issuer(certificate))
        log_warn(
            "%s lacks the certificate of its issuer, so many clients will refuse it; append the chain that "
            "came with it",
            pair->cert_path);
    const char *fault = loaded ? fault_of_dates(certificate) : NULL;
    source->untimely = fault && in_use && !fault_of_dates(in_use);
    if (!source->untimely) {
        if (fault)
            log_warn("the certificate %s %s", pair->cert_path, fault);
        return loaded ? READ_USABLE : READ_FAULTY;
    }
    log_error("the certificate %s %s; keeping the valid one that it replaced", pair->cert_path, fault);
    if (certificate->begins > time(NULL))
        source->retry_at = certificate->begins;
    certificate_free(certificate);
    return READ_UNTIMELY;
}

/* So that a site stays up while it moves to `tls: auto`, or to another authority. */
static const struct certificate *find_stand_in(const struct certificates *running, struct str name)
{
    vector_each (binding, &running->config->bindings) {
        const struct claim *claim =
            (*binding)->role == BINDING_TLS ? routing_find_site(*binding, name) : NULL;
        if (!claim)
            continue;
        vector_each (pair, &claim->site->tls.pairs) {
            const struct certificate *certificate = certificate_set_find(running->set, *pair);
            bool is_anothers = (*pair)->name.data && !str_equal((*pair)->name, name);
            if (certificate && !is_anothers && certificate_covers(certificate, name))
                return certificate;
        }
    }
    return NULL;
}

/* No fault here may refuse a configuration: the ACME client reports it, and orders another. */
static void read_automatic(const struct config *config, struct source *source,
                           const struct certificate *in_use, struct certificate *certificate)
{
    struct buffer ignored = {0};
    struct stat status;
    /* The directory is the client's, which must not lead the master to another file, or into a FIFO. */
    bool is_there = lstat(source->pair->cert_path, &status) == 0 && S_ISREG(status.st_mode);
    if (is_there && read_files(config, source, in_use, certificate, &ignored) == READ_USABLE &&
        !certificate_covers(certificate, source->pair->name))
        certificate_free(certificate);
    buffer_free(&ignored);
}

static bool load_pair(struct certificates *certificates, const struct key_pair *pair,
                      const struct certificates *running, struct buffer *errors)
{
    assert(pair->number < certificates->set->count);
    struct source *source = &certificates->sources[pair->number];
    *source = (struct source){.pair = pair, .seen = fingerprint(pair)};
    source->tried = source->taken = source->seen;
    const struct source *earlier = running ? find_source(running, pair) : NULL;
    const struct certificate *in_use = earlier ? certificate_set_find(running->set, earlier->pair) : NULL;

    /* Reading one takes a millisecond, which would make a reload with thousands slow. */
    bool unchanged = in_use && earlier->taken == source->seen && !fault_of_dates(in_use);
    struct certificate certificate = {0};
    if (!unchanged && pair->name.data)
        read_automatic(certificates->config, source, in_use, &certificate);
    else if (!unchanged &&
             read_files(certificates->config, source, in_use, &certificate, errors) == READ_FAULTY)
        return false;
    if (in_use && !certificate.leaf)
        source->taken = earlier->taken;
    else if (running && pair->name.data && !certificate.leaf)
        in_use = find_stand_in(running, pair->name);
    bool stored = certificate.leaf || !in_use || certificate_share(&certificate, in_use);
    if (stored && certificate.leaf)
        certificate_set_replace(certificates->set, pair->number, certificate);
    if (stored && table_add(&certificates->by_paths, &source->by_paths, hash_paths(pair)))
        return true;
    buffer_printf(errors, "out of memory\n");
    return false;
}

struct certificates *certificates_load(const struct config *config, const struct certificates *running,
                                       struct buffer *errors)
{
    size_t count = config->key_pairs.count;
    struct certificates *certificates = calloc(1, sizeof *certificates + count * sizeof(struct source));
    if (!certificates || !(certificates->set = certificate_set_create(count))) {
        buffer_printf(errors, "out of memory\n");
        free(certificates);
        return NULL;
    }
    certificates->config = config;
    list_init(&certificates->renewals);
    bool sound = true;
    vector_each (pair, &config->key_pairs)
        sound = load_pair(certificates, *pair, running, errors) && sound;
    vector_each (site, &config->sites) {
        vector_each (pair, &(*site)->tls.pairs) {
            const struct certificate *certificate = certificate_set_find(certificates->set, *pair);
            if (certificate && !certificate_suits_site(certificates->config, certificates->set, *site, *pair,
                                                       certificate, errors))
                sound = false;
        }
    }
    if (sound)
        return certificates;
    certificates_free(certificates);
    return NULL;
}

void certificates_free(struct certificates *certificates)
{
    if (!certificates)
        return;
    for (size_t i = 0; i < certificates->set->count; i++)
        certificate_free_text(&certificates->sources[i].renewal.message);
    certificate_set_free(certificates->set);
    free(certificates->by_paths.buckets);
    free(certificates);
}

struct certificate_set *certificates_set(const struct certificates *certificates)
{
    return certificates->set;
}

/* Puts a certificate to use, wherever it came from, if it suits the pair's sites. Only then takes it over. */
static bool install(struct certificates *certificates, const struct key_pair *pair,
                    struct certificate certificate, struct buffer *errors)
{
    const struct config *config = certificates->config;
    vector_each (site, &config->sites)
        vector_each (each, &(*site)->tls.pairs)
            if (*each == pair && !certificate_suits_site(certificates->config, certificates->set, *site, pair,
                                                         &certificate, errors))
                return false;
    struct buffer message = {0};
    buffer_printf(&message, "%zu ", pair->number);
    if (!certificate_encode(&certificate, &message) || message.size > MESSAGE_TEXT_MAX) {
        config_complain(config, errors, pair->mark, "cannot pass on the certificate %s: %s", pair->cert_path,
                        message.size > MESSAGE_TEXT_MAX ? "its chain is over 128 KiB" : "out of memory");
        certificate_free_text(&message);
        return false;
    }
    certificate_set_replace(certificates->set, pair->number, certificate);
    struct renewal *renewal = &certificates->sources[pair->number].renewal;
    certificate_free_text(&renewal->message);
    renewal->message = message;
    renewal->serial = ++certificates->last_renewal;
    list_append(&certificates->renewals, &renewal->link);
    return true;
}

static void renew(struct certificates *certificates, struct source *source)
{
    const struct key_pair *pair = source->pair;
    struct buffer errors = {0};
    struct certificate renewed;
    enum reading reading = read_files(certificates->config, source,
                                      certificate_set_find(certificates->set, pair), &renewed, &errors);
    if (reading == READ_USABLE && install(certificates, pair, renewed, &errors)) {
        source->taken = source->tried;
        log_info("renewed the certificate %s", pair->cert_path);
    } else if (reading != READ_UNTIMELY) {
        certificate_free(&renewed);
        log_errors(buffer_str(&errors));
        log_warn("keeping the old certificate for %s until the files change again", pair->cert_path);
    }
    buffer_free(&errors);
}

static void renew_automatic(struct certificates *certificates, struct source *source)
{
    const struct key_pair *pair = source->pair;
    struct buffer errors = {0};
    struct certificate stored = {0};
    source->tried = source->seen;
    read_automatic(certificates->config, source, certificate_set_find(certificates->set, pair), &stored);
    if (stored.leaf && install(certificates, pair, stored, &errors))
        source->taken = source->tried;
    else
        certificate_free(&stored);
    log_errors(buffer_str(&errors));
    buffer_free(&errors);
}

static void look_at(struct certificates *certificates, struct source *source, microseconds deadline)
{
    uint64_t before = source->seen;
    source->seen = fingerprint(source->pair);
    bool due = source->seen != source->tried || (source->retry_at && time(NULL) >= source->retry_at);
    if (!due || clock_now() >= deadline)
        return;
    if (source->pair->name.data)
        renew_automatic(certificates, source);
    else if (source->seen == before) /* two files are replaced in turn, so a change may be only half made */
        renew(certificates, source);
}

void certificates_renew(struct certificates *certificates)
{
    microseconds deadline = clock_now() + RENEWING_TIME_MAX;
    for (size_t i = 0; i < certificates->set->count; i++)
        look_at(certificates, &certificates->sources[i], deadline);
}

void certificates_take_automatic(struct certificates *certificates)
{
    microseconds deadline = clock_now() + RENEWING_TIME_MAX;
    vector_each (pair, &certificates->config->acme.pairs)
        look_at(certificates, &certificates->sources[(*pair)->number], deadline);
}

bool certificates_are_on_disk(const struct certificates *certificates, struct buffer *errors)
{
    bool all = true;
    for (size_t i = 0; i < certificates->set->count; i++) {
        const struct source *source = &certificates->sources[i];
        if (source->untimely) {
            config_complain(
                certificates->config, errors, source->pair->mark,
                "the certificate %s has expired or is not valid yet, and the valid one in use would be lost; "
                "put a valid one there",
                source->pair->cert_path);
            all = false;
        }
    }
    return all;
}

uint64_t certificates_last_renewal(const struct certificates *certificates)
{
    return certificates->last_renewal;
}

static const struct renewal *renewal_at(const struct certificates *certificates, const struct list *link)
{
    return link == &certificates->renewals ? NULL : CONTAINER_OF(link, struct renewal, link);
}

const struct renewal *certificates_renewals_after(const struct certificates *certificates, uint64_t serial)
{
    /* From the newest, so that a worker that has them all costs one step. */
    const struct renewal *oldest = NULL;
    for (const struct renewal *each = renewal_at(certificates, certificates->renewals.previous);
         each && each->serial > serial; each = renewal_at(certificates, each->link.previous))
        oldest = each;
    return oldest;
}

const struct renewal *certificates_next_renewal(const struct certificates *certificates,
                                                const struct renewal *renewal)
{
    return renewal_at(certificates, renewal->link.next);
}
