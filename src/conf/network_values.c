#include "conf/network_values.h"

#include "conf/values.h"
#include "http/url.h"
#include "io/network.h"

bool parse_unix_address(struct reader *reader, struct str text, struct address *address)
{
    struct str path = str_skip(text, UNIX_SCHEME.size);
    return path.size > 0 && address_from_path(address, absolute_path(reader, path));
}

static struct endpoint *add_endpoint(struct reader *reader, endpoints *list, const struct node *node)
{
    struct endpoint *endpoint = vector_add(reader->arena, list);
    endpoint->mark = node->mark;
    return endpoint;
}

void add_every_address(struct reader *reader, endpoints *list, const struct node *node, uint16_t port)
{
    struct ip any_v4;
    ip_parse(STR("0.0.0.0"), &any_v4);
    address_from_ip(&add_endpoint(reader, list, node)->address, any_v4, port);
    struct endpoint *v6 = add_endpoint(reader, list, node);
    address_from_ip(&v6->address, (struct ip){in6addr_any}, port);
    v6->optional = true;
}

static void add_named_addresses(struct reader *reader, endpoints *list, const struct node *node,
                                struct str host, uint16_t port)
{
    struct address found[8];
    const char *error = NULL;
    size_t count = address_resolve(arena_copy(reader->arena, host).data, port, found, COUNT(found), &error);
    if (count == 0)
        complain(reader, node->mark, "cannot find the address of '%.*s': %s; write an IP address",
                 STR_ARG(host), error);
    for (size_t i = 0; i < count; i++) {
        struct endpoint *endpoint = add_endpoint(reader, list, node);
        endpoint->address = found[i];
        endpoint->optional = count > 1 && found[i].any.sa_family == AF_INET6;
    }
}

static void read_endpoint(struct reader *reader, const struct node *node, void *list)
{
    struct str host;
    uint16_t port = 0;
    uint64_t number;
    struct ip ip;
    if (str_starts_with(node->text, UNIX_SCHEME)) {
        if (!parse_unix_address(reader, node->text, &add_endpoint(reader, list, node)->address))
            complain_of_value(reader, node, "a socket's path of 1 to 107 bytes");
    } else if (str_to_number(node->text, &number) && number > 0 && number <= UINT16_MAX) {
        add_every_address(reader, list, node, (uint16_t)number);
    } else if (!address_split(node->text, &host, &port) || port == 0) {
        complain_of_value(reader, node,
                          "a port from 1 to 65535, host:port, \"[::1]:port\" in quotes, or unix:/path");
    } else if (host.size == 0 || str_equal(host, STR("*"))) {
        add_every_address(reader, list, node, port);
    } else if (ip_parse(host, &ip)) {
        address_from_ip(&add_endpoint(reader, list, node)->address, ip, port);
    } else {
        add_named_addresses(reader, list, node, host, port);
    }
}

void read_endpoints(struct reader *reader, const struct node *node, void *out)
{
    if (node_is_empty_list(node))
        complain(reader, node->mark, "'listen' is empty; give a port or an address");
    read_each(reader, node, read_endpoint, out);
}

void read_endpoints_or_off(struct reader *reader, const struct node *node, void *out)
{
    if (!node_is_off(node))
        read_endpoints(reader, node, out);
}

static void read_host(struct reader *reader, const struct node *node, void *list)
{
    size_t star = str_starts_with(node->text, STR("*.")) ? 2 : 0;
    char *name = (char *)arena_copy(reader->arena, node->text).data;
    struct str host;
    if (node_is(node, "_")) {
        complain(reader, node->mark,
                 "'_' is no name; leave out 'hosts', and the site takes every name that no other has");
        return;
    }
    if (node->is_null || !host_parse(str_skip(node->text, star), name + star, &host) || host.data[0] == '.') {
        complain_of_value(reader, node,
                          "a name in ASCII such as example.org or \"*.example.org\", or a list of them");
        return;
    }
    *vector_add(reader->arena, (host_names *)list) = (struct host_name){{name, star + host.size}, node->mark};
}

void read_hosts(struct reader *reader, const struct node *node, void *out)
{
    read_each(reader, node, read_host, out);
}

static void read_network(struct reader *reader, const struct node *node, void *list)
{
    if (!network_parse(node->text, vector_add(reader->arena, (networks *)list)))
        complain_of_value(reader, node, "an IP address, a network such as 10.0.0.0/8, or unix");
}

void read_networks(struct reader *reader, const struct node *node, void *out)
{
    networks *list = out;
    if (!node->is_null)
        read_each(reader, node, read_network, list);
    list->count = networks_arrange(list->items, list->count);
}
