#include "daemon/quic_lanes.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/process.h"
#include "proto/h3/service.h"

static enum lane_use uses[QUIC_LANES];
static struct quic_roster *rosters[QUIC_LANES];
static bool has_changed;
static int file = -1; /* the keys, and then the rosters */

static bool went_without(const struct generation *generation, const struct address *address)
{
    for (size_t i = 0; generation && i < generation->config->bindings.count; i++) {
        const struct binding *binding = generation->config->bindings.items[i];
        if (address_equal(&binding->endpoint.address, address))
            return binding->wants_http3 && !generation->quic_ports[i];
    }
    return false;
}

static bool make_keys(void)
{
    arc4random_buf(&quic_keys, sizeof quic_keys);
    file = quic_roster_make_file();
    if (file >= 0 && write(file, &quic_keys, sizeof quic_keys) != sizeof quic_keys)
        process_close_descriptor(&file);
    return file >= 0;
}

static struct quic_port *open_port(const struct binding *binding, int listener,
                                   const struct generation *running)
{
    static bool told;
    if (!http3_is_built) {
        if (!told)
            log_info("serving without HTTP/3, since this program was built without ngtcp2");
        told = true;
        return NULL;
    }
    struct quic_port *port =
        (file >= 0 || make_keys()) && http3_prepare() ? quic_port_acquire(listener) : NULL;
    const char *cause = strerror(errno);
    char text[ADDRESS_TEXT_SIZE];
    if (!port && !went_without(running, &binding->endpoint.address))
        log_warn("serving %s without HTTP/3, since its UDP port cannot be had: %s",
                 address_format(&binding->endpoint.address, text), cause);
    return port;
}

bool quic_lanes_prepare(struct generation *generation, const struct generation *running,
                        struct buffer *errors)
{
    const struct config *config = generation->config;
    if (!(generation->quic_ports = calloc(config->bindings.count, sizeof(struct quic_port *)))) {
        buffer_printf(errors, "out of memory\n");
        return false;
    }
    for (size_t i = 0; i < config->bindings.count; i++) {
        if (config->bindings.items[i]->wants_http3 && generation->listeners[i] >= 0)
            generation->quic_ports[i] =
                open_port(config->bindings.items[i], generation->listeners[i], running);
        generation->quic_port_count += generation->quic_ports[i] != NULL;
    }
    return true;
}

static int lowest_free(void)
{
    for (int lane = 0; lane < QUIC_LANES; lane++)
        if (uses[lane] == LANE_FREE)
            return lane;
    return QUIC_NO_LANE;
}

static void set_use(int lane, enum lane_use use)
{
    has_changed = has_changed || uses[lane] != use;
    uses[lane] = use;
}

static void note_shortage(const char *cause)
{
    static bool told;
    if (!told)
        log_warn("a worker serves without HTTP/3 until another has left it a UDP socket: %s", cause);
    told = true;
}

/* The kernel prefers a single address's row to the wildcard's. So while one is left from an earlier
 * configuration, those who listen on the wildcard must read it too. */
static bool has_clients_at(const struct generation *generation, const struct quic_port *port)
{
    for (size_t i = 0; i < generation->config->bindings.count; i++) {
        const struct quic_port *own = generation->quic_ports[i];
        bool is_wide = own && address_is_wildcard(&generation->config->bindings.items[i]->endpoint.address);
        if (own == port || (is_wide && address_overlaps(&own->address, &port->address)))
            return true;
    }
    return false;
}

int quic_lane_take(const struct generation *generation, struct quic_roster **roster)
{
    if (generation->quic_port_count == 0)
        return QUIC_NO_LANE;
    int lane = lowest_free();
    if (lane == QUIC_NO_LANE) {
        note_shortage("there are too many workers");
        return lane;
    }
    set_use(lane, LANE_HELD);
    *roster = rosters[lane] = quic_roster_open(file, lane);
    each_quic_port (port)
        if (has_clients_at(generation, port) && !quic_port_lend(port, lane))
            note_shortage(strerror(errno));
    return lane;
}

void quic_lane_adopt(int lane)
{
    if (lane == QUIC_NO_LANE)
        return;
    set_use(lane, LANE_HELD);
    rosters[lane] = quic_roster_open(file, lane);
    each_quic_port (port)
        port->is_lent[lane] = lane < port->count;
}

void quic_lane_set_current(int lane, bool current)
{
    if (lane != QUIC_NO_LANE)
        set_use(lane, current ? LANE_CURRENT : LANE_HELD);
}

static bool came_to(const struct quic_client *client, const struct quic_port *port)
{
    struct address local = udp_address_whole(&client->path.local);
    return address_equal(&local, &port->address) || address_overlaps(&local, &port->address);
}

static void reset_clients(int lane)
{
    size_t count;
    for (const struct quic_client *client = quic_roster_read(rosters[lane], &count); count-- > 0; client++)
        each_quic_port (port)
            if (client->is_present && port->is_lent[lane] && came_to(client, port))
                quic_send_reset(port->sockets[lane], client, QUIC_RESET_SIZE_MAX);
}

void quic_lane_give_back(int lane)
{
    if (lane == QUIC_NO_LANE)
        return;
    if (rosters[lane])
        reset_clients(lane);
    quic_roster_close(rosters[lane]);
    rosters[lane] = NULL;
    set_use(lane, LANE_FREE);
    each_quic_port (port)
        port->is_lent[lane] = false;
    quic_ports_sweep();
}

bool quic_lane_can_be_bettered(int lane, const struct generation *generation)
{
    int better = generation->quic_port_count > 0 ? lowest_free() : QUIC_NO_LANE;
    if (better == QUIC_NO_LANE || (lane != QUIC_NO_LANE && lane < better))
        return false;
    for (size_t i = 0; i < generation->config->bindings.count; i++) {
        const struct quic_port *port = generation->quic_ports[i];
        if (port && quic_port_socket(port, lane) < 0 && better < port->count)
            return true;
    }
    return false;
}

void quic_lanes_steer(void)
{
    if (!has_changed)
        return;
    has_changed = false;
    each_quic_port (port) {
        enum lane_use here[QUIC_LANES];
        for (int lane = 0; lane < QUIC_LANES; lane++)
            here[lane] = port->is_lent[lane] ? uses[lane] : LANE_FREE;
        /* A single socket of systemd's may be in no row, and then there is nothing to choose. */
        if (port->count > 0 && !quic_steer(port->sockets[0], here) && port->count > 1)
            log_error("cannot steer the packets of HTTP/3 to their workers: %s", strerror(errno));
    }
}

int quic_lanes_file(void)
{
    return file;
}

void quic_lanes_adopt_file(int fd)
{
    if (pread(fd, &quic_keys, sizeof quic_keys, 0) == sizeof quic_keys)
        file = fd;
}
