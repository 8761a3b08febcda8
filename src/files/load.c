#include "files/load.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "core/blob.h"
#include "core/metrics.h"
#include "files/cache.h"
#include "files/shared.h"
#include "io/fd_budget.h"

#define OVERDUE_AFTER SECOND
#define QUEUE_FULL "the queue for its disk is full, or no thread or memory is to be had"

/* A larger file is read from the page cache each time, unless it is popular or its disk is remote. */
#define ALWAYS_HELD_MAX (48 * KIB)
#define HELD_WHEN_MEMORY_IS_SHORT_MAX (16 * KIB)

/* A file is popular once so many uses in a row each came within so many bytes, of other files, of the last.
 * Few that are picked at random from a large tree ever are, and holding those would gain nothing. */
#define POPULAR_AFTER 4
#define FREQUENT_USE_DISTANCE (48 * MIB)

#define REREAD_BYTES_PER_SECOND (128 * MIB)

static size_t open_and_unread; /* files that the loop has opened, and a job is to read */

static void log_once_a_second(const struct resource *resource, const char *cause)
{
    static microseconds quiet_until;
    if (!timer_is_due_again(&quiet_until, SECOND))
        return;
    struct buffer path = {0};
    resource_path(resource_is_listing(resource) ? resource->parent : resource, &path);
    log_error("cannot read %.*s: %s", STR_ARG(path.size > 0 ? buffer_str(&path) : STR("/")), cause);
    buffer_free(&path);
}

static void note_watch_error(struct resource *resource, int error)
{
    static bool logged;
    cache_drop_below(resource);
    resource->watch_error = error;
    if (error == EACCES)
        return;
    cache_relieve(ENOSPC);
    if (!logged)
        log_warn("cannot watch more directories (%s), so their files are not cached; raise fs.inotify.%s",
                 error == ENOSPC ? "no inotify watches are left" : strerror(error),
                 error == EMFILE ? "max_user_instances" : "max_user_watches");
    logged = true;
}

static bool has_same_content(const struct resource *resource, const struct probe *probe)
{
    const struct file_version *then = &resource->version, *now = &probe->version;
    return (probe->kind == RESOURCE_FILE || probe->kind == RESOURCE_LINK) && probe->kind == resource->kind &&
           now->digest.hash == then->digest.hash && now->identity.size == then->identity.size &&
           now->identity.inode == then->identity.inode;
}

static void take_content(struct resource *resource, struct probe *probe)
{
    bool has_same_date = resource->kind == RESOURCE_FILE && probe->kind == RESOURCE_FILE &&
                         probe->version.identity.modified == resource->version.identity.modified;
    /* Reading again what proves to be the same keeps the compressed forms and the headers. */
    bool is_same = has_same_content(resource, probe);
    if (!is_same) {
        cache_drop_below(resource);
        resource_empty(resource);
        resource->kind = probe->kind;
        resource->watches_writes = false;
        resource->watch_error = 0;
    }
    if (resource->bytes)
        blob_release(probe->bytes);
    else
        resource_keep(resource, &resource->bytes, probe->bytes);
    if (probe->device != resource->disk->device || probe->disk_kind != resource->disk->kind)
        resource->disk = disk_for(probe->device, probe->disk_kind);
    resource->version = probe->version;
    resource->is_settled = identity_is_settled(&probe->version.identity, probe->disk_kind);
    resource->outlived_its_date = has_same_date && (!is_same || resource->outlived_its_date);
}

static void take_descriptor(struct resource *resource, struct probe *probe)
{
    if (probe->fd >= 0) {
        descriptor_release(resource->descriptor);
        resource->descriptor = descriptor_create(probe->fd, resource->disk);
        if (!resource->descriptor) {
            resource->kind = RESOURCE_BUSY;
            probe->error = ENOMEM;
        }
    }
    if (!resource_needs_descriptor(resource)) {
        descriptor_release(resource->descriptor);
        resource->descriptor = NULL;
    }
}

static void take_watch(struct resource *resource, const struct load *load)
{
    const struct probe *probe = &load->probe;
    if (probe->watch_error && resource->kind == RESOURCE_DIRECTORY)
        note_watch_error(resource, probe->watch_error);
    if (probe->watch < 0)
        return;
    resource->watch_error = 0;
    if (!resource->cached || !watch_adopt(&resource->watch, probe->watch, load->watch_ticket)) {
        watch_abandon(probe->watch);
        cache_drop(resource);
    }
}

/* Saves other workers, and this one when it has dropped the resource, from reading the file. Bytes in the
 * store are also sent without a copy. */
static void add_to_store(struct resource *file)
{
    bool is_listing = resource_is_listing(file);
    if (file->bytes && (!file->cached || (is_listing && !cache_could_hold(file->bytes->size))))
        return;
    if (file->bytes && !blob_is_in_store(file->bytes)) {
        blob_share(file->bytes);
        resource_keep(file, &file->bytes,
                      shared_add(shared_bytes_key(resource_source(file), &file->version), file->bytes));
    }
    if (file->is_settled && !is_listing)
        shared_add_digest(&file->version);
}

