/* A non-blocking socket on the loop. Loop only.
 *
 * It is registered once, edge-triggered, and remembers what the kernel last said, so it makes no
 * call that is known to return EAGAIN. */
#pragma once

#include <sys/uio.h>

#include "base/str.h"
#include "io/loop.h"

struct socket {
    struct watcher watcher;
    bool readable : 1, writable : 1;
    bool hung_up : 1; /* the peer will send no more, though some may still wait to be read */
    bool ended : 1;   /* and all of it has been read */
    bool registered : 1;
    bool resets_on_close : 1;
    bool is_lent : 1; /* see io/loan.h */
    /* A Unix socket can signal a reset only by closing with input unread. One that may have to
     * `peeks`: what it has received stays in the kernel until the next receive. */
    bool peeks : 1;
    /* Set it before registering, to hear nothing of room until a send has fallen short. A Unix socket
     * reports room whenever its peer has read, which would wake the loop once more for each request. */
    bool ignores_room : 1;
    bool limits_unsent : 1;
    short error; /* why it can no longer be used, or 0 */
    uint32_t peeked;
};

/* Begins to watch the socket, if that has not been done. */
bool socket_register(struct socket *socket);

/* The watcher's callback passes its events here. */
void socket_note_events(struct socket *socket, uint32_t events);

/* These return how many bytes moved. After 0, the socket's fields say why. */
size_t socket_receive(struct socket *socket, void *into, size_t capacity);
size_t socket_send(struct socket *socket, struct str first, struct str second, bool more_follows);
size_t socket_send_file(struct socket *socket, int fd, off_t offset, size_t size);

/* After a receive that gave nothing: whether the input has ended other than in good order. */
bool socket_is_cut(const struct socket *socket);

/* Whether the kernel has been able to send anything to the peer in that time. */
bool socket_sent_within(const struct socket *socket, microseconds period);

/* How connecting went: 0, or an errno. */
int socket_take_error(const struct socket *socket);

/* Keeps the kernel from queueing much that it cannot send yet, so that what comes later need not wait. */
void socket_limit_unsent(struct socket *socket);

/* About how much a send would take now. It costs a call, so ask only before preparing a lot. */
size_t socket_room(const struct socket *socket);

/* How many bytes, at most, can have been sent and not yet read by the peer. Only TCP can tell, so for any
 * other socket it is UINT64_MAX. */
uint64_t socket_most_in_transit(const struct socket *socket);

/* Whether the peer has yet to take some of what was sent. */
bool socket_has_unsent(const struct socket *socket);

/* While this is on, closing the socket resets it, which no peer can take for the proper end.
 * That holds even if the process is killed. */
void socket_reset_on_close(struct socket *socket, bool resets);

/* Has the kernel notice a peer that vanishes, by asking after it once it has been quiet so long. */
void socket_keep_alive(const struct socket *socket, microseconds quiet);

void socket_close(struct socket *socket);

/* Whether it is a socket for IPv6 that IPv4 reaches too. */
bool socket_takes_both_families(int fd);

bool socket_set_option(int fd, int level, int name, int value);
