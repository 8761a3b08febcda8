#include "files/files.h"

#include <limits.h>
#include <stdlib.h>

#include "core/blob.h"
#include "files/load.h"
#include "files/visit.h"

/* What inotify cannot report shows within a second. */
#define TRUSTED_FOR (950 * MILLISECOND)
/* A check that needs a thread begins early, so that a file in steady use never waits for it. */
#define CHECK_AHEAD_AFTER (500 * MILLISECOND)
#define LINKS_MAX 40

struct walk {
    struct exchange *exchange;
    const struct resource *root; /* NULL while the way to it is walked */
    enum symlinks symlinks;
    bool needs_bytes;
    int links_followed;
    const struct resource *link_target; /* where the last link in the requested path led */
    struct str after_link;              /* and what was left of that path */
    microseconds trusts_since;          /* what was checked after this needs no check */
    microseconds expires;               /* when the first of the names that it has passed is due for one */
};

/* Where each root's path led, so that a request walks only its own part. */
struct shortcut {
    struct resource *directory;
    uint64_t epoch;
    microseconds expires;
};
static struct shortcut *shortcuts;

static struct resource missing = {.kind = RESOURCE_MISSING}, busy = {.kind = RESOURCE_BUSY};
struct resource files_link_leaves_root = {.kind = RESOURCE_MISSING},
                files_link_refused = {.kind = RESOURCE_MISSING};

bool files_init(const struct cache_limits *limits)
{
    shortcuts = calloc(active_config->roots.count + 1, sizeof *shortcuts);
    return shortcuts && cache_init(limits);
}

static bool has_what_is_needed(const struct resource *resource, const struct need *need)
{
    switch (resource->kind) {
    case RESOURCE_UNKNOWN:
        return false;
    case RESOURCE_UNREAD:
        return !need->content;
    case RESOURCE_DIRECTORY:
        return resource->descriptor && (resource->watches_writes || !need->content);
    case RESOURCE_FILE:
        return resource->bytes ||
               (resource->descriptor && (!need->bytes || resource_size(resource) > SMALL_FILE_MAX));
    default:
        return true;
    }
}

/* It may start the next check, but does not wait for it. */
static struct resource *use_as_it_is(struct walk *walk, struct resource *resource, const struct need *need)
{
    bool check_needs_thread =
        resource->disk->kind == DISK_REMOTE || (resource->kind == RESOURCE_FILE && !resource->is_settled);
    microseconds due = resource->checked_at + (check_needs_thread ? CHECK_AHEAD_AFTER : TRUSTED_FOR);
    if (check_needs_thread && due < loop.now && resource->cached && !resource->load &&
        (!resource->parent || resource->parent->descriptor))
        load_begin(resource, need);
    walk->expires = MIN(walk->expires, resource->cached ? due : 0);
    return resource;
}

/* Returns the resource, or `busy`, or NULL if the exchange must wait for its load. */
static struct resource *bring_up_to_date(struct walk *walk, struct resource *resource,
                                         const struct need *need)
{
    if (has_what_is_needed(resource, need) && resource->checked_at > walk->trusts_since)
        return use_as_it_is(walk, resource, need);
    resource_share(
        resource); /* so that a new one is freed below if neither the cache nor the visit took it */
    bool has_begun = visit_pin(walk->exchange, resource) && (resource->load || load_begin(resource, need));
    if (!has_begun && resource->kind == RESOURCE_UNKNOWN && !resource->load)
        cache_drop(resource);
    resource_release(resource);
    if (!has_begun)
        return &busy;
    if (!resource->load)
        return use_as_it_is(walk, resource, need);
    return load_await(resource->load, walk->exchange, need) ? NULL : &busy;
}

