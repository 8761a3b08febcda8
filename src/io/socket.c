#include "io/socket.h"

#include <errno.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNSENT_MAX (256 * KIB)

static uint32_t wanted_events(const struct socket *socket)
{
    return EPOLLIN | EPOLLRDHUP | EPOLLET | (socket->ignores_room ? 0 : EPOLLOUT);
}

bool socket_register(struct socket *socket)
{
    if (!socket->registered)
        socket->registered = loop_watch(&socket->watcher, wanted_events(socket));
    return socket->registered;
}

void socket_note_events(struct socket *socket, uint32_t events)
{
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))
        socket->hung_up = socket->readable = true;
    if (events & EPOLLIN)
        socket->readable = true;
    if (events & (EPOLLOUT | EPOLLHUP | EPOLLERR))
        socket->writable = true;
}

static size_t note_failure(struct socket *socket)
{
    if (errno != EAGAIN)
        socket->error = (short)errno;
    return 0;
}

static void await_room(struct socket *socket)
{
    socket->writable = false;
    if (!socket->ignores_room)
        return;
    socket->ignores_room = false;
    if (socket->registered && !loop_rewatch(&socket->watcher, wanted_events(socket)))
        socket->error = (short)errno;
}

static size_t note_sent(struct socket *socket, ssize_t count)
{
    if (count >= 0)
        return (size_t)count;
    note_failure(socket);
    await_room(socket);
    return 0;
}

static void consume_peeked(struct socket *socket)
{
    char ignored[16 * KIB];
    while (socket->peeked > 0) {
        ssize_t count = recv(socket->watcher.fd, ignored, MIN(socket->peeked, sizeof ignored), 0);
        if (count <= 0)
            socket->error = ECONNRESET;
        socket->peeked = count > 0 ? socket->peeked - (uint32_t)count : 0;
    }
}

/* This and socket_send() use syscall(), since in a process with threads the wrappers spend two locked
 * instructions on cancellation. */
size_t socket_receive(struct socket *socket, void *into, size_t capacity)
{
    if (socket->peeked > 0)
        consume_peeked(socket);
    if (!socket->readable || socket->ended)
        return 0;
    ssize_t count =
        syscall(SYS_recvfrom, socket->watcher.fd, into, capacity, socket->peeks ? MSG_PEEK : 0, NULL, NULL);
    /* A short read emptied the queue. Only the end of the stream can be behind it with no new event. */
    if (count < 0 || (count > 0 && (size_t)count < capacity && !socket->hung_up))
        socket->readable = false;
    if (count < 0)
        return note_failure(socket);
    if (count == 0)
        socket->ended = socket->hung_up = true;
    if (socket->peeks)
        socket->peeked = (uint32_t)count;
    return (size_t)count;
}

size_t socket_send(struct socket *socket, struct str first, struct str second, bool more_follows)
{
    if (!socket->writable)
        return 0;
    int flags = MSG_NOSIGNAL | (more_follows ? MSG_MORE : 0);
    ssize_t count;
    if (second.size == 0) {
        count = syscall(SYS_sendto, socket->watcher.fd, first.data, first.size, flags, NULL, 0);
    } else {
        struct iovec parts[] = {{(void *)first.data, first.size}, {(void *)second.data, second.size}};
        count = sendmsg(socket->watcher.fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = COUNT(parts)},
                        flags);
    }
    if (count >= 0 && (size_t)count < first.size + second.size)
        await_room(socket);
    return note_sent(socket, count);
}

/* A short count does not show that the socket is full: a signal causes one too. */
size_t socket_send_file(struct socket *socket, int fd, off_t offset, size_t size)
{
    if (!socket->writable)
        return 0;
    return note_sent(socket, sendfile(socket->watcher.fd, fd, &offset, size));
}

/* The kernel reports a reset once. If a send has had it, the input seems to end in good order.
 * But EPIPE means that it really did, before the peer refused more. */
bool socket_is_cut(const struct socket *socket)
{
    return socket->error && !(socket->error == EPIPE && socket->ended);
}

bool socket_sent_within(const struct socket *socket, microseconds period)
{
    struct tcp_info info;
    socklen_t size = sizeof info;
    return getsockopt(socket->watcher.fd, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
           info.tcpi_retransmits == 0 && info.tcpi_last_data_sent * MILLISECOND < period;
}

int socket_take_error(const struct socket *socket)
{
    int error;
    return getsockopt(socket->watcher.fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) == 0
               ? error
               : errno;
}

void socket_limit_unsent(struct socket *socket)
{
    socket->limits_unsent = socket_set_option(socket->watcher.fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_MAX);
}

size_t socket_room(const struct socket *socket)
{
    uint32_t memory[SK_MEMINFO_VARS];
    int fd = socket->watcher.fd, unsent;
    if (getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){sizeof memory}) != 0)
        return SIZE_MAX;
    size_t used = MAX(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]); /* by TCP, by Unix */
    size_t room = memory[SK_MEMINFO_SNDBUF] - MIN(used, memory[SK_MEMINFO_SNDBUF]);
    if (socket->limits_unsent && ioctl(fd, SIOCOUTQNSD, &unsent) == 0)
        room = MIN(room, UNSENT_MAX - MIN((size_t)unsent, UNSENT_MAX));
    return room;
}

/* The peer's queue and the network hold what its largest window allows, and our queue what its buffer does.
 * Both are doubled, since buffers grow and a proxy on this machine may pass pages on by reference. */
uint64_t socket_most_in_transit(const struct socket *socket)
{
    struct tcp_info info;
    int fd = socket->watcher.fd, buffer_size;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer_size, &(socklen_t){sizeof buffer_size}) != 0)
        return UINT64_MAX;
    uint64_t largest_window = (uint64_t)TCP_MAXWIN << info.tcpi_snd_wscale;
    return 2 * (largest_window + (uint64_t)buffer_size);
}

bool socket_has_unsent(const struct socket *socket)
{
    int size;
    return ioctl(socket->watcher.fd, SIOCOUTQ, &size) == 0 && size > 1; /* a FIN counts as one */
}

void socket_reset_on_close(struct socket *socket, bool resets)
{
    if (socket->resets_on_close == resets)
        return;
    socket->resets_on_close = resets;
    struct linger linger = {.l_onoff = resets};
    if (setsockopt(socket->watcher.fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger) != 0)
        socket->error = (short)errno;
}

/* A Unix socket refuses these, and has no need of them. */
void socket_keep_alive(const struct socket *socket, microseconds quiet)
{
    const int seconds_max = 32767, probes = 3;
    int fd = socket->watcher.fd, seconds = (int)MIN(howmany(quiet, SECOND), seconds_max);
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, howmany(seconds, probes));
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, probes);
    socket_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void socket_close(struct socket *socket)
{
    if (!socket->resets_on_close)
        consume_peeked(socket);
    loop_close(&socket->watcher);
}

bool socket_takes_both_families(int fd)
{
    int only_v6 = 1;
    return getsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, &(socklen_t){sizeof only_v6}) == 0 && !only_v6;
}

bool socket_set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}
