#include "harness.h"

#include "http/path.h"
#include "http/url.h"
#include "models/models.h"

static struct buffer pieces, text;
static char room[512];

static struct str parsed(const char *raw)
{
    struct path path;
    return path_parse(str_from(raw), room, &path) ? path.text : (struct str){0};
}

static struct str loosened(const char *decoded, enum lax_reading reading)
{
    struct path path;
    return path_loosen(str_from(decoded), reading, room, &path) ? path.text : (struct str){0};
}

static struct str host_of(const char *authority)
{
    struct str host;
    return host_parse(str_from(authority), room, &host) ? host : (struct str){0};
}

TEST(a_url_splits_after_its_scheme_and_its_authority)
{
    static const char *const urls[][4] = {{"http://a:80/b//c", "http", "a:80", "/b//c"},
                                          {"HTTPS://[::1]", "HTTPS", "[::1]", ""},
                                          {"web+app://a?b=/c", "web+app", "a", "?b=/c"},
                                          {"http://a#/b", "http", "a", "#/b"},
                                          {"file:///a", "file", "", "/a"}};
    static const char *const others[] = {"", "a", "a:80/b", "://a", "http:/a", "/a?b=http://c", "a b://c"};
    struct url_parts parts;
    for (size_t i = 0; i < COUNT(urls); i++) {
        ck_assert(url_split(str_from(urls[i][0]), &parts));
        assert_text(parts.scheme, urls[i][1]);
        assert_text(parts.authority, urls[i][2]);
        assert_text(parts.rest, urls[i][3]);
    }
    for (size_t i = 0; i < COUNT(others); i++)
        ck_assert_msg(!url_split(str_from(others[i]), &parts), "split '%s'", others[i]);
}

TEST(a_path_has_one_spelling)
{
    assert_text(parsed("//a/./b/../%63//"), "/a/c/");
    assert_text(parsed("/a/%2e%2E"), "/");
    assert_text(parsed("/a%2fb/%252e"), "/a%2Fb/%2e");
    assert_text(parsed("/.../..a"), "/.../..a");
}

TEST(bad_paths_are_refused)
{
    static const char *const bad[] = {"", "a", "/..", "/a/../%2e%2e/b", "/%", "/%4", "/%4g", "/%00", "/a#b"};
    for (size_t i = 0; i < COUNT(bad); i++)
        ck_assert_msg(!parsed(bad[i]).data, "'%s'", bad[i]);
}

TEST(paths_agree_with_the_model)
{
    for (int run = 0; run < PROPERTY_RUNS; run++) {
        buffer_clear(&text);
        buffer_add_byte(&text, '/');
        buffer_add(&text, random_text(&pieces, "/|/|/|/a/|.|..|a|b|%2e|%2f|%2F|%25|2F|%41|;|\\|%|\xFF", 10));
        assert_no_fault(path_fault(buffer_str(&text)), buffer_str(&text));
    }
}

TEST(the_loose_reading_is_a_lax_applications)
{
    assert_text(loosened("/a%2Fb\\c;x=1/d", LAX_PARAMETERS_TO_SLASH), "/a/b/c/d");
    assert_text(loosened("/public/..;/admin", LAX_PARAMETERS_TO_SLASH), "/admin");
    assert_text(loosened("/..%2Fetc", LAX_WITHOUT_PARAMETERS), NULL);
}

TEST(parameters_whose_end_is_in_doubt_are_read_each_way)
{
    assert_text(loosened("/api;a%2Fb/admin", LAX_WITHOUT_PARAMETERS), "/api;a/b/admin");
    assert_text(loosened("/api;a%2Fb/admin", LAX_PARAMETERS_TO_SLASH), "/api/admin");
    assert_text(loosened("/api;a\\b/admin", LAX_PARAMETERS_TO_SEPARATOR), "/api/b/admin");
}

TEST(folding_joins_the_names_that_a_file_system_may_take_for_one)
{
    assert_text(path_fold(STR("/DUMP.Sql"), room), "/dump.sql");
    assert_text(path_fold(STR("/\u017Fecret/STRA\u00DFE/\u212A"), room), "/secret/strasse/k");
    assert_text(path_fold(STR("/CAFE\u0301"), room), "/caf\u00E9");
}

TEST(only_the_first_well_known_is_not_hidden)
{
    ck_assert(path_is_hidden(STR("/.git/config")) && path_is_hidden(STR("/a/.env")));
    ck_assert(!path_is_hidden(STR("/a.b/c.")) && !path_is_hidden(STR("/.well-known/security.txt")));
    ck_assert(path_is_hidden(STR("/.well-known/.env")) && path_is_hidden(STR("/.well-knownx")));
    ck_assert(path_is_hidden(STR("/a/.well-known/b")));
}

TEST(a_query_gives_the_first_value_of_a_name)
{
    assert_text(query_get(STR("resort=a&sort=b=c&sort=d"), STR("sort")), "b=c");
    assert_text(query_get(STR("sort="), STR("sort")), "");
    assert_text(query_get(STR("sorted=1"), STR("sort")), NULL);
}

TEST(joining_cannot_name_another_host)
{
    path_join(&text, STR("/"), STR("//\\example.org"));
    assert_text(buffer_str(&text), "/%5Cexample.org");
}

TEST(a_host_has_one_spelling)
{
    assert_text(host_of("Example.ORG.:8080"), "example.org");
    assert_text(host_of("[::FFFF:1.2.3.4]:"), "[::ffff:1.2.3.4]");
    assert_text(host_of("user@example.org"), NULL);
    assert_text(host_of("example.org:65536"), NULL);
}

TEST(a_host_has_a_greatest_size)
{
    char name[HOST_SIZE_MAX + 2] = {0};
    ck_assert_uint_eq(host_of(memset(name, 'a', HOST_SIZE_MAX)).size, HOST_SIZE_MAX);
    assert_text(host_of(memset(name, 'a', HOST_SIZE_MAX + 1)), NULL);
}

TEST(hosts_agree_with_the_model)
{
    for (int run = 0; run < PROPERTY_RUNS; run++) {
        struct str authority = random_text(&text, "a|B|.|-|:|[|]|[::1]|80|65535|65536|/|@| ", 5);
        assert_no_fault(host_fault(authority), authority);
    }
}
