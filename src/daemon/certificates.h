/* The master's care of a configuration's certificates: it reads their files, watches them
 * for renewals, and keeps each renewal ready to be sent to the workers. */
#pragma once

#include "base/list.h"
#include "core/certificate_set.h"

struct certificates;

/* The latest renewal of one key pair. */
struct renewal {
    struct list link;
    uint64_t serial;       /* counts the renewals of all pairs, from 1 */
    struct buffer message; /* the text of a MESSAGE_CERTIFICATE */
};

/* Returns NULL, with a line in `errors` for each that cannot be read or does not cover its sites' names.
 * `running` may be NULL. A certificate of it is kept if its files are unchanged or hold an expired one.
 * One of `tls: auto` may be missing. It is then awaited, and any that `running` has for the name stands in.
 */
struct certificates *certificates_load(const struct config *config, const struct certificates *running,
                                       struct buffer *errors);
void certificates_free(struct certificates *certificates);

/* What a new worker starts with. */
struct certificate_set *certificates_set(const struct certificates *certificates);

/* Takes each pair of files that has changed, has stayed so since the last call, and is sound. */
void certificates_renew(struct certificates *certificates);

/* Takes what the ACME client has stored, at once, since it replaces a file in one step. */
void certificates_take_automatic(struct certificates *certificates);

/* Whether the files alone would give certificates as good as those in use. If not, `errors` says why. */
bool certificates_are_on_disk(const struct certificates *certificates, struct buffer *errors);

/* The serial of the latest renewal, or 0. */
uint64_t certificates_last_renewal(const struct certificates *certificates);

/* These walk the renewals after a serial, oldest first, and end with NULL. */
const struct renewal *certificates_renewals_after(const struct certificates *certificates, uint64_t serial);
const struct renewal *certificates_next_renewal(const struct certificates *certificates,
                                                const struct renewal *renewal);
