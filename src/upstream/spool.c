#include "upstream/spool.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/exchange.h"
#include "core/metrics.h"
#include "io/fd_budget.h"
#include "io/pool.h"
#include "io/timer.h"

#define GIB (KIB * MIB)
#define ANSWER_SIZE_MAX GIB /* so that one slow download leaves room for others */
#define COMPLAINT_INTERVAL (10 * SECOND)

/* Writing over a file's pages costs half of what making them and giving them back does. So a released spool
 * lingers for a moment, and the next one takes over its file. */
#define LINGER_TIME SECOND
#define LINGER_SIZE_MAX (8 * MIB)
#define LINGER_SHARE 8 /* none lingers once a part in so many of limits.spool is taken */

/* Its bytes are, in order: `fetched`, the file from `read_at` to `write_at`, and `unwritten`. */
struct spool {
    enum spool_use use;
    void (*changed)(void *user);
    void *user; /* NULL once it has been released */
    struct queue fetched, unwritten;
    uint64_t read_at, write_at;
    uint64_t added;
    uint64_t reserved; /* of limits.spool: what was added, or more in a file that it has taken over */
    size_t read_wanted;
    int write_error, read_error;
    bool busy;
    bool is_closed; /* no more will be added, so the end may as well stay in memory */
    struct task writing;
    struct timer lingering;

    /* The job's own while `busy`. */
    struct job job;
    int fd;
    struct iovec pieces[32];
    size_t piece_count;
    struct queue reading; /* the room for what is being read */
    ssize_t result;       /* a count, or the negative of an errno */
    uint64_t disk_free;
};

static struct lane lane;
static uint64_t automatic_limit = GIB;

static const char *directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && chosen[0] ? chosen : "/var/tmp";
}

static uint64_t limit(void)
{
    return active_config->limits.spool == CONFIG_AUTO ? automatic_limit : active_config->limits.spool;
}

/* ---- In a thread ---- */

static bool open_file(struct spool *spool)
{
    char path[PATH_MAX];
    struct statvfs disk;
    snprintf(path, sizeof path, "%s/stoker-spool-XXXXXX", directory());
    if ((spool->fd = mkostemp(path, O_CLOEXEC)) < 0 || unlink(path) != 0 || fstatvfs(spool->fd, &disk) != 0)
        return false;
    spool->disk_free = (uint64_t)disk.f_bavail * disk.f_frsize;
    return true;
}

static void write_pieces(struct job *job)
{
    struct spool *spool = CONTAINER_OF(job, struct spool, job);
    spool->result = spool->fd >= 0 || open_file(spool)
                        ? pwritev(spool->fd, spool->pieces, (int)spool->piece_count, (off_t)spool->write_at)
                        : -1;
    if (spool->result < 0)
        spool->result = -errno;
}

static void read_piece(struct job *job)
{
    struct spool *spool = CONTAINER_OF(job, struct spool, job);
    spool->result = preadv(spool->fd, spool->pieces, 1, (off_t)spool->read_at);
    if (spool->result != (ssize_t)spool->pieces[0].iov_len)
        spool->result = spool->result < 0 ? -errno : -EIO;
}

static void close_file(struct job *job)
{
    close(CONTAINER_OF(job, struct spool, job)->fd);
}

/* ---- On the loop ---- */

static void free_spool(struct job *job)
{
    struct spool *spool = CONTAINER_OF(job, struct spool, job);
    metric_set(&metrics->spool_bytes, metrics->spool_bytes - spool->reserved);
    if (spool->reserved > 0)
        fd_budget_give(FD_FILE);
    free(spool);
}

static void submit(struct spool *spool, void (*work)(struct job *), void (*done)(struct job *))
{
    spool->busy = true;
    spool->job = (struct job){.work = work, .done = done};
    pool_submit_always(&lane, &spool->job); /* each spool has at most one */
}

static void on_lingered(struct timer *timer)
{
    submit(CONTAINER_OF(timer, struct spool, lingering), close_file, free_spool);
}

static struct timer_queue lingerers = {.duration = LINGER_TIME, .expired = on_lingered};

static void retire(struct spool *spool)
{
    queue_clear(&spool->fetched);
    queue_clear(&spool->unwritten);
    bool is_worth_keeping = !spool->write_error && !spool->read_error && spool->reserved <= LINGER_SIZE_MAX &&
                            metrics_total_spooled() <= limit() / LINGER_SHARE;
    if (spool->fd < 0)
        free_spool(&spool->job);
    else if (is_worth_keeping)
        timer_start(&spool->lingering, &lingerers);
    else
        submit(spool, close_file, free_spool);
}

/* The newest, so that those which are not needed run out. Nothing is read that this spool has not written. */
static void provide_for_file(struct spool *spool)
{
    struct timer *newest = timer_newest(&lingerers);
    if (!newest) {
        fd_budget_take(FD_FILE);
        return;
    }
    timer_stop(newest);
    struct spool *earlier = CONTAINER_OF(newest, struct spool, lingering);
    spool->fd = earlier->fd;
    spool->reserved = earlier->reserved;
    free(earlier);
}

static void on_written(struct job *job);
static void on_read(struct job *job);

