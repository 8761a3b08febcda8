#include "files/file_body.h"

#include <assert.h>
#include <errno.h>

#include "base/spares.h"
#include "files/cache.h"
#include "http/range.h"
#include "io/loan.h"

#define BUFFER_SIZE_MIN (16 * KIB)
#define BUFFER_SIZE_MAX (256 * KIB)
#define BUFFER_SHARE 64   /* one buffer takes at most a part in so many of the spare memory */
#define ALWAYS_COPIED MIB /* nearly any connection can have this much on its way */

struct file_body {
    struct body body;
    struct sender sender;
    struct descriptor *descriptor;
    struct file_version version;
    struct exchange *exchange; /* NULL once the body has been released */
    uint64_t position;         /* of the last peek */
    bool is_working;

    /* The job's own while `is_working`. */
    struct job job;
    struct identity last_seen;
    struct range window; /* what the job is to do, and afterwards what it has done that is not yet counted */
    uint64_t left;       /* of the response, from the window's start */
    struct blob *buffer; /* for the window's bytes; under a loan, for a piece of them at a time */
    struct loan loan;
    int error;
};

static struct spares spares;

static void free_body(struct file_body *file)
{
    descriptor_release(file->descriptor);
    blob_release(file->buffer);
    if (!spares_keep(&spares, file))
        free(file);
}

static void drop_buffer(struct file_body *file)
{
    blob_release(file->buffer);
    file->buffer = NULL;
    file->window.size = 0;
    exchange_hold(file->exchange, 0);
}

static void release(struct body *body)
{
    struct file_body *file = CONTAINER_OF(body, struct file_body, body);
    file->exchange = NULL;
    if (!file->is_working)
        free_body(file);
}

/* From here to on_window_done() is a thread's work. */

static bool is_intact(struct file_body *file, enum freshness freshness)
{
    if (!file->error)
        file->error = version_confirm(file->descriptor->fd, &file->version, freshness, &file->last_seen);
    return !file->error;
}

static bool read_intact(struct file_body *file, char *into, struct range range)
{
    ssize_t count = disk_read(file->descriptor->fd, into, range.size, (off_t)range.start);
    if (count != (ssize_t)range.size)
        file->error = count < 0 ? errno : ESTALE;
    bool ends_response = range.start + range.size == file->window.start + file->left;
    return is_intact(file, ends_response ? FRESH_FROM_SERVER : FRESH_AS_USUAL);
}

static void read_window(struct job *job)
{
    struct file_body *file = CONTAINER_OF(job, struct file_body, job);
    if (!read_intact(file, file->buffer->data, file->window))
        file->window.size = 0;
}

static void send_pages(struct job *job)
{
    struct file_body *file = CONTAINER_OF(job, struct file_body, job);
    struct range *window = &file->window;
    if (!is_intact(file, FRESH_AS_USUAL)) {
        window->size = 0;
        return;
    }
    window->size = loan_send_file(&file->loan, file->descriptor->fd, (off_t)window->start, window->size);
    file->error = file->loan.file_error == ENODATA ? ESTALE : file->loan.file_error;
}

static void send_copies(struct job *job)
{
    struct file_body *file = CONTAINER_OF(job, struct file_body, job);
    struct blob *buffer = file->buffer;
    size_t sent = 0;
    while (sent < file->window.size && !loan_is_stopped(&file->loan)) {
        struct range piece = {file->window.start + sent, MIN(file->window.size - sent, buffer->size)};
        if (!read_intact(file, buffer->data, piece))
            break;
        sent += loan_send(&file->loan, (struct str){buffer->data, piece.size});
    }
    file->window.size = sent;
}

static void on_window_done(struct job *job)
{
    struct file_body *file = CONTAINER_OF(job, struct file_body, job);
    file->is_working = false;
    if (job->work != read_window) {
        loan_end(&file->loan);
        blob_release(file->buffer);
        file->buffer = NULL;
    }
    if (!file->exchange) {
        free_body(file);
        return;
    }
    if (file->error)
        log_error("the download of %.*s was cut short: %s", STR_ARG(file->exchange->request.raw_path),
                  file->error == ESTALE ? "the file was rewritten meanwhile" : strerror(file->error));
    exchange_wake(file->exchange);
}

static uint64_t response_left(const struct file_body *file)
{
    const struct response *response = &file->exchange->response;
    return response->length - response->sent;
}

