#include "handler/diagnosis.h"

#include "files/files.h"

static void tell(struct exchange *exchange, microseconds *quiet_until, struct str directory, struct str path,
                 const char *cause)
{
    if (exchange->trace)
        exchange_trace(exchange, "cause: %s\n", cause);
    else if (timer_is_due_again(quiet_until, SECOND))
        log_warn("%.*s%.*s is not sent: %s", STR_ARG(directory), STR_ARG(path), cause);
}

void diagnose_lookup(struct exchange *exchange, const struct root *root, struct str path,
                     const struct resource *found)
{
    static microseconds quiet_of_links, quiet_of_modes;
    if (found == &files_link_leaves_root)
        tell(exchange, &quiet_of_links, root->path, path,
             "a symbolic link leads out of the root; 'symlinks: follow' allows that");
    else if (found == &files_link_refused)
        tell(exchange, &quiet_of_links, root->path, path,
             "the way has a symbolic link, and the route has 'symlinks: never'");
    else if (found->kind == RESOURCE_FORBIDDEN)
        tell(exchange, &quiet_of_modes, root->path, path,
             "the workers have no permission to read it, or it is not a regular file; "
             "change its mode and that of the directories above it, or set 'user'");
}

void diagnose_missing_error_page(struct exchange *exchange)
{
    static microseconds quiet_until;
    tell(exchange, &quiet_until, STR(""), exchange->target.path.text,
         "'errors' names it, and its route's root has no such file");
}
