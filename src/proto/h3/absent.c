/* Stands in for HTTP/3 in a build without ngtcp2, where no UDP port is opened and so no client comes. */
#include "proto/h3/service.h"

const bool http3_is_built = false;

bool http3_prepare(void)
{
    return false;
}

bool http3_start(const struct http3_setup *setup UNUSED)
{
    return false;
}

bool http3_listen(int fd UNUSED)
{
    return false;
}

bool http3_is_shaking_hands(void)
{
    return false;
}

bool http3_make_room(void)
{
    return false;
}

void http3_drain(void)
{
}

void http3_hurry(void)
{
}

void http3_close_all(void)
{
}
