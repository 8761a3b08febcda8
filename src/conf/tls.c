#include "conf/tls.h"

#include "conf/acme.h"
#include "conf/keys.h"
#include "conf/network_values.h"
#include "conf/values.h"
#include "http/url.h"

void read_tls(struct reader *reader, const struct node *node, void *out)
{
    struct site_tls *tls = out;
    if (node_is(node, "auto")) {
        read_mapping(reader, &(struct node){.kind = NODE_MAPPING}, tls_keys, tls); /* for the fallbacks */
        tls->is_automatic = true;
    } else if (node->kind == NODE_MAPPING) {
        read_mapping(reader, node, tls_keys, tls);
    } else {
        complain_of_value(reader, node, "auto, or a mapping such as '{listen: 443, cert: FILE, key: FILE}'");
    }
}

static void add_path(struct reader *reader, const struct node *node, void *list)
{
    const char *path = NULL;
    if (node_is(node, "auto"))
        complain(reader, node->mark, "'auto' stands alone after 'cert', and not in a list or after 'key'");
    else
        read_path(reader, node, &path);
    if (path)
        *vector_add(reader->arena, (strings *)list) = str_from(path);
}

void read_key_pair_paths(struct reader *reader, const struct node *node, void *out)
{
    if (node->items.count > KEY_PAIRS_MAX)
        complain(reader, node->mark, "'%s' takes at most %d files, one for each kind of key", reader->key,
                 KEY_PAIRS_MAX);
    read_each(reader, node, add_path, out);
}

void read_certificate_paths(struct reader *reader, const struct node *node, void *out)
{
    if (node_is(node, "auto"))
        CONTAINER_OF(out, struct site_tls, certs)->is_automatic = true;
    else
        read_key_pair_paths(reader, node, out);
}

static struct key_pair *key_pair_for(struct reader *reader, const char *cert, const char *key,
                                     struct mark mark)
{
    struct str identity = str_from(arena_printf(reader->arena, "%s\n%s", cert, key));
    struct key_pair *pair = dictionary_get(&reader->key_pairs, identity);
    if (!pair) {
        pair = arena_alloc(reader->arena, sizeof *pair);
        *pair = (struct key_pair){
            .cert_path = cert, .key_path = key, .number = reader->config->key_pairs.count, .mark = mark};
        *vector_add(reader->arena, &reader->config->key_pairs) = pair;
        dictionary_set(&reader->key_pairs, reader->arena, identity, pair);
    }
    return pair;
}

static void check_files(struct reader *reader, const struct site_tls *tls, struct mark mark)
{
    if (tls->listen.count == 0 || tls->certs.count == 0 || tls->keys.count == 0)
        complain(reader, mark, "'tls' needs 'listen', 'cert' and 'key'; or write 'tls: auto'");
    else if (tls->certs.count != tls->keys.count)
        complain(
            reader, mark,
            "'cert' and 'key' need as many files each, in the same order; a certificate and its chain go "
            "in one file");
}

static void add_pairs_of_files(struct reader *reader, struct site_tls *tls, struct mark mark)
{
    for (size_t i = 0; tls->certs.count == tls->keys.count && i < tls->certs.count; i++)
        *vector_add(reader->arena, &tls->pairs) =
            key_pair_for(reader, tls->certs.items[i].data, tls->keys.items[i].data, mark);
}

static void finish_automatic(struct reader *reader, const struct node *node, struct site *site,
                             bool faultless)
{
    const struct node *tls = node_find(node, "tls");
    if (faultless && site->hosts.count == 0)
        complain(reader, tls->mark, "'tls: auto' needs 'hosts', the names to get certificates for");
    if (site->tls.keys.count > 0)
        complain(reader, tls->mark, "'cert: auto' makes its own keys; remove 'key'");
    if (site->tls.listen.count == 0)
        add_every_address(reader, &site->tls.listen, tls, HTTPS_PORT);
    if (!node_find(node, "listen"))
        add_every_address(reader, &site->listen, tls, HTTP_PORT);
    acme_add_pairs(reader, site);
}

void tls_finish(struct reader *reader, const struct node *node, struct site *site, bool faultless)
{
    const struct node *tls = node_find(node, "tls");
    if (!tls)
        return;
    if (site->tls.is_automatic) {
        finish_automatic(reader, node, site, faultless);
        return;
    }
    if (faultless)
        check_files(reader, &site->tls, tls->mark);
    add_pairs_of_files(reader, &site->tls, tls->mark);
}
