#include "http/netlify.h"

#include <ctype.h>
#include <stdlib.h>

#include "http/url.h"

#define REMARKS_MAX 100
#define LINE_SIZE_MAX (16 * KIB)
#define LEFT_OUT "the line is left out: "

struct parser {
    struct netlify_file *file;
    const char *name;
    size_t remark_count;
    struct buffer from, to; /* of the line being read, as http/capture.h writes them */
    size_t capture_count;
    struct str capture_names[CAPTURES_MAX];
};

static void remark(struct parser *parser, unsigned line, const char *consequence, const char *fault)
{
    if (++parser->remark_count <= REMARKS_MAX)
        buffer_printf(&parser->file->remarks, "%s:%u: %s%s\n", parser->name, line, consequence, fault);
}

static size_t size_of_blank(struct str text)
{
    if (text.data[0] == ' ' || text.data[0] == '\t')
        return 1;
    if (str_starts_with(text, NO_BREAK_SPACE))
        return NO_BREAK_SPACE.size;
    return str_starts_with(text, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.size : 0; /* where files were joined */
}

/* Empty at the end of the line, or of what comes before a comment. */
static struct str next_word(struct str *line)
{
    for (size_t blank; line->size > 0 && (blank = size_of_blank(*line)) > 0;)
        *line = str_skip(*line, blank);
    size_t size = 0;
    bool is_comment = str_starts_with(*line, STR("#"));
    while (!is_comment && size < line->size && size_of_blank(str_skip(*line, size)) == 0)
        size++;
    struct str word = str_first(*line, size);
    *line = str_skip(*line, size);
    return word;
}

/* The "year" of a text that begins with ":year", or else an empty text. */
static struct str placeholder_at(struct str text)
{
    size_t end = 1;
    if (text.size < 2 || text.data[0] != ':' || ascii_is_digit(text.data[1]))
        return STR("");
    while (end < text.size && (isalnum((unsigned char)text.data[end]) || text.data[end] == '_'))
        end++;
    return (struct str){text.data + 1, end - 1};
}

/* redirects_add() refuses a line that has too many. */
static void name_capture(struct parser *parser, struct str name)
{
    if (parser->capture_count < CAPTURES_MAX)
        parser->capture_names[parser->capture_count++] = name;
}

static const char *translate_path(struct parser *parser, struct str path)
{
    if (str_contains(path, '?'))
        return "write a query's parameters after the path, as in '/store id=:id /items/:id'";
    for (struct str segment; (segment = path_next_segment(&path)).size > 0;) {
        struct str name = placeholder_at(segment), after_star = segment;
        struct str before_star = str_cut(&after_star, '*');
        if (name.size > 0 && name.size + 1 < segment.size)
            return "a placeholder must be a whole segment of the path";
        if (after_star.data && (after_star.size > 0 || path.size > 1))
            return "'*' can only end the path; a placeholder such as ':name' stands for a segment";
        if (name.size > 0 || after_star.data)
            name_capture(parser, after_star.data ? STR("splat") : name);
        buffer_add_byte(&parser->from, '/');
        buffer_add(&parser->from, name.size > 0 ? STR("*") : before_star);
        buffer_add(&parser->from, after_star.data ? STR("**") : STR(""));
    }
    return NULL;
}

static const char *read_source(struct parser *parser, struct str word, struct redirect *redirect)
{
    struct arena *arena = &parser->file->arena;
    struct url_parts url;
    if (url_split(word, &url)) {
        if (!url_is_http(url) ||
            !host_parse(url.authority, arena_alloc(arena, url.authority.size), &redirect->host))
            return "a URL to match needs http:// or https://, and a host without a wildcard";
        redirect->scheme = arena_copy_lower(arena, url.scheme);
        word = url.rest;
    } else if (word.data[0] != '/') {
        return "it must begin with a path such as /old, or with '#' for a comment";
    }
    const char *fault = translate_path(parser, word);
    if (parser->from.size == 0 || str_ends_with(word, STR("/")))
        buffer_add_byte(&parser->from, '/');
    return fault;
}

static bool is_parameter(struct str word)
{
    struct url_parts url;
    return str_contains(word, '=') && word.data[0] != '/' && word.data[0] != '=' && !url_split(word, &url);
}

static void read_parameter(struct parser *parser, struct str word, struct redirect *redirect)
{
    struct arena *arena = &parser->file->arena;
    struct parameter *parameter = vector_add(arena, &redirect->parameters);
    parameter->name = arena_copy(arena, str_cut(&word, '='));
    struct str name = placeholder_at(word);
    if (name.size > 0 && name.size + 1 == word.size)
        name_capture(parser, name);
    else
        parameter->value = arena_copy(arena, word);
}

/* Counted from 1, or 0 if there is none. */
static size_t number_of_capture(const struct parser *parser, struct str name)
{
    for (size_t i = 0; i < parser->capture_count; i++)
        if (str_equal(parser->capture_names[i], name))
            return i + 1;
    return 0;
}

static const char *translate_target(struct parser *parser, struct str word)
{
    struct buffer *to = &parser->to;
    while (word.size > 0) {
        struct str name = placeholder_at(word);
        size_t number = number_of_capture(parser, name);
        /* Elsewhere a colon is common in plain text, as in "/wiki/Help:Contents". */
        bool is_meant_as_placeholder =
            str_equal(name, STR("splat")) || (name.size > 0 && str_ends_with(buffer_str(to), STR("/")));
        if (number > 0)
            buffer_printf(to, "{%zu}", number);
        else if (is_meant_as_placeholder)
            return "the target has a placeholder that the path does not give, or there are more than 9";
        else
            buffer_add(to, word.data[0] == '{'   ? STR("%7B")
                           : word.data[0] == '}' ? STR("%7D")
                                                 : str_first(word, 1));
        word = str_skip(word, number > 0 ? 1 + name.size : 1);
    }
    return str_starts_with(buffer_str(to), STR("/.netlify/"))
               ? "the target is a service of Netlify's own; add a route with 'proxy' for yours"
               : NULL;
}

static bool read_status(struct str word, struct redirect *redirect)
{
    uint64_t status;
    bool is_forced = str_ends_with(word, STR("!"));
    if (!str_to_number(str_first(word, word.size - is_forced), &status))
        return false;
    redirect->status = (int)MIN(status, (uint64_t)1000);
    redirect->yields_to_files = !is_forced;
    return true;
}

/* What follows the parameters. */
static const char *read_answer(struct parser *parser, struct str word, struct str line,
                               struct redirect *redirect)
{
    struct str target = {0};
    if (!read_status(word, redirect))
        target = word;
    word = next_word(&line);
    if (target.data && read_status(word, redirect))
        word = next_word(&line);
    if (str_contains(word, '='))
        return "conditions such as Country, Language, Role and Cookie are not supported";
    if (word.size > 0)
        return "only a status such as 301 or 200! can follow the target; write a space in a path as %20";
    if (!target.data || target.size == 0)
        return NULL;
    /* As in the common "index.html 200". For a redirect, "example.org" could as well be a host. */
    if (!redirect_sends_away(redirect) && !str_starts_with(target, STR("/")) && !str_contains(target, ':'))
        buffer_add_byte(&parser->to, '/');
    return translate_target(parser, target);
}

static const char *read_line(struct parser *parser, struct str line, unsigned number)
{
    struct redirect redirect = {.status = 301, .yields_to_files = true, .line = number};
    struct str word = next_word(&line);
    if (word.size == 0)
        return NULL;
    if (word.size + line.size > LINE_SIZE_MAX)
        return "it is longer than the limit of 16 KiB";
    buffer_clear(&parser->from);
    buffer_clear(&parser->to);
    parser->capture_count = 0;
    const char *fault = read_source(parser, word, &redirect);
    while (is_parameter(word = next_word(&line)))
        read_parameter(parser, word, &redirect);
    if (fault || (fault = read_answer(parser, word, line, &redirect)))
        return fault;
    if (parser->from.failed || parser->to.failed)
        longjmp(parser->file->arena.out_of_memory, 1);
    redirect.from = buffer_str(&parser->from);
    redirect.to = parser->to.size > 0 ? buffer_str(&parser->to) : (struct str){0};
    return redirects_add(&parser->file->table, &parser->file->arena, redirect);
}

/* All are found before any is left out, or the rest of a loop would seem sound. */
static void leave_out_loops(struct parser *parser)
{
    struct netlify_file *file = parser->file;
    VECTOR(struct redirect *) looping = {0};
    vector_each (redirect, &file->table.all) {
        enum redirect_loop loop = redirects_find_loop(&file->table, *redirect);
        if (loop == LOOP_UNLESS_FILE)
            remark(parser, (*redirect)->line, "", "it redirects for ever unless a file lies on the way");
        if (loop == LOOP_ALWAYS) {
            remark(parser, (*redirect)->line, LEFT_OUT, "it would redirect for ever");
            *vector_add(&file->arena, &looping) = *redirect;
        }
    }
    vector_each (redirect, &looping)
        (*redirect)->is_left_out = true;
}

static void read_lines(struct parser *parser, struct str text)
{
    if (str_contains(text, '\0')) {
        remark(parser, 1,
               "the file is left out: ", "it holds NUL bytes, as UTF-16 does; save it as UTF-8 text");
        return;
    }
    for (unsigned number = 1; text.size > 0; number++) {
        const char *fault = read_line(parser, str_cut_line(&text), number);
        if (fault)
            remark(parser, number, LEFT_OUT, fault);
    }
    leave_out_loops(parser);
    if (parser->remark_count > REMARKS_MAX)
        buffer_printf(&parser->file->remarks, "%s: %zu more lines have faults\n", parser->name,
                      parser->remark_count - REMARKS_MAX);
}

static bool read_within_memory(struct parser *parser, struct str text)
{
    if (setjmp(parser->file->arena.out_of_memory))
        return false;
    read_lines(parser, text);
    return !parser->file->remarks.failed;
}

struct netlify_file *netlify_parse(const char *name, struct str text)
{
    struct parser parser = {.file = calloc(1, sizeof *parser.file), .name = name};
    if (!parser.file)
        return NULL;
    parser.file->table.goes_by_order = true;
    bool is_read = read_within_memory(&parser, text);
    buffer_free(&parser.from);
    buffer_free(&parser.to);
    if (is_read)
        return parser.file;
    netlify_free(parser.file);
    return NULL;
}

void netlify_free(struct netlify_file *file)
{
    if (!file)
        return;
    arena_free(&file->arena);
    buffer_free(&file->remarks);
    free(file);
}