/* Reading comes first, since someone is waiting for that. */
static void start_next_job(struct spool *spool)
{
    if (spool->busy)
        return;
    if (!spool->user) {
        retire(spool);
    } else if (spool->read_wanted > 0 && spool->read_at < spool->write_at) {
        size_t size = MIN(spool->read_wanted, spool->write_at - spool->read_at);
        spool->read_wanted = 0;
        spool->pieces[0] = (struct iovec){queue_extend(&spool->reading, size), size};
        if (spool->pieces[0].iov_base)
            submit(spool, read_piece, on_read);
        else
            spool->read_error = ENOMEM;
    } else if (spool->unwritten.size > 0 && !spool->write_error && !spool->is_closed) {
        spool->piece_count = queue_show_pieces(&spool->unwritten, spool->pieces, COUNT(spool->pieces));
        submit(spool, write_pieces, on_written);
    }
}

static void finish_job(struct spool *spool)
{
    void *user = spool->user;
    spool->busy = false;
    start_next_job(spool);
    if (user)
        spool->changed(user);
}

static void complain(int error)
{
    static microseconds quiet_until;
    if (timer_is_due_again(&quiet_until, COMPLAINT_INTERVAL))
        log_error("cannot write to the spool in %s: %s", directory(), strerror(error));
}

static void on_written(struct job *job)
{
    struct spool *spool = CONTAINER_OF(job, struct spool, job);
    if (spool->disk_free > 0) {
        uint64_t usable = spool->disk_free + metrics_total_spooled();
        automatic_limit = MIN(MAX(usable / 4, GIB), usable / 2);
        spool->disk_free = 0;
    }
    if (spool->result < 0)
        complain(spool->write_error = (int)-spool->result);
    for (size_t left = (size_t)MAX(spool->result, 0), size; left > 0; left -= size) {
        size = MIN(left, queue_peek(&spool->unwritten).size);
        queue_take(&spool->unwritten, size);
        spool->write_at += size;
    }
    finish_job(spool);
}

static void on_read(struct job *job)
{
    struct spool *spool = CONTAINER_OF(job, struct spool, job);
    if (spool->result < 0) {
        spool->read_error = (int)-spool->result;
        queue_clear(&spool->reading);
    }
    spool->read_at += spool->reading.size;
    queue_move(&spool->fetched, &spool->reading);
    finish_job(spool);
}

static void on_turn_over(struct task *task)
{
    start_next_job(CONTAINER_OF(task, struct spool, writing));
}

struct spool *spool_create(enum spool_use use, void (*changed)(void *user), void *user)
{
    struct spool *spool = malloc(sizeof *spool);
    if (spool)
        *spool = (struct spool){
            .use = use, .changed = changed, .user = user, .writing.run = on_turn_over, .fd = -1};
    return spool;
}

void spool_release(struct spool *spool)
{
    if (!spool)
        return;
    spool->user = NULL;
    loop_cancel(&spool->writing);
    start_next_job(spool);
}

const char *spool_refusal(const struct spool *spool, size_t size)
{
    if (spool->write_error)
        return strerror(spool->write_error);
    if (spool->reserved == 0 && fd_budget_left(FD_FILE) == 0 && !timer_newest(&lingerers))
        return strerror(EMFILE);
    /* An answer can be slowed, but an upload of unknown length would have to be refused. */
    bool is_answer = spool->use == SPOOL_ANSWER;
    bool fits = metrics_total_spooled() + size <= (is_answer ? limit() / 2 : limit()) &&
                (!is_answer || spool->added + size <= ANSWER_SIZE_MAX);
    return fits ? NULL : "limits.spool has been reached";
}

void spool_add(struct spool *spool, struct queue *bytes)
{
    assert(!spool->is_closed);
    if (spool->reserved == 0 && bytes->size > 0)
        provide_for_file(spool);
    spool->added += bytes->size;
    if (spool->added > spool->reserved) {
        metric_add(&metrics->spool_bytes, spool->added - spool->reserved);
        spool->reserved = spool->added;
    }
    queue_move(&spool->unwritten, bytes);
    loop_defer(&spool->writing); /* so that one job takes all that comes in this turn */
}

bool spool_take(struct spool *spool, struct queue *to, size_t most)
{
    assert(spool->user);
    spool->is_closed = spool->use == SPOOL_UPLOAD;
    if (spool->fetched.size > 0) {
        queue_move(to, &spool->fetched);
    } else if (spool->read_at == spool->write_at && !spool->busy) {
        queue_move(to, &spool->unwritten);
    } else if (spool->reading.size == 0 && !spool->read_error) {
        spool->read_wanted = most;
        start_next_job(spool);
    }
    if (spool->read_error)
        log_error("cannot read from the spool in %s: %s", directory(), strerror(spool->read_error));
    return !spool->read_error;
}

bool spool_is_empty(const struct spool *spool)
{
    return spool->fetched.size + spool->unwritten.size == 0 && spool->read_at == spool->write_at;
}

size_t spool_unwritten(const struct spool *spool)
{
    return spool ? spool->unwritten.size : 0;
}

size_t spool_memory(const struct spool *spool)
{
    return spool ? spool->unwritten.size + spool->fetched.size + spool->reading.size : 0;
}
