/* One request and its response: all that a protocol and a handler know of each other. Loop only.
 *
 * The protocol owns it, and only frames what it holds. The exchange knows how far it has come, so a
 * handler that must wait parks it, and it later resumes at the same stage. */
#pragma once

#include "conf/config.h"
#include "core/body.h"
#include "core/cache_verdict.h"
#include "core/far_end.h"
#include "core/headers.h"
#include "core/pace.h"
#include "core/request.h"
#include "core/upload.h"
#include "io/deadline.h"

struct response {
    int status; /* 0 until the handler has answered */
    struct headers *headers;
    bool omits_content_fields; /* as a 304 does */
    bool keeps_own_fields;     /* someone chose them, so they get no defaults (core/headers.h) */
    bool has_date;
    bool is_endless;     /* a tunnel or an event stream, which may be quiet for any time */
    bool begun;          /* the protocol has taken the head, so there is no way back */
    struct str reason;   /* absent for the usual one */
    struct str upgrade;  /* the protocols of a 101 or a 426, of which only HTTP/1 speaks */
    struct str trailers; /* lines of fields, which the body may set until it ends */
    struct body *body;   /* NULL if none is sent */
    uint64_t offset;     /* where in the body the content begins */
    uint64_t length;     /* to declare, even to HEAD */
    uint64_t sent;
    struct far_end *far_end; /* with a 101: what the connection is joined to after the body */
};

/* handler/dispatch.c takes an exchange through these. */
enum stage {
    STAGE_SITE,
    STAGE_REDIRECT,
    STAGE_PREFLIGHT,
    STAGE_GUARD,
    STAGE_TABLE,
    STAGE_CONTENT,
    STAGE_ERROR
};

enum target_purpose { TARGET_AS_ASKED, TARGET_APP_SHELL, TARGET_ERROR_PAGE, TARGET_SCRIPT };

/* What answers the request now. It begins as what was asked for, and exchange_retarget() changes it. */
struct target {
    enum target_purpose purpose;
    struct path path;
    struct str raw_path, query;
    const struct route *route; /* NULL if none takes the path */
    bool is_guarded_page;      /* an error page that a redirect has named */
    struct str script_root;    /* for a script: the real path of its root, */
    struct str path_info;      /* and what follows its name in the URL */
};

static inline struct str target_prefix(const struct target *target)
{
    return route_prefix(target->route, target->path.text);
}

/* What an exchange that cannot go on is waiting for. Each has its own timeout (core/patience.h). */
enum exchange_wait {
    WAIT_FOR_NOTHING,
    WAIT_FOR_HEAD,
    WAIT_FOR_UPLOAD,
    WAIT_FOR_READER, /* to take more of the response */
    WAIT_FOR_HANDLER,
    WAIT_FOR_NEWS, /* in an endless response, while the server stops */
};

/* The protocol's side of an exchange. None of these ends the exchange before it returns. */
struct carrier {
    /* There is something new to send, or room for more of the upload. */
    void (*wake)(struct exchange *exchange);
    /* Ends it so that the client can tell that the response is not whole. */
    void (*abort)(struct exchange *exchange);
    /* Sends a 1xx, if the client can take one. */
    void (*send_interim)(struct exchange *exchange, int status, struct str lines);
    /* Whether the response is held up only by its connection, which has a timeout of its own. */
    bool (*waits_for_connection)(const struct exchange *exchange);
    /* Optional: how much of the response the client has said that it will take. */
    size_t (*window)(const struct exchange *exchange);
};

/* Something that a handler keeps for the exchange. */
struct attachment {
    void (*release)(struct attachment *attachment);
    void (*upload_changed)(struct attachment *attachment); /* once it wants the upload */
    bool keeps_time; /* it has timeouts of its own, so the exchange waits for it without one */
};

struct exchange {
    /* The protocol sets these. */
    const struct carrier *carrier;
    void *owner;
    const void *connection;      /* equal for exchanges that come on the same one */
    const struct stream *stream; /* that carries it, unless QUIC does */
    struct quota *quota;         /* if the connection has several at a time */
    const struct binding *binding;
    struct ip peer;
    bool may_switch_protocols;
    microseconds started;

    /* Routing sets these. */
    struct ip client;
    bool via_trusted_proxy, secure;
    const struct site *site;
    bool is_alias; /* the host is one of the site's aliases */

