/* A client's socket, lent to a thread that sends a file to it.
 *
 * The socket never blocks, so the thread waits only for the disk. Meanwhile the loop takes the socket for
 * full. If the connection is closed meanwhile, its descriptor stays open until the loan ends, so the number
 * cannot come to mean another client. */
#pragma once

#include "io/socket.h"

/* Zero it once, and use it for all the loans of one response. */
struct loan {
    struct socket *socket; /* NULL once it has been closed */
    struct list link;
    int fd;
    bool was_full;
    int socket_error;
    int file_error; /* ENODATA if the file ended early */
};

/* Loop only. Beginning fails if the socket has no room; it then gets an event when it has. */
bool loan_begin(struct loan *loan, struct socket *socket);
void loan_end(struct loan *loan);

/* For stream_close(), in place of closing a socket that `is_lent`. */
void loan_close_later(struct socket *socket);

/* The rest are for the thread. These two return how many bytes went. */
size_t loan_send_file(struct loan *loan, int fd, off_t offset, size_t size);
size_t loan_send(struct loan *loan, struct str bytes);

static inline bool loan_is_stopped(const struct loan *loan)
{
    return loan->was_full || loan->socket_error;
}
