#include "io/timer.h"

#include "io/loop.h"

static struct timer_queue *queues;
static microseconds next_deadline = NEVER;

void timer_start(struct timer *timer, struct timer_queue *queue)
{
    if (!list_is_linked(&queue->timers)) {
        list_init(&queue->timers);
        queue->next = queues;
        queues = queue;
    }
    /* Never due in the turn that started it, so a timer that restarts itself cannot spin. */
    timer->deadline = loop.now + MAX(queue->duration, 1);
    list_append(&queue->timers, &timer->link);
    next_deadline = MIN(next_deadline, timer->deadline);
}

microseconds timer_elapsed(const struct timer *timer, const struct timer_queue *queue)
{
    return loop.now - (timer->deadline - queue->duration);
}

struct timer *timer_oldest(const struct timer_queue *queue)
{
    if (!list_is_linked(&queue->timers) || list_is_empty(&queue->timers))
        return NULL;
    return CONTAINER_OF(queue->timers.next, struct timer, link);
}

struct timer *timer_newest(const struct timer_queue *queue)
{
    return timer_oldest(queue) ? CONTAINER_OF(queue->timers.previous, struct timer, link) : NULL;
}

bool timer_is_due_again(microseconds *quiet_until, microseconds interval)
{
    if (loop.now < *quiet_until)
        return false;
    *quiet_until = loop.now + interval;
    return true;
}

microseconds timers_next_deadline(void)
{
    return next_deadline;
}

void timers_run(microseconds now)
{
    if (now < next_deadline)
        return;
    next_deadline = NEVER;
    for (struct timer_queue *queue = queues; queue; queue = queue->next) {
        struct timer *timer;
        while ((timer = timer_oldest(queue)) && timer->deadline <= now) {
            timer_stop(timer);
            queue->expired(timer);
        }
        if (timer)
            next_deadline = MIN(next_deadline, timer->deadline);
    }
}