/* Whether the request would be judged by an ETag that the file's last check did not confirm. */
static bool has_doubtful_etag(const struct walk *walk, const struct resource *file)
{
    const struct str *headers = walk->exchange->request.headers;
    return file->digest_is_unchecked && file->kind == RESOURCE_FILE && !file->bytes &&
           (headers[HEADER_IF_NONE_MATCH].data || headers[HEADER_IF_MATCH].data ||
            headers[HEADER_IF_RANGE].data);
}

static struct resource *find_cached(const struct walk *walk, const struct resource *directory,
                                    struct str name)
{
    struct resource *resource = cache_find(directory, name);
    if (!resource)
        return NULL;
    resource->reused = true;
    if (!has_doubtful_etag(walk, resource))
        return resource;
    cache_drop(resource);
    return NULL;
}

static struct resource *find_child(struct walk *walk, struct resource *directory, struct str name,
                                   const struct need *need)
{
    struct resource *child = visit_find(walk->exchange, directory, name);
    if (!child)
        child = find_cached(walk, directory, name);
    if (!child) {
        child = resource_create(directory, name);
        if (!child)
            return &busy;
        cache_add(child, need->directory);
    }
    return bring_up_to_date(walk, child, need);
}

static bool is_directory(const struct resource *resource)
{
    return resource && resource->kind == RESOURCE_DIRECTORY;
}

static bool is_file(const struct resource *resource)
{
    return resource->kind == RESOURCE_FILE || resource->kind == RESOURCE_UNREAD;
}

/* Writes in a directory are watched only once something in it is to be served. */
static struct resource *enter_to_serve(struct walk *walk, struct resource *directory)
{
    return directory->watches_writes
               ? directory
               : bring_up_to_date(walk, directory, &(struct need){.content = true, .directory = true});
}

static bool may_serve(const struct walk *walk, const struct resource *resource)
{
    return walk->root && (walk->symlinks == SYMLINKS_FOLLOW || resource_is_within(resource, walk->root));
}

static struct resource *follow_link(struct walk *walk, struct resource *link);

/* Inside a link's target, the walk may pass through places from which nothing is served. */
static struct resource *walk_path(struct walk *walk, struct resource *at, struct str path, bool in_target)
{
    while (path.data && at) {
        struct str name = str_cut(&path, '/');
        if (at->kind != RESOURCE_DIRECTORY)
            return is_file(at) ? &missing : at;
        if (name.size > NAME_MAX)
            return &missing;
        if (name.size == 0 || str_equal(name, STR(".")))
            continue;
        if (str_equal(name, STR(".."))) {
            at = at->parent ? at->parent : at;
            continue;
        }
        struct need need = {.content = !in_target || may_serve(walk, at),
                            .directory = path.data || !walk->root,
                            .bytes = walk->needs_bytes};
        if (need.content && !is_directory(at = enter_to_serve(walk, at)))
            return at;
        at = find_child(walk, at, name, &need);
        if (at && at->kind == RESOURCE_LINK) {
            if (walk->root && walk->symlinks == SYMLINKS_NEVER)
                return &files_link_refused;
            at = follow_link(walk, at);
            if (at && !in_target && !resource_is_failure(at) && !may_serve(walk, at))
                return at == &missing ? at : &files_link_leaves_root;
            if (!in_target) {
                walk->link_target = at;
                walk->after_link = path;
            }
        }
    }
    return at;
}

static struct resource *walk_from_top(struct walk *walk, struct str path)
{
    return walk_path(walk, find_child(walk, NULL, STR("/"), &(struct need){.directory = true}), path, true);
}

static struct resource *follow_link(struct walk *walk, struct resource *link)
{
    if (++walk->links_followed > LINKS_MAX)
        return &missing;
    struct blob *held = link->bytes; /* the walk may load the link again */
    blob_share(held);
    struct str target = blob_str(held);
    struct resource *end = str_starts_with(target, STR("/")) ? walk_from_top(walk, target)
                                                             : walk_path(walk, link->parent, target, true);
    blob_release(held);
    return end;
}