/* Makes the resource what the probe has found. */
static void take_answer(struct load *load)
{
    struct resource *resource = load->resource;
    struct probe *probe = &load->probe;
    assert(!probe->needs_reading);
    if (!probe->unchanged)
        take_content(resource, probe);
    take_descriptor(resource, probe);
    if (resource_is_failure(resource)) {
        log_once_a_second(resource, probe->error == ESTALE ? "it keeps changing" : strerror(probe->error));
        cache_relieve(probe->error);
    }
    resource->checked_at = load->began;
    resource->digest_is_unchecked = probe->unchanged && !resource->is_settled;
    if (resource->kind == RESOURCE_DIRECTORY && probe->wants_content)
        resource->watches_writes = true;
    take_watch(resource, load);
    if (!resource->parent && resource->watch.active)
        resource->checked_at = NEVER / 2; /* nothing can take the place of "/" */
    if (resource->cached && !cache_admits(resource))
        cache_drop(resource);
    if (resource->kind == RESOURCE_FILE && !probe->unchanged)
        add_to_store(resource);
    cache_update(resource);
}

/* The file is open. If the store has all that reading it would give, it need not be read. */
static void consult_store(struct probe *probe)
{
    struct file_version *version = &probe->version;
    if (!probe->needs_reading || !identity_is_settled(&version->identity, probe->disk_kind) ||
        !shared_find_digest(&version->identity, &version->digest))
        return;
    if (version->identity.size <= SMALL_FILE_MAX)
        probe->bytes = shared_find(shared_bytes_key(&version->identity, version));
    probe->needs_reading = !probe->bytes && version->identity.size <= probe->bytes_wanted_up_to;
}

static void work(struct job *job)
{
    struct load *load = CONTAINER_OF(job, struct load, job);
    struct probe *probe = &load->probe;
    if (load->listing) {
        listing_build(load->listing, probe);
    } else if (probe->needs_reading) {
        probe_read(probe);
    } else {
        probe_open(probe);
        /* For a larger file, it pays to go back to the loop and ask the store. */
        if (probe->needs_reading && probe->version.identity.size <= ALWAYS_HELD_MAX)
            probe_read(probe);
    }
}

static void free_load(struct load *load)
{
    resource_release(load->resource);
    descriptor_release(load->directory);
    free(load->listing);
    free(load);
}

static void done(struct job *job)
{
    struct load *load = CONTAINER_OF(job, struct load, job);
    consult_store(&load->probe);
    if (load->probe.needs_reading) {
        pool_submit_always(&disk_for(load->probe.device, load->probe.disk_kind)->lane, job);
        return;
    }
    load->resource->load = NULL;
    open_and_unread -= load->was_opened_on_loop;
    take_answer(load);
    exchange_resume_all(&load->waiters);
    free_load(load);
}

static size_t largest_file_to_hold(const struct resource *resource, const struct need *need)
{
    if (need->bytes)
        return SMALL_FILE_MAX;
    if (blobs_total_size() > cache_blob_ceiling())
        return HELD_WHEN_MEMORY_IS_SHORT_MAX;
    return resource->bytes || resource->disk->kind == DISK_REMOTE ? SMALL_FILE_MAX : ALWAYS_HELD_MAX;
}

/* A budget of REREAD_BYTES_PER_SECOND, which a call that returns true draws on. */
static bool may_spend_on_rereading(uint64_t size)
{
    static microseconds paid_until;
    if (paid_until > loop.now + SECOND)
        return false;
    paid_until = MAX(paid_until, loop.now) +
                 (microseconds)(MIN(size, WHOLLY_HASHED_MAX) * SECOND / REREAD_BYTES_PER_SECOND);
    return true;
}

/* Whether it will do to find the same identity as before. */
static bool trusts_identity(const struct resource *resource, const struct need *need)
{
    if (resource->kind != RESOURCE_FILE)
        return resource->kind == RESOURCE_DIRECTORY ||
               (resource->kind == RESOURCE_LINK && resource->is_settled);
    if (need->bytes && !resource->bytes)
        return false;
    if (resource->is_settled)
        return true;
    /* A file that goes out from the page cache has the right bytes in any case, and only its ETag could be
     * behind. So a tree of new ones is not hashed over and over, unless a request relies on that. */
    bool has_copies = resource->bytes != NULL;
    for (size_t i = 0; i < COUNT(resource->forms); i++)
        has_copies = has_copies || (resource->forms[i] && resource->forms[i]->bytes);
    return !has_copies && !identity_is_racy(&resource->version.identity) &&
           !may_spend_on_rereading(resource_size(resource));
}

