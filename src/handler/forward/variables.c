#include "handler/forward/variables.h"

#include "handler/forward/request.h"
#include "http/url.h"

static void begin(struct buffer *out, struct str name)
{
    buffer_add(out, name);
    buffer_add_byte(out, '\0');
}

static void add_joined(struct buffer *out, struct str name, struct str first, struct str second)
{
    begin(out, name);
    buffer_add(out, first);
    buffer_add(out, second);
    buffer_add_byte(out, '\0');
}

static void add(struct buffer *out, struct str name, struct str value)
{
    add_joined(out, name, value, STR(""));
}

static void add_number(struct buffer *out, struct str name, uint64_t number)
{
    begin(out, name);
    buffer_add_number(out, number);
    buffer_add_byte(out, '\0');
}

static void add_script(struct buffer *out, const struct target *target)
{
    add_joined(out, STR("SCRIPT_FILENAME"), target->script_root,
               str_skip(target->path.text, target_prefix(target).size));
    add(out, STR("SCRIPT_NAME"), target->path.text);
    add(out, STR("DOCUMENT_ROOT"), target->script_root);
    add(out, STR("DOCUMENT_URI"), target->path.text);
    if (target->path_info.size > 0)
        add(out, STR("PATH_INFO"), target->path_info);
    begin(out, STR("REQUEST_URI"));
    buffer_add(out, target->raw_path);
    if (target->query.data) {
        buffer_add_byte(out, '?');
        buffer_add(out, target->query);
    }
    buffer_add_byte(out, '\0');
    add(out, STR("QUERY_STRING"), target->query.data ? target->query : STR(""));
}

void forward_add_variables(struct buffer *out, const struct exchange *exchange,
                           const struct outgoing *request)
{
    add_script(out, &exchange->target);
    add(out, STR("REQUEST_METHOD"), request->method);
    if (request->body_size != LENGTH_UNKNOWN)
        add_number(out, STR("CONTENT_LENGTH"), request->body_size);
    add(out, STR("REQUEST_SCHEME"), url_scheme(exchange->secure));
    if (exchange->secure)
        add(out, STR("HTTPS"), STR("on"));
    add(out, STR("REMOTE_ADDR"), ip_text(exchange->client));
    if (exchange->user.size > 0)
        add(out, STR("REMOTE_USER"), buffer_str(&exchange->user));
    add(out, STR("SERVER_NAME"), exchange->request.host);
    add_number(out, STR("SERVER_PORT"), forward_port_of(exchange->secure, exchange->request.authority));
    add(out, STR("SERVER_PROTOCOL"), version_name(exchange->request.version));
    /* WordPress and others offer links without "/index.php" only on servers that they know to have them. */
    add(out, STR("SERVER_SOFTWARE"), STR("Stoker (like nginx)"));
    add(out, STR("GATEWAY_INTERFACE"), STR("CGI/1.1"));
    add(out, STR("REDIRECT_STATUS"), STR("200")); /* php-cgi runs nothing without it */
}
