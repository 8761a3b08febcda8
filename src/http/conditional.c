#include "http/conditional.h"

#include "http/date.h"

/* A tag that holds a comma never matches, which costs only a whole answer. */
static bool list_has_tag(struct str list, struct str etag, bool weak_will_do)
{
    if (str_equal(list, STR("*")))
        return true;
    if (etag.size == 0 || (etag_is_weak(etag) && !weak_will_do))
        return false;
    etag = etag_without_weakness(etag);
    while (list.data) {
        struct str tag = str_trim(str_cut(&list, ','));
        if (str_equal(weak_will_do ? etag_without_weakness(tag) : tag, etag))
            return true;
    }
    return false;
}

/* Only the very date will do: a file that was rolled back is older than the client's, yet different. */
static bool is_same_date(struct str text, const struct validators *current)
{
    time_t date;
    return text.data && current->modified != 0 && !current->date_is_ambiguous && date_parse(text, &date) &&
           date == current->modified;
}

int conditional_status(const struct preconditions *asked, const struct validators *current)
{
    time_t date;
    if (asked->if_match.data) {
        if (!list_has_tag(asked->if_match, current->etag, false))
            return 412;
    } else if (asked->if_unmodified_since.data && current->modified != 0 &&
               date_parse(asked->if_unmodified_since, &date) &&
               (current->modified > date || (current->modified == date && current->date_is_ambiguous))) {
        return 412;
    }
    if (asked->if_none_match.data)
        return list_has_tag(asked->if_none_match, current->etag, true) ? 304 : 200;
    if (current->unchanged_from != 0)
        return date_parse(asked->if_modified_since, &date) && date >= current->unchanged_from ? 304 : 200;
    return is_same_date(asked->if_modified_since, current) ? 304 : 200;
}

bool conditional_allows_range(struct str if_range, const struct validators *current)
{
    if (!if_range.data)
        return true;
    /* A date does not say which encoding the client has the first part of. */
    return (if_range.size > 0 && str_equal(if_range, current->etag) && !etag_is_weak(if_range)) ||
           (!current->has_other_encodings && is_same_date(if_range, current));
}
