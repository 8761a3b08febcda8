#include "conf/rules.h"

#include <inttypes.h>

#include "conf/keys.h"
#include "conf/network_values.h"
#include "conf/private_files.h"
#include "conf/units.h"
#include "conf/values.h"
#include "http/glob.h"
#include "http/path.h"
#include "http/url.h"

#define PATTERN_SIZE_MAX 1023
#define REQUESTS_MAX 1000000

/* Beside a restriction, "/admin" guards "/ADMIN/users.html" too. */
static struct pattern make_pattern(struct reader *reader, struct str written, bool alone)
{
    struct str name = str_after_last(written, '/'), wide = written;
    if (!alone && !str_contains(name, '*')) {
        struct str directory = name.size > 0 ? written : STR("");
        wide = str_from(arena_printf(reader->arena, "%s%.*s/**", name.size == written.size ? "/**/" : "",
                                     STR_ARG(directory)));
    }
    struct str folded = path_fold(wide, arena_alloc(reader->arena, PATH_FOLD_GROWTH * wide.size));
    if (!folded.data)
        longjmp(reader->arena->out_of_memory, 1);
    return (struct pattern){written, folded};
}

/* A rule that silently matched nothing could leave private files open, so doubtful patterns are refused. */
static void add_pattern(struct reader *reader, const struct node *node, void *out)
{
    struct rule *rule = out;
    bool alone = str_starts_with(node->text, STR("=")) && str_contains(node->text, '/');
    struct str text = alone ? str_trim(str_skip(node->text, 1)) : node->text;
    bool is_path = str_contains(text, '/'), rooted = str_starts_with(text, STR("/"));
    struct str whole = rooted ? text : str_from(arena_printf(reader->arena, "/%.*s", STR_ARG(text)));
    struct path parsed;
    if (node->is_null || text.size == 0 || text.size > PATTERN_SIZE_MAX ||
        !path_parse(whole, arena_alloc(reader->arena, whole.size), &parsed) || parsed.had_dot_segment)
        complain_of_value(reader, node, "a pattern such as /assets/** or \"*.css\"");
    else if (strpbrk(text.data, "{?") || text.data[0] == '^' || strstr(text.data, "\\."))
        complain_of_value(reader, node,
                          "a pattern whose only wildcards are * and ** (use a list for alternatives)");
    else if (text.size > 1 && str_ends_with(text, STR("/")))
        complain(reader, node->mark,
                 "write '%s**' for all below the directory, or name the file that is sent", text.data);
    else
        *vector_add(reader->arena, &rule->patterns) =
            make_pattern(reader, str_skip(parsed.text, !is_path), alone);
}

void read_patterns(struct reader *reader, const struct node *node, void *out)
{
    read_each(reader, node, add_pattern, out);
}

void read_cache_control(struct reader *reader, const struct node *node, void *out)
{
    struct str *value = out;
    microseconds lifetime;
    if (node_is(node, "immutable"))
        *value = STR("max-age=31536000, immutable");
    else if (node_is(node, "no-cache,no-store"))
        *value = arena_copy_lower(reader->arena, node->text);
    else if (units_parse_duration(node->text, &lifetime))
        *value = str_from(arena_printf(reader->arena, "max-age=%" PRId64, lifetime / SECOND));
    else
        complain_of_value(reader, node, "a duration such as 1h, or immutable, no-cache or no-store");
}

static void add_origin(struct reader *reader, const struct node *node, void *list)
{
    struct str origin = node->text, host;
    if (str_ends_with(origin, STR("/")))
        origin.size--;
    struct url_parts url;
    if (!url_split(origin, &url) || url.rest.size > 0 ||
        !host_parse(url.authority, arena_alloc(reader->arena, origin.size), &host))
        complain_of_value(reader, node, "\"*\" alone, or origins such as https://example.org");
    *vector_add(reader->arena, (strings *)list) = origin;
}

void read_origins(struct reader *reader, const struct node *node, void *out)
{
    if (node_is(node->items.count == 1 ? node->items.items[0] : node, "*"))
        *vector_add(reader->arena, (strings *)out) = STR("*");
    else if (!node_is_off(node))
        read_each(reader, node, add_origin, out);
}

void read_compression(struct reader *reader, const struct node *node, void *out)
{
    bool compress;
    read_boolean(reader, node, &compress);
    *(enum compression_policy *)out = compress ? COMPRESS_ALWAYS : COMPRESS_NEVER;
}

void read_rate(struct reader *reader, const struct node *node, void *out)
{
    struct str period = node->text;
    struct str size = str_trim(str_cut(&period, '/'));
    bool in_bits = size.size > 1 && str_ends_with(size, STR("b")) && size.data[size.size - 2] < 'a';
    if (!node_is_off(node) && (in_bits || !units_parse_size(size, out) || *(uint64_t *)out == 0 ||
                               (period.data && !str_list_has(STR("s,sec"), str_trim(period)))))
        complain_of_value(reader, node, "bytes a second, such as 500KiB/s or 5MiB/s, or off");
}

void read_allow(struct reader *reader, const struct node *node, void *out)
{
    if (node->is_null || node_is_empty_list(node))
        complain(reader, node->mark,
                 "'allow' is empty; give networks, or write 'allow: all' or 'deny: true'");
    else if (!node_is(node, "all"))
        read_networks(reader, node, out);
}

