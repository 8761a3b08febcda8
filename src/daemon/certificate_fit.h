/* Whether a certificate can serve the site that names it. */
#pragma once

#include "core/certificate_set.h"

/* It must cover the site's names, and differ in its kind of key from the site's others in `set`.
 * Otherwise `errors` gains a line for each fault. */
bool certificate_suits_site(const struct config *config, const struct certificate_set *set,
                            const struct site *site, const struct key_pair *pair,
                            const struct certificate *certificate, struct buffer *errors);
