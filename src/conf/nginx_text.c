#include "conf/nginx_text.h"

#include <ctype.h>

#include "conf/nginx_directives.h"

struct scanner {
    struct str rest;
    struct mark mark;
};

struct statement {
    struct str name;
    struct mark mark;
    char ending; /* ';', '{' or '}', or NUL if the text has ended */
    bool is_yaml;
};

static char peek(const struct scanner *scanner)
{
    return (char)(scanner->rest.size > 0 ? scanner->rest.data[0] : '\0');
}

static char take(struct scanner *scanner)
{
    char byte = peek(scanner);
    scanner->rest = str_skip(scanner->rest, byte != '\0');
    scanner->mark.line += byte == '\n';
    scanner->mark.column = byte == '\n' ? 1 : scanner->mark.column + 1;
    return byte;
}

static void skip_past(struct scanner *scanner, char last)
{
    for (char byte; (byte = take(scanner)) && byte != last;)
        if (byte == '\\' && last != '\n')
            take(scanner);
}

static void skip_blanks_and_comments(struct scanner *scanner)
{
    while (isspace((unsigned char)peek(scanner)) || peek(scanner) == '#')
        if (take(scanner) == '#')
            skip_past(scanner, '\n');
}

static struct statement take_statement(struct scanner *scanner)
{
    skip_blanks_and_comments(scanner);
    struct statement statement = {.name = scanner->rest, .mark = scanner->mark};
    while (isalnum((unsigned char)peek(scanner)) || peek(scanner) == '_')
        take(scanner);
    statement.name.size -= scanner->rest.size;
    skip_blanks_and_comments(scanner);
    statement.is_yaml = peek(scanner) == ':';
    for (char byte; !statement.ending && (byte = take(scanner));) {
        if (byte == '"' || byte == '\'')
            skip_past(scanner, byte);
        else if (byte == '$' && peek(scanner) == '{')
            skip_past(scanner, '}');
        else if (isspace((unsigned char)byte))
            skip_blanks_and_comments(scanner);
        else if (str_contains(STR(";{}"), byte))
            statement.ending = byte;
    }
    return statement;
}

static const char *answer_to(struct str name)
{
    const char *answer = nginx_directive_answer(name);
    return answer ? answer : nginx_family_answer(name);
}

static bool is_directive(const struct statement *statement)
{
    return !statement->is_yaml && str_contains(STR(";{"), statement->ending) && answer_to(statement->name);
}

const char *nginx_line_hint(struct reader *reader, struct str line)
{
    struct statement statement = take_statement(&(struct scanner){.rest = line});
    return is_directive(&statement) ? arena_printf(reader->arena, "; for nginx's %.*s, %s",
                                                   STR_ARG(statement.name), answer_to(statement.name))
                                    : NULL;
}

static void answer_each_kind(struct reader *reader, struct scanner *scanner)
{
    struct dictionary answered = {0};
    bool is_in_table = false; /* whose lines are data */
    for (struct statement statement; (statement = take_statement(scanner)).ending;) {
        struct str name = statement.name;
        if (is_in_table || name.size == 0) {
            is_in_table = is_in_table && statement.ending != '}';
            continue;
        }
        is_in_table =
            statement.ending == '{' && str_list_has(STR("map,geo,types,split_clients,upstream"), name);
        if (dictionary_get(&answered, name))
            continue;
        dictionary_set(&answered, reader->arena, name, reader);
        const char *answer = answer_to(name);
        complain(reader, statement.mark, "for nginx's %.*s, %s", STR_ARG(name),
                 answer ? answer : "no equivalent is known");
    }
}

bool nginx_text_refuse(struct reader *reader, struct str text)
{
    text = str_without_prefix(text, BYTE_ORDER_MARK);
    struct scanner scanner = {text, {reader->file, 1, 1}}, ahead = scanner;
    struct statement first = take_statement(&ahead);
    if (!is_directive(&first))
        return false;
    complain(reader, first.mark, "this file is in nginx's syntax, and Stoker reads YAML; see stoker.yaml(5)");
    answer_each_kind(reader, &scanner);
    return true;
}
