#include "io/loan.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

static struct list loans = LIST_INIT(loans);

/* An event that came during the last loan may be from before the socket filled up, so only asking will do. */
static bool has_room_again(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) != 0;
}

bool loan_begin(struct loan *loan, struct socket *socket)
{
    assert(!socket->is_lent);
    socket->writable = false;
    if (loan->was_full && !has_room_again(socket->watcher.fd))
        return false;
    socket->is_lent = true;
    loan->socket = socket;
    loan->fd = socket->watcher.fd;
    loan->was_full = false;
    list_append(&loans, &loan->link);
    return true;
}

void loan_end(struct loan *loan)
{
    list_remove(&loan->link);
    struct socket *socket = loan->socket;
    if (!socket) {
        close(loan->fd);
        return;
    }
    socket->is_lent = false;
    socket->writable = true; /* so that the protocol comes to hear what was sent */
    if (loan->socket_error)
        socket->error = (short)loan->socket_error;
}

void loan_close_later(struct socket *socket)
{
    list_each (link, &loans) {
        struct loan *loan = CONTAINER_OF(link, struct loan, link);
        if (loan->socket == socket)
            loan->socket = NULL;
    }
    loop_unwatch(&socket->watcher);
    shutdown(socket->watcher.fd, SHUT_RDWR); /* the client should not have to wait for the disk */
}

size_t loan_send_file(struct loan *loan, int fd, off_t offset, size_t size)
{
    size_t sent = 0;
    ssize_t count = 1;
    while (sent < size && (count = sendfile(loan->fd, fd, &offset, size - sent)) > 0)
        sent += (size_t)count;
    if (count == 0)
        loan->file_error = ENODATA;
    else if (count < 0 && errno == EAGAIN)
        loan->was_full = true;
    else if (count < 0 && (errno == EPIPE || errno == ECONNRESET || errno == ETIMEDOUT))
        loan->socket_error = errno;
    else if (count < 0)
        loan->file_error = errno;
    return sent;
}

size_t loan_send(struct loan *loan, struct str bytes)
{
    ssize_t count = send(loan->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN)
        loan->socket_error = errno;
    loan->was_full = count < (ssize_t)bytes.size;
    return (size_t)MAX(count, 0);
}
