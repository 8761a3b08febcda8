#include "io/log_writer.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "io/loop.h"

#define BATCH_SIZE (256 * KIB)
#define BACKLOG_LIMIT (8 * MIB)
#define TOTAL_BACKLOG_LIMIT (32 * MIB) /* of all logs, however many sites have one */
#define SURE_BACKLOG (16 * KIB)        /* which stalled logs cannot take from a sound one */
#define REPORT_INTERVAL (10 * SECOND)

static size_t total_backlog;

static void on_flush_due(struct timer *timer)
{
    log_writer_flush(CONTAINER_OF(timer, struct log_writer, flush_timer));
}

static struct timer_queue flush_queue = {.duration = 50 * MILLISECOND, .expired = on_flush_due};

static void count_dropped(struct log_writer *writer, size_t lines, const char *cause)
{
    *writer->dropped_total += lines;
    writer->unreported += lines;
    if (writer->unreported == 0 || !timer_is_due_again(&writer->next_report, REPORT_INTERVAL))
        return;
    uint64_t count = writer->unreported;
    writer->unreported = 0;
    log_error("dropped %" PRIu64 " lines of the %s: %s", count, writer->name, cause);
}

static size_t count_lines(struct str text)
{
    size_t count = 0;
    for (; text.size > 0; count++)
        str_cut(&text, '\n');
    return count;
}

static size_t next_write_size(const struct log_writer *writer, struct str rest)
{
    if (!writer->is_pipe || rest.size <= PIPE_BUF)
        return rest.size;
    size_t unfinished = str_after_last(str_first(rest, PIPE_BUF), '\n').size;
    return unfinished < PIPE_BUF ? PIPE_BUF - unfinished : PIPE_BUF;
}

static void write_batch(struct job *job)
{
    struct log_writer *writer = CONTAINER_OF(job, struct log_writer, job);
    if (writer->replacement_fd >= 0) {
        close(writer->fd);
        writer->fd = writer->replacement_fd;
        writer->torn = false;
    }
    if (writer->torn)
        writer->torn = write(writer->fd, "\n", 1) != 1;
    struct str rest = buffer_str(&writer->batch);
    while (rest.size > 0) {
        ssize_t count = write(writer->fd, rest.data, next_write_size(writer, rest));
        if (count > 0) {
            writer->torn = rest.data[count - 1] != '\n';
            rest = str_skip(rest, (size_t)count);
            writer->unwritten = rest.size;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, -1);
        } else {
            writer->error = errno;
            break;
        }
    }
    writer->lost = count_lines(rest);
}

static void schedule(struct log_writer *writer)
{
    if (writer->gathered.size >= BATCH_SIZE || writer->next_fd >= 0)
        log_writer_flush(writer);
    else if (writer->gathered.size > 0 && !timer_is_running(&writer->flush_timer))
        timer_start(&writer->flush_timer, &flush_queue);
}

static void on_batch_written(struct job *job)
{
    struct log_writer *writer = CONTAINER_OF(job, struct log_writer, job);
    writer->writing = false;
    total_backlog -= writer->batch.size;
    /* A log that was busy once does not keep the memory for it. */
    if (writer->batch.capacity > MIN(4 * BATCH_SIZE, MAX(8 * writer->batch.size, SURE_BACKLOG)))
        buffer_free(&writer->batch);
    count_dropped(writer, writer->lost, writer->lost ? strerror(writer->error) : "it was stalled");
    schedule(writer);
}

void log_writer_init(struct log_writer *writer, const char *name, int fd, struct lane *lane,
                     _Atomic uint64_t *dropped_total)
{
    struct stat status;
    *writer = (struct log_writer){
        .name = name,
        .is_pipe = fstat(fd, &status) != 0 || !S_ISREG(status.st_mode),
        .dropped_total = dropped_total,
        .next_fd = -1,
        .lane = lane,
        .job = {.work = write_batch, .done = on_batch_written},
        .fd = fd,
    };
}

struct buffer *log_writer_begin(struct log_writer *writer)
{
    writer->line_start = writer->gathered.size;
    return &writer->gathered;
}

void log_writer_end(struct log_writer *writer)
{
    struct buffer *gathered = &writer->gathered;
    size_t limit = total_backlog < TOTAL_BACKLOG_LIMIT ? BACKLOG_LIMIT : SURE_BACKLOG;
    if (!gathered->failed && gathered->size <= limit) {
        total_backlog += gathered->size - writer->line_start;
        schedule(writer);
        return;
    }
    const char *cause = gathered->failed ? strerror(ENOMEM) : "it is stalled";
    gathered->size = writer->line_start;
    gathered->failed = false;
    count_dropped(writer, 1, cause);
}

void log_writer_switch(struct log_writer *writer, int fd)
{
    if (writer->next_fd >= 0)
        close(writer->next_fd);
    writer->next_fd = fd;
    log_writer_flush(writer);
}

size_t log_writer_flush(struct log_writer *writer)
{
    if (!writer->writing && (writer->gathered.size > 0 || writer->next_fd >= 0)) {
        struct buffer spare = writer->batch;
        writer->batch = writer->gathered;
        writer->gathered = spare;
        buffer_clear(&writer->gathered);
        writer->unwritten = writer->batch.size;
        writer->replacement_fd = writer->next_fd;
        writer->next_fd = -1;
        writer->writing = true;
        timer_stop(&writer->flush_timer);
        pool_submit_always(writer->lane, &writer->job);
    }
    return writer->writing ? 1 + writer->unwritten + writer->gathered.size : 0;
}

void log_writer_abandon(struct log_writer *writer)
{
    if (writer->writing)
        *writer->dropped_total +=
            count_lines(buffer_str(&writer->gathered)) +
            count_lines(str_skip(buffer_str(&writer->batch), writer->batch.size - writer->unwritten));
}