static struct probe probe_for(const struct resource *resource, const struct need *need)
{
    const struct resource *parent = resource->parent;
    bool content = need->content || resource->kind == RESOURCE_FILE || resource->watches_writes;
    bool lacks_watch =
        !resource->watch.active || resource->watch_error || (content && !resource->watches_writes);
    return (struct probe){
        .directory = parent ? parent->descriptor->fd : AT_FDCWD,
        .name = resource->name,
        .device = resource->disk->device,
        .disk_kind = resource->disk->kind,
        .wants_content = content,
        .expects_directory = need->directory,
        .may_watch = resource->cached,
        .may_watch_file = resource->cached && cache_has_spare_watches(),
        .lacks_watch = lacks_watch && resource->watch_error != EACCES, /* asking again would not help */
        .lacks_descriptor = resource_needs_descriptor(resource) && !resource->descriptor,
        .bytes_wanted_up_to = largest_file_to_hold(resource, need),
        .blob_ceiling = cache_blob_ceiling(),
        .known_kind = resource->kind,
        .known = trusts_identity(resource, need) ? &resource->version.identity : NULL,
        .fd = -1,
        .watch = -1,
    };
}

static bool submit(struct resource *resource, const struct need *need, const struct probe *probe)
{
    struct load *load = malloc(sizeof *load);
    if (!load)
        return false;
    *load = (struct load){
        .job = {.work = work, .done = done},
        .resource = resource_share(resource),
        .directory = resource->parent ? descriptor_share(resource->parent->descriptor) : NULL,
        .known = resource->version.identity,
        .probe = *probe,
        .was_opened_on_loop = probe->needs_reading,
        .listing = need->listing ? listing_copy(need->listing, resource->parent) : NULL,
        .began = loop.now,
        .watch_ticket = watch_ticket(),
    };
    load->probe.may_wait = true;
    load->probe.known = probe->known ? &load->known : NULL; /* a thread must not look at the resource */
    list_init(&load->waiters);
    if ((need->listing && !load->listing) || !pool_submit(&resource->disk->lane, &load->job)) {
        log_once_a_second(resource, QUEUE_FULL);
        free_load(load);
        return false;
    }
    resource->load = load;
    open_and_unread += load->was_opened_on_loop;
    return true;
}

/* On a remote disk, even opening a name that the kernel remembers asks the server. */
static bool may_open_on_loop(const struct resource *resource, const struct need *need)
{
    if (need->listing || !resource->parent || resource->parent->disk->kind == DISK_REMOTE ||
        resource->disk->kind == DISK_REMOTE)
        return false;
    /* A new file would wait for its thread with a descriptor open. */
    return resource->kind != RESOURCE_UNKNOWN || open_and_unread < fd_budget_left(FD_FILE) / 2;
}

bool load_begin(struct resource *resource, const struct need *need)
{
    assert(!resource->load && (!resource->parent || resource->parent->descriptor));
    struct probe question = probe_for(resource, need);
    if (!may_open_on_loop(resource, need))
        return submit(resource, need, &question);
    struct load on_loop = {.resource = resource, .probe = question, .began = loop.now};
    if (!probe_open(&on_loop.probe))
        return submit(resource, need, &question);
    consult_store(&on_loop.probe);
    if (!on_loop.probe.needs_reading) {
        take_answer(&on_loop);
        return true;
    }
    if (submit(resource, need, &on_loop.probe))
        return true;
    descriptor_release(descriptor_create(on_loop.probe.fd, resource->disk));
    return false;
}

bool load_await(struct load *load, struct exchange *exchange, const struct need *need)
{
    /* Each request that waits for a directory stands for a job to come. But a crowd that meets a
     * healthy disk, as after a reload, will mostly find what it wants in memory. */
    if (need->directory && ++load->waiters_to_go_below > load->resource->disk->lane.queue_limit &&
        loop.now - load->began > OVERDUE_AFTER) {
        metrics->pool.rejected++;
        log_once_a_second(load->resource, QUEUE_FULL);
        return false;
    }
    exchange_park(exchange, &load->waiters);
    return true;
}

void load_note_use(struct resource *file)
{
    static uint64_t bytes_used; /* a clock that runs by the sizes of the files that are sent */
    if (resource_size(file) > SMALL_FILE_MAX || !file->cached)
        return;
    bool is_soon_after_last = file->last_use > 0 && bytes_used - file->last_use < FREQUENT_USE_DISTANCE;
    file->last_use = bytes_used += resource_size(file);
    file->frequent_uses = is_soon_after_last ? file->frequent_uses + 1 : 0;
    if (file->frequent_uses < POPULAR_AFTER || file->load || !file->parent->descriptor)
        return;
    file->frequent_uses = 0;
    if (cache_could_hold(resource_size(file)))
        load_begin(file, &(struct need){.content = true, .bytes = true});
}