static struct walk begin_walk(struct exchange *exchange, enum symlinks symlinks)
{
    return (struct walk){.exchange = exchange,
                         .symlinks = symlinks,
                         .trusts_since = visit_began(exchange) - TRUSTED_FOR,
                         .expires = NEVER};
}

static struct resource *find_root(struct walk *walk, const struct root *root)
{
    struct shortcut *shortcut = &shortcuts[root->number];
    /* A visit may hold its own version of the way there. */
    if (shortcut->epoch == cache_epoch && loop.now < shortcut->expires && !walk->exchange->visit)
        return shortcut->directory;
    uint64_t epoch = cache_epoch;
    struct resource *directory = walk_from_top(walk, root->path);
    if (is_directory(directory))
        directory = enter_to_serve(walk, directory);
    if (is_directory(directory))
        *shortcut = (struct shortcut){.directory = directory, .epoch = epoch, .expires = walk->expires};
    return directory;
}

static void add_path_below(const struct resource *resource, const struct resource *root, struct buffer *out)
{
    if (resource == root)
        return;
    add_path_below(resource->parent, root, out);
    buffer_add_byte(out, '/');
    buffer_add(out, resource_name(resource));
}

static void add_real_path(const struct walk *walk, struct buffer *out)
{
    add_path_below(walk->link_target, walk->root, out);
    if (walk->after_link.data || walk->link_target == walk->root)
        buffer_add_byte(out, '/');
    if (walk->after_link.data)
        buffer_add(out, walk->after_link);
}

static struct resource *walk_from_root(struct walk *walk, const struct root *root, struct str path)
{
    struct resource *directory = find_root(walk, root);
    if (!is_directory(directory))
        return directory && is_file(directory) ? &missing : directory;
    walk->root = directory;
    return walk_path(walk, directory, path, false);
}

struct resource *files_find(struct exchange *exchange, const struct root *root, enum symlinks symlinks,
                            struct str path, struct buffer *real_path)
{
    struct walk walk = begin_walk(exchange, symlinks);
    struct resource *found = walk_from_root(&walk, root, path);
    if (found && real_path && resource_is_within(walk.link_target, walk.root))
        add_real_path(&walk, real_path);
    return found;
}

struct resource *files_read(struct exchange *exchange, const struct root *root, struct str path)
{
    struct walk walk = begin_walk(exchange, SYMLINKS_FOLLOW);
    walk.needs_bytes = true;
    return walk_from_root(&walk, root, path);
}

static struct list looking_again = LIST_INIT(looking_again);

static void look_again(struct task *task UNUSED)
{
    exchange_resume_all(&looking_again);
}

bool files_confirm(struct exchange *exchange, struct resource *file)
{
    static struct task resuming = {.run = look_again};
    /* Or a file that keeps changing would never be sent. */
    bool was_checked_for_this_exchange = exchange->visit && file->checked_at >= visit_began(exchange);
    struct identity now;
    if (was_checked_for_this_exchange || file->disk->kind == DISK_REMOTE ||
        (identity_take(file->descriptor->fd, FRESH_AS_CACHED, &now) == 0 &&
         identity_equal(&now, &file->version.identity)))
        return true;
    file->checked_at = visit_began(exchange) - TRUSTED_FOR;
    exchange_park(exchange, &looking_again);
    loop_defer(&resuming);
    return false;
}

struct resource *files_list(struct exchange *exchange, const struct root *root, struct resource *directory,
                            struct listing *listing)
{
    static struct buffer key;
    struct walk walk = begin_walk(exchange, listing->symlinks);
    struct resource *top = find_root(&walk, root);
    if (!is_directory(top))
        return top ? &busy : NULL;
    if (!is_directory(directory = enter_to_serve(&walk, directory)))
        return directory;
    listing->root = top;
    listing_key(listing, &key);
    return key.failed ? &busy
                      : find_child(&walk, directory, buffer_str(&key),
                                   &(struct need){.content = true, .listing = listing});
}