/* A download that has begun is not refused, and each has at most one job. */
static void begin_window(struct file_body *file, size_t size, void (*work)(struct job *job))
{
    assert(!file->is_working && size > 0);
    file->window = (struct range){file->position, size};
    file->left = response_left(file);
    file->is_working = true;
    file->job = (struct job){.work = work, .done = on_window_done};
    pool_submit_always(&file->descriptor->disk->lane, &file->job);
}

static size_t affordable_buffer_size(uint64_t wanted)
{
    size_t share = cache_spare_memory() / BUFFER_SHARE;
    return MIN(MIN(MAX(share, BUFFER_SIZE_MIN), BUFFER_SIZE_MAX), wanted);
}

/* sendfile() gives the socket the file's own pages, so a write in place changes what has been sent and not
 * yet read. A response therefore ends with more copied bytes than can be on their way: when the last of those
 * is checked, the client has read all the pages. A remote disk may be unable to splice at all. */
static uint64_t left_to_send_as_pages(const struct file_body *file, const struct socket *socket)
{
    uint64_t left = response_left(file);
    if (left <= ALWAYS_COPIED || file->descriptor->disk->kind == DISK_REMOTE)
        return 0;
    uint64_t in_transit = socket_most_in_transit(socket);
    return left - MIN(left, in_transit);
}

static void begin_sending(struct file_body *file, struct socket *socket, size_t size)
{
    uint64_t pages_size = left_to_send_as_pages(file, socket);
    if (pages_size > 0) {
        begin_window(file, MIN(size, pages_size), send_pages);
        return;
    }
    size = stream_fit(file->exchange->stream, size);
    if ((file->buffer = blob_create(affordable_buffer_size(size)))) {
        begin_window(file, size, send_copies);
    } else {
        file->error = ENOMEM;
        loan_end(&file->loan);
    }
}

/* The first call starts a job and returns 0. The next, after the job, returns what it sent. */
static size_t send_to(struct sender *sender, struct socket *socket, size_t size)
{
    struct file_body *file = CONTAINER_OF(sender, struct file_body, sender);
    if (file->window.size > 0) {
        size = MIN(size, file->window.size);
        file->window.size -= size;
        return size;
    }
    if (loan_begin(&file->loan, socket))
        begin_sending(file, socket, size);
    return 0;
}

static enum body_state fill_buffer(struct file_body *file)
{
    drop_buffer(file);
    size_t room = exchange_room(file->exchange);
    uint64_t left = MIN(file->version.identity.size - file->position, response_left(file));
    size_t size = affordable_buffer_size(MIN(room, left));
    if (size == 0)
        return BODY_WAITING;
    if (file->exchange->stream)
        size = stream_fit(file->exchange->stream, size);
    if (!(file->buffer = blob_create(size)))
        return BODY_FAILED;
    exchange_hold(file->exchange, size);
    begin_window(file, size, read_window);
    return BODY_WAITING;
}

static enum body_state peek(struct body *body, const struct body_read *read, struct chunk *chunk)
{
    struct file_body *file = CONTAINER_OF(body, struct file_body, body);
    if (file->is_working)
        return BODY_WAITING;
    file->exchange = read->exchange;
    file->position = read->offset;
    if (file->error && file->window.size == 0)
        return BODY_FAILED;
    if (read->takes_descriptor) {
        *chunk = (struct chunk){.size = read->most, .sender = &file->sender};
        return BODY_READY;
    }
    uint64_t skipped = read->offset - file->window.start;
    if (read->offset < file->window.start || skipped >= file->window.size)
        return fill_buffer(file);
    *chunk = (struct chunk){.data = file->buffer->data + skipped,
                            .size = MIN(read->most, file->window.size - skipped)};
    return BODY_READY;
}

/* A client that has taken all that was read may now stall, so no buffer is kept for it. */
static void advance(struct body *body, size_t size)
{
    struct file_body *file = CONTAINER_OF(body, struct file_body, body);
    if (file->buffer && file->position + size == file->window.start + file->window.size)
        drop_buffer(file);
}

struct body *file_body_open(const struct resource *resource)
{
    struct file_body *file = spares_take(&spares, sizeof *file);
    if (!file)
        return NULL;
    *file = (struct file_body){
        .body = {.peek = peek, .advance = advance, .release = release},
        .sender = {send_to},
        .descriptor = descriptor_share(resource->descriptor),
        .version = resource->version,
        .last_seen = resource->version.identity,
    };
    return &file->body;
}
