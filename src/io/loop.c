#include "io/loop.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "io/deadline.h"
#include "io/timer.h"

struct loop_state loop;

static int epoll_fd = -1;
static bool running;
static struct epoll_event events[256];
static int next_event;
static microseconds pause_before_sleep;
static struct list early_tasks = LIST_INIT(early_tasks), tasks = LIST_INIT(tasks);

/* A timeout on epoll_wait would cost the kernel a timer on every turn; this one is set rarely. */
static struct watcher alarm_clock;
static microseconds alarm_time = NEVER;

microseconds clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static void on_alarm(struct watcher *watcher UNUSED, uint32_t ready UNUSED)
{
    alarm_time = NEVER;
}

static void set_alarm(microseconds deadline)
{
    if (deadline >= alarm_time)
        return;
    struct itimerspec setting = {.it_value = {deadline / SECOND, deadline % SECOND * 1000}};
    timerfd_settime(alarm_clock.fd, TFD_TIMER_ABSTIME, &setting, NULL);
    alarm_time = deadline;
}

bool loop_init(void)
{
    prctl(PR_SET_TIMERSLACK, 1000L); /* in nanoseconds; the default would add 50 microseconds to a pause */
    loop.now = clock_now();
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    alarm_clock = (struct watcher){on_alarm, timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
    return epoll_fd >= 0 && alarm_clock.fd >= 0 && loop_watch(&alarm_clock, EPOLLIN | EPOLLET);
}

static bool control(int operation, struct watcher *watcher, uint32_t wanted)
{
    struct epoll_event event = {.events = wanted, .data.ptr = watcher};
    return epoll_ctl(epoll_fd, operation, watcher->fd, &event) == 0;
}

bool loop_watch(struct watcher *watcher, uint32_t wanted)
{
    return control(EPOLL_CTL_ADD, watcher, wanted);
}

bool loop_rewatch(struct watcher *watcher, uint32_t wanted)
{
    return control(EPOLL_CTL_MOD, watcher, wanted);
}

static void forget_events(const struct watcher *watcher)
{
    for (int i = next_event; i < loop.event_count; i++)
        if (events[i].data.ptr == watcher)
            events[i].data.ptr = NULL;
}

void loop_unwatch(struct watcher *watcher)
{
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watcher->fd, NULL);
    forget_events(watcher);
}

void loop_close(struct watcher *watcher)
{
    close(watcher->fd);
    watcher->fd = -1;
    forget_events(watcher);
}

void loop_defer(struct task *task)
{
    if (!list_is_linked(&task->link))
        list_append(&tasks, &task->link);
}

void loop_after_events(struct task *task)
{
    list_append(&early_tasks, &task->link);
}

static void run_tasks(struct list *waiting)
{
    static struct list due;
    list_take_all(&due, waiting);
    for (struct list *link; (link = list_shift(&due));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}

void loop_pause_before_sleep(microseconds duration)
{
    pause_before_sleep = duration;
}

static int take_events(int timeout)
{
    return epoll_wait(epoll_fd, events, COUNT(events), timeout);
}

static int await_events(void)
{
    if (!list_is_empty(&tasks))
        return take_events(0);
    if (pause_before_sleep > 0) {
        int count = take_events(0);
        if (count != 0)
            return count;
        usleep((useconds_t)pause_before_sleep);
        pause_before_sleep = 0;
    }
    return take_events(-1);
}

static void run_turn(void)
{
    set_alarm(MIN(timers_next_deadline(), deadlines_next()));
    loop.event_count = await_events();
    loop.now = clock_now();
    for (next_event = 0; next_event < loop.event_count;) {
        struct epoll_event event = events[next_event++];
        struct watcher *watcher = event.data.ptr;
        if (watcher)
            watcher->ready(watcher, event.events);
    }
    run_tasks(&early_tasks);
    if (loop.event_count >= 0) { /* after a signal, what a timer waits for may be there unseen */
        timers_run(loop.now);
        deadlines_run(loop.now);
    }
    run_tasks(&tasks);
}

void loop_run(_Atomic uint64_t *turns)
{
    for (running = true; running;) {
        run_turn();
        atomic_store_explicit(turns, *turns + 1, memory_order_relaxed);
    }
}

void loop_stop(void)
{
    running = false;
}
