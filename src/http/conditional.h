/* Preconditions on GET and HEAD (RFC 9110, 13). Pure. */
#pragma once

#include <time.h>

#include "base/str.h"

struct validators {
    struct str etag;          /* with its quotes, and W/ if it is weak; may be absent */
    time_t modified;          /* 0 if unknown */
    bool date_is_ambiguous;   /* other bytes may have had that date, or may yet get it */
    bool has_other_encodings; /* which have the same date */
    time_t
        unchanged_from; /* any If-Modified-Since from then on gives 304; 0 if only `modified` itself does */
};

struct preconditions {
    struct str if_match, if_unmodified_since, if_none_match, if_modified_since;
};

#define WEAK_MARK STR("W/")

static inline bool etag_is_weak(struct str tag)
{
    return str_starts_with(tag, WEAK_MARK);
}

/* What a weak comparison looks at. */
static inline struct str etag_without_weakness(struct str tag)
{
    return str_without_prefix(tag, WEAK_MARK);
}

/* Returns 200, 304 or 412. */
int conditional_status(const struct preconditions *asked, const struct validators *current);

/* Whether If-Range, which may be absent, lets a Range field apply. */
bool conditional_allows_range(struct str if_range, const struct validators *current);
