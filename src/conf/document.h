/* YAML text as a tree, with what libyaml leaves to its user done: aliases and "<<" are resolved,
 * and duplicate keys, a second document and absurd depth or size are refused. */
#pragma once

#include "conf/config.h"

struct reader;

enum node_kind { NODE_SCALAR, NODE_LIST, NODE_MAPPING };

struct pair {
    const struct node *key, *value; /* the key is a scalar */
};

struct node {
    enum node_kind kind;
    struct mark mark;
    struct str text; /* ends in a NUL, and holds none */
    bool is_null;    /* nothing, "~" or "null", unquoted */
    bool is_faulty;  /* its text could not be had, which has been complained of */
    VECTOR(const struct node *) items;
    VECTOR(struct pair) pairs;
    size_t weight; /* how many nodes and bytes it stands for once aliases are expanded */
};

/* On failure, *document holds what came before the fault. */
bool document_parse(struct reader *reader, struct str text, const struct node **document);

/* The value under a mapping's key, and the key itself; or NULL. */
const struct node *node_find(const struct node *mapping, const char *key);
const struct node *node_find_key(const struct node *mapping, const char *key);
