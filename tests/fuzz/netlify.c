/* The input is a request's target on the first line, and then a file of redirects. */
#include "http/netlify.h"
#include "http/url.h"
#include "support/target.h"

static void check_location(const struct redirect *redirect, struct str location)
{
    for (size_t i = 0; i < location.size; i++)
        REQUIRE(location.data[i] > ' ' && location.data[i] <= '~' && location.data[i] != '\\');
    REQUIRE(str_contains(location, '?') == str_contains(redirect->to, '?'));
    REQUIRE(str_contains(location, '#') == str_contains(redirect->to, '#'));
    struct url_parts written, sent;
    if (!redirect->to.data) {
        REQUIRE(redirect->status >= 400);
    } else if (url_split(redirect->to, &written)) {
        struct buffer host = {0};
        capture_expand(&host, written.authority, &(struct captures){0});
        REQUIRE(redirect_sends_away(redirect) && url_split(location, &sent));
        REQUIRE(str_equal(sent.authority, buffer_str(&host)));
        buffer_free(&host);
    } else {
        REQUIRE(str_starts_with(location, STR("/")) && !str_starts_with(location, STR("//")));
    }
}

/* The tree must find what trying every line in turn would. */
static void check_choice(const struct redirect_table *table, const struct redirect *chosen, struct str path)
{
    struct captures captures;
    REQUIRE(!chosen || capture_match(chosen->from, path, &captures));
    vector_each (each, &table->all) {
        const struct redirect *redirect = *each;
        bool has_no_conditions =
            !redirect_sends_away(redirect) && !redirect->host.data && redirect->parameters.count == 0;
        if (has_no_conditions && capture_match(redirect->from, path, &captures))
            REQUIRE(chosen && chosen->line <= redirect->line);
    }
}

FUZZ(input)
{
    char room[PATH_SIZE_MAX];
    struct redirect_question question = {STR("http"), STR("a.test"), str_cut(&input, '\n'), {{0}, 0, 0}};
    struct str raw_path = str_cut(&question.query, '?');
    struct netlify_file *file = netlify_parse("fuzz", input);
    REQUIRE(file);
    if (raw_path.size <= sizeof room && path_parse(raw_path, room, &question.path)) {
        struct buffer location = {0};
        const struct redirect *chosen = redirects_find(&file->table, &question, &location);
        check_choice(&file->table, chosen, question.path.text);
        if (chosen)
            check_location(chosen, buffer_str(&location));
        buffer_free(&location);
    }
    netlify_free(file);
}