    /* How far it has come. */
    void (*resume)(struct exchange *exchange); /* NULL until the head is whole */
    enum stage stage;
    struct target target;
    unsigned retargets;
    bool is_sent_on;      /* an application has named another path to answer, as for a GET */
    bool is_rewritten;    /* a redirect of the site has named another, to be served in place */
    unsigned retry_after; /* in seconds, for a 429 */
    int failure;          /* the status to answer with, from STAGE_ERROR on */
    bool is_private;      /* a guard has let this reader in where it would not let everyone */
    struct list parked;
    struct attachment *visit;  /* the files that it has looked at; until there is a response */
    struct attachment *work;   /* what its handler has under way; until the end */
    struct attachment *checks; /* what other applications have said of it; until the end */
    struct buffer *trace;      /* where `stoker explain` wants each decision noted */
    size_t traced_before_stage;

    /* Time (core/patience.c). */
    struct deadline deadline;
    enum exchange_wait wait;
    bool progressed;
    struct list endless_link;

    /* Pace and memory of the response. */
    struct pace pace;
    size_t held, interim_size;
    struct list quota_link;

    struct response response;
    struct upload upload;

    /* For the log. */
    bool unlogged;
    bool lives_on_as_tunnel; /* which is counted and logged in its place */
    uint64_t serial;
    struct str upstream; /* the last one that was asked */
    microseconds upstream_time;
    enum cache_verdict cache_verdict;
    const char
        *cache_miss; /* why the proxy cache went to an upstream, in the words of Cache-Status; or NULL */

    /* From here on, the memory is kept from one use to the next. */
    struct buffer extra_lines; /* fields for this response alone */
    struct buffer user, verdicts, target_text;
    struct buffer carried_lines; /* from the answer that sent it on; they replace the response's own */
    struct request request;
};

/* The configuration that this worker serves. */
extern const struct config *active_config;

/* The one that a handler is working on, or NULL: for the report of a crash. */
extern const struct exchange *exchange_in_hand;

/* For protocols. Creating returns NULL if there is no memory; ending logs the exchange and frees it. */
struct exchange *exchange_create(const struct binding *binding, struct ip peer, const struct carrier *carrier,
                                 void *owner);
void exchange_end(struct exchange *exchange);

enum body_state exchange_peek(struct exchange *exchange, size_t most, bool takes_descriptor,
                              struct chunk *chunk);
void exchange_advance(struct exchange *exchange, size_t size);

/* Stops the handler's work and forgets its response, which must not have begun. */
void exchange_reset(struct exchange *exchange);

/* For handlers. */
static inline void exchange_wake(struct exchange *exchange)
{
    exchange->carrier->wake(exchange);
}

void exchange_park(struct exchange *exchange, struct list *waiters);
void exchange_resume_all(struct list *waiters);

/* Stops what the handler has under way, so that another can answer. */
void exchange_drop_work(struct exchange *exchange);

/* Has another path of the site answer, from this stage on. The target is copied. Fails, with the
 * cause in the log, if that has happened too often or there is no memory. */
bool exchange_retarget(struct exchange *exchange, struct target target, enum stage stage);

/* For a body that must bring its bytes into memory: how many more it may hold now. At 0, its peek()
 * will be called again when that may have changed. It reports all that it holds with exchange_hold(). */
size_t exchange_room(struct exchange *exchange);
void exchange_hold(struct exchange *exchange, size_t size);

/* How much it may hold beyond what the client will take now, at no cost to other exchanges. */
size_t exchange_spare_room(const struct exchange *exchange);

/* GET or HEAD, once it has been sent on. */
static inline enum method exchange_method(const struct exchange *exchange)
{
    enum method asked = exchange->request.method;
    return exchange->is_sent_on && asked != METHOD_HEAD ? METHOD_GET : asked;
}

/* 32 hexadecimal digits that no other request has. */
void exchange_add_id(struct buffer *out, const struct exchange *exchange);

void attachment_release(struct attachment **attachment);

/* A server never traces, so the compiler is told to keep this out of the way. */
#define exchange_trace(exchange, ...)                                                                        \
    (__builtin_expect((exchange)->trace != NULL, 0) ? buffer_printf((exchange)->trace, __VA_ARGS__) : (void)0)
