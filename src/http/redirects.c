#include "http/redirects.h"

#include <assert.h>

#include "http/url.h"

#define HOPS_MAX 40 /* twice what browsers follow */

static size_t count_of(struct str text, char byte)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += text.data[i] == byte;
    return count;
}

static const char *decode_pattern(struct arena *arena, struct str *pattern)
{
    struct path path;
    if (str_contains(*pattern, '?'))
        return "the path to match cannot have a query";
    if (pattern->size > PATH_SIZE_MAX)
        return "the path to match is longer than the limit of 4095 bytes";
    if (!path_parse(*pattern, arena_alloc(arena, pattern->size), &path) || path.had_dot_segment ||
        count_of(path.text, '*') != count_of(*pattern, '*'))
        return "the path to match must begin with '/', and have no '#', dot segment, %2A or broken escape";
    *pattern = path.text;
    return capture_count_wildcards(path.text) == SIZE_MAX
               ? "a path can have one wildcard in each segment, and one '**' in all"
               : NULL;
}

static size_t count_captures(const struct redirect *redirect)
{
    size_t count = capture_count_wildcards(redirect->from);
    vector_each (parameter, &redirect->parameters)
        count += !parameter->value.data;
    return count;
}

static size_t highest_reference(struct str target)
{
    size_t highest = 0;
    for (struct str plain; target.size > 0;) {
        size_t number = capture_next_reference(&target, &plain);
        highest = MAX(highest, number);
    }
    return highest;
}

static const char *find_fault_in_target(const struct redirect *redirect)
{
    struct str target = redirect->to;
    struct url_parts url;
    bool is_url = url_split(target, &url);
    if (!url_suits_location(target))
        return "the target must be a path such as /new, or a URL such as https://example.org";
    if (target.size > PATH_SIZE_MAX)
        return "the target is longer than the limit of 4095 bytes";
    if (is_url && !redirect_sends_away(redirect))
        return "only a path of this site can be served in place; for another server, add a route with "
               "'proxy'";
    if (is_url &&
        (str_contains(url.authority, '{') || (url.authority.size == 0 && highest_reference(target) > 0)))
        return "a capture cannot be part of the target's host, since a link could then lead anywhere";
    if (highest_reference(target) > count_captures(redirect))
        return "the target names a capture that the path does not have";
    return NULL;
}

static const char *find_fault(const struct redirect *redirect)
{
    int status = redirect->status;
    bool is_error = status >= 400 && status <= 599;
    if (!is_error && status != 200 && (status < 301 || status > 303) && status != 307 && status != 308)
        return "the status must be 301, 302, 303, 307 or 308, or 200, or from 400 to 599";
    if (count_captures(redirect) > CAPTURES_MAX)
        return "there are more captures than the limit of 9";
    if (!redirect->to.data)
        return is_error ? NULL : "there is no target";
    return find_fault_in_target(redirect);
}

/* Of two patterns that the tree cannot tell apart, "/a/b*.html" is more specific than "/a/b*". */
static size_t plain_size(const struct redirect *redirect)
{
    return redirect->from.size - count_of(redirect->from, '*') - str_ends_with(redirect->from, STR("/"));
}

static const char *place_by_specificity(path_values *values, struct redirect *redirect)
{
    size_t at = values->count - 1;
    for (; at > 0 && plain_size(values->items[at - 1]) < plain_size(redirect); at--)
        values->items[at] = values->items[at - 1];
    values->items[at] = redirect;
    while (at-- > 0) {
        const struct redirect *other = values->items[at];
        if (plain_size(other) != plain_size(redirect))
            break;
        if (str_starts_with(other->from, redirect->from) || str_starts_with(redirect->from, other->from))
            return "an earlier redirect has the same path, since a final slash does not count; keep one";
    }
    return NULL;
}

/* Any one of its conditions would do. One that no other redirect has yet tells them apart best. */
static struct path_tree *tree_for(struct redirect_table *table, struct arena *arena,
                                  const struct redirect *redirect)
{
    struct str condition = redirect->host;
    vector_each (parameter, &redirect->parameters) {
        bool is_unique = condition.data && !dictionary_get(&table->trees_by_condition, condition);
        if (parameter->value.size > 0 && !is_unique)
            condition = str_from(
                arena_printf(arena, "%.*s=%.*s", STR_ARG(parameter->name), STR_ARG(parameter->value)));
    }
    if (!condition.data)
        return &table->tree;
    assert(table->goes_by_order); /* specificity is known only within one tree */
    struct path_tree *tree = dictionary_get(&table->trees_by_condition, condition);
    if (!tree)
        dictionary_set(&table->trees_by_condition, arena, condition, tree = arena_alloc(arena, sizeof *tree));
    return tree;
}

const char *redirects_add(struct redirect_table *table, struct arena *arena, struct redirect redirect)
{
    const char *fault = decode_pattern(arena, &redirect.from);
    if (fault || (fault = find_fault(&redirect)))
        return fault;
    struct redirect *kept = arena_alloc(arena, sizeof *kept);
    *kept = redirect;
    if (redirect.to.data)
        kept->to = arena_copy(arena, redirect.to);
    *vector_add(arena, &table->all) = kept;
    table->most_parameters = MAX(table->most_parameters, kept->parameters.count);
    path_values *values = path_tree_place(tree_for(table, arena, kept), arena, kept->from);
    *vector_add(arena, values) = kept;
    return table->goes_by_order ? NULL : place_by_specificity(values, kept);
}