void read_block(struct reader *reader, const struct node *node, void *out)
{
    if (node->is_null)
        complain_of_value(reader, node, "networks such as 192.0.2.0/24, or off");
    else if (!node_is_off(node))
        read_networks(reader, node, out);
}

static microseconds period_named(struct str name)
{
    if (str_list_has(STR("s,sec,second"), name))
        return SECOND;
    if (str_list_has(STR("m,min,minute"), name))
        return 60 * SECOND;
    return str_list_has(STR("h,hour"), name) ? 3600 * SECOND : 0;
}

void read_requests(struct reader *reader, const struct node *node, void *out)
{
    if (node_is_off(node))
        return;
    struct request_limit *limit = arena_alloc(reader->arena, sizeof *limit);
    struct str period = limit->text = node->text;
    struct str count = str_trim(str_cut(&period, '/'));
    count.size -= str_ends_with(count, STR("r")); /* nginx's "10r/s" */
    limit->period = period.data ? period_named(str_trim(period)) : 0;
    if (!str_to_number(count, &limit->count) || limit->count == 0 || limit->count > REQUESTS_MAX ||
        limit->period == 0)
        complain_of_value(
            reader, node,
            "from 1 to 1000000 requests a second, minute or hour, such as 20/s, 10/m or 100/h, or off");
    *(struct request_limit **)out = limit;
}

void read_auth(struct reader *reader, const struct node *node, void *out)
{
    if (!node_is_off(node))
        *(const struct private_file **)out = read_private_file(reader, node, PRIVATE_PASSWORDS);
}

static bool is_zeroed(const char *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Notes that the rule gives a value to this member of its policy. */
static void add_setting(struct reader *reader, struct site *site, struct rule *rule, size_t offset,
                        size_t size)
{
    bool is_guard = offset >= offsetof(struct policy, guard) &&
                    offset < offsetof(struct policy, guard) + sizeof(struct guard);
    bool restricts = is_guard && !is_zeroed((const char *)&rule->policy + offset, size);
    *vector_add(reader->arena, &rule->settings) = (struct setting){offset, size, restricts};
    site->has_guards = site->has_guards || restricts;
}

static void add_rule(struct reader *reader, const struct node *node, void *out)
{
    struct site *site = out;
    struct rule *rule = vector_add(reader->arena, &site->rules);
    size_t errors_before = reader->error_count;
    read_mapping(reader, node, rule_keys, rule);
    rule->mark = node->mark;
    for (const struct key *key = rule_keys; key->name; key++) {
        size_t start = offsetof(struct rule, policy);
        if (key->offset >= start && key->offset < start + sizeof rule->policy && node_find(node, key->name))
            add_setting(reader, site, rule, key->offset - start, key->size);
    }
    if (rule->policy.guard.forward_auth)
        vector_each (name, &rule->policy.guard.forward_auth->copy)
            *vector_add(reader->arena, &site->vouched_fields) = *name;
    if (reader->error_count == errors_before && (rule->patterns.count == 0 || node->pairs.count < 2))
        complain(reader, node->mark,
                 "a rule needs 'match' and something to apply, such as {match: /assets/**, cache: 1d}");
}

void read_rules(struct reader *reader, const struct node *node, void *out)
{
    if (!node->is_null)
        read_each(reader, node, add_rule, out);
}

void rules_deny_path(struct reader *reader, struct site *site, struct str path, struct mark mark)
{
    struct rule *rule = vector_add(reader->arena, &site->rules);
    *rule = (struct rule){.policy.guard.deny = true, .mark = mark};
    *vector_add(reader->arena, &rule->patterns) = make_pattern(reader, path, true);
    add_setting(reader, site, rule, offsetof(struct policy, guard.deny), sizeof(bool));
}

static void identify_limit(const struct site *site, const struct rule *rule)
{
    struct request_limit *limit = rule->policy.guard.requests;
    limit->identity = table_hash(site->name, limit->count + (uint64_t)limit->period);
    vector_each (pattern, &rule->patterns)
        limit->identity = table_hash(pattern->restricting, limit->identity);
}

/* A pattern is filed as it is written, and as it stands beside a restriction (core/policy.c). */
static void index_rules(struct arena *arena, struct site *site)
{
    vector_each (rule, &site->rules) {
        vector_each (pattern, &rule->patterns) {
            glob_index_count(&site->rule_index, arena, pattern->written);
            glob_index_count(&site->rule_index, arena, pattern->restricting);
        }
    }
    vector_each (rule, &site->rules) {
        size_t number = (size_t)(rule - site->rules.items);
        vector_each (pattern, &rule->patterns) {
            glob_index_add(&site->rule_index, arena, pattern->written, number);
            glob_index_add(&site->rule_index, arena, pattern->restricting, number);
        }
    }
}

void rules_finish(struct reader *reader)
{
    vector_each (site, &reader->config->sites) {
        index_rules(reader->arena, *site);
        vector_each (rule, &(*site)->rules)
            if (rule->policy.guard.requests)
                identify_limit(*site, rule);
    }
}