struct search {
    const struct redirect_table *table;
    const struct redirect_question *question;
    const struct redirect *best;
    struct buffer *location; /* holds the target of the best, and then that of the one being tried */
};

static bool match_query(const struct redirect *redirect, struct str query, struct captures *captures)
{
    vector_each (parameter, &redirect->parameters) {
        struct str value = query_get(query, parameter->name);
        if (!value.data || (parameter->value.data && !str_equal(value, parameter->value)))
            return false;
        if (!parameter->value.data)
            captures->items[captures->count++] = (struct capture){value, CAPTURE_FROM_QUERY};
    }
    return redirect->parameters.count == 0 || count_of(query, '&') + 1 == redirect->parameters.count;
}

static bool match(const struct redirect *redirect, const struct redirect_question *question,
                  struct captures *captures)
{
    if (redirect->is_left_out || !capture_match(redirect->from, question->path.text, captures))
        return false;
    for (size_t i = 0; i < captures->count && question->path.has_escaped_slash; i++)
        captures->items[i].form = CAPTURE_WITH_ESCAPED_SLASH;
    bool is_its_origin = !redirect->host.data || (str_equal(redirect->host, question->host) &&
                                                  str_equal(redirect->scheme, question->scheme));
    return is_its_origin && match_query(redirect, question->query, captures);
}

/* Makes the question that a client would ask next. Fails if that is not for a path of this site. */
static bool follow(struct str location, char room[static PATH_SIZE_MAX], struct redirect_question *question)
{
    question->query = str_cut(&location, '#');
    struct str raw = str_cut(&question->query, '?');
    return raw.size <= PATH_SIZE_MAX && path_parse(raw, room, &question->path);
}

static bool leads_back(const struct redirect *redirect, struct str location, struct str path)
{
    char room[PATH_SIZE_MAX];
    struct redirect_question next;
    /* One that matches parameters drops them, so the same path is another request. */
    return redirect_sends_away(redirect) && redirect->parameters.count == 0 && location.size >= path.size &&
           follow(location, room, &next) && str_equal(next.path.text, path);
}

static bool try_each(const path_values *values, void *context)
{
    struct search *search = context;
    struct buffer *location = search->location;
    vector_each (value, values) {
        const struct redirect *redirect = *value;
        struct captures captures;
        if (search->best && search->best->line < redirect->line)
            break;
        if (!match(redirect, search->question, &captures))
            continue;
        size_t start = location->size;
        capture_expand(location, redirect->to, &captures);
        if (leads_back(redirect, str_skip(buffer_str(location), start), search->question->path.text)) {
            location->size = start;
            continue;
        }
        if (start > 0)
            buffer_erase(location, 0, start);
        search->best = redirect;
        return !search->table->goes_by_order;
    }
    return false;
}

static void try_those_with(struct search *search, struct str condition)
{
    const struct path_tree *tree = dictionary_get(&search->table->trees_by_condition, condition);
    if (tree)
        path_tree_search(tree, search->question->path.text, try_each, search);
}

const struct redirect *redirects_find(const struct redirect_table *table,
                                      const struct redirect_question *question, struct buffer *location)
{
    struct search search = {table, question, NULL, location};
    buffer_clear(location);
    path_tree_search(&table->tree, question->path.text, try_each, &search);
    if (question->host.data)
        try_those_with(&search, question->host);
    struct str query = question->query;
    for (size_t i = 0; query.data && i < table->most_parameters; i++)
        try_those_with(&search, str_cut(&query, '&'));
    return search.best;
}

static bool leads_only_to_itself(const struct redirect *redirect, struct str location)
{
    /* "/docs/: /docs/" is of use to those who leave out the slash. */
    bool adds_slash = redirect->from.size > 1 && str_ends_with(redirect->from, STR("/"));
    return !adds_slash && leads_back(redirect, location, redirect->from);
}

/* Follows the table from a made-up request, whose captures no pattern is likely to name. */
static enum redirect_loop follow_from(const struct redirect_table *table, const struct redirect *start,
                                      struct buffer *location, struct buffer *asked)
{
    struct captures captures = {.count = count_captures(start)};
    for (size_t i = 0; i < captures.count; i++)
        captures.items[i] = (struct capture){STR("~"), CAPTURE_DECODED};
    capture_expand(location, start->to, &captures);
    if (leads_only_to_itself(start, buffer_str(location)))
        return LOOP_ALWAYS;
    struct redirect_question question = {.scheme = start->scheme, .host = start->host};
    bool has_come_back = false, file_could_end_it = false;
    char room[PATH_SIZE_MAX];
    for (int hop = 0; hop < HOPS_MAX; hop++) {
        buffer_clear(asked);
        buffer_add(asked, buffer_str(location));
        const struct redirect *next =
            follow(buffer_str(asked), room, &question) ? redirects_find(table, &question, location) : NULL;
        if (!next || !redirect_sends_away(next))
            return LOOP_NONE;
        has_come_back = has_come_back || next == start;
        file_could_end_it = file_could_end_it || next->yields_to_files;
    }
    return !has_come_back ? LOOP_NONE : file_could_end_it ? LOOP_UNLESS_FILE : LOOP_ALWAYS;
}

enum redirect_loop redirects_find_loop(const struct redirect_table *table, const struct redirect *redirect)
{
    struct buffer location = {0}, asked = {0};
    enum redirect_loop found =
        redirect_sends_away(redirect) ? follow_from(table, redirect, &location, &asked) : LOOP_NONE;
    buffer_free(&location);
    buffer_free(&asked);
    return found;
}
