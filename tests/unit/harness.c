#include "harness.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/scratch.h"

#define TIMEOUT_SECONDS 60 /* only a test that hangs should meet it, even on a busy machine */

static struct suite {
    const char *file;
    char name[32];
    TCase *tests;
} suites[64];
static size_t suite_count;

void harness_add(const char *file, const TTest *test)
{
    if (suite_count == 0 || strcmp(suites[suite_count - 1].file, file) != 0) {
        if (suite_count == COUNT(suites))
            abort();
        struct suite *suite = &suites[suite_count++];
        struct str name = str_without_prefix(str_after_last(str_from(file), '/'), STR("test_"));
        str_copy(str_cut(&name, '.'), suite->name, sizeof suite->name);
        suite->file = file;
        suite->tests = tcase_create(suite->name);
        tcase_set_timeout(suite->tests, TIMEOUT_SECONDS);
    }
    tcase_add_test(suites[suite_count - 1].tests, test);
}

void harness_compare(struct str actual, const char *expected, int line)
{
    ck_assert_msg(!actual.data == !expected && str_equal(actual, str_from(expected)),
                  "line %d: got '%.*s'%s, expected '%s'", line, STR_ARG(actual),
                  actual.data ? "" : " (absent)", expected ? expected : "(absent)");
}

uint64_t random_below(uint64_t limit)
{
    static unsigned short state[3] = {1, 2, 3};
    uint64_t high = (uint64_t)nrand48(state);
    return (high << 31 | (uint64_t)nrand48(state)) % limit;
}

struct str random_text(struct buffer *out, const char *pieces, size_t most)
{
    struct str choices[64];
    size_t count = 0;
    for (struct str rest = str_from(pieces); count == 0 || (rest.data && count < COUNT(choices));)
        choices[count++] = str_cut(&rest, '|');
    buffer_clear(out);
    for (uint64_t left = random_below(most + 1); left > 0; left--)
        buffer_add(out, choices[random_below(count)]);
    return buffer_str(out);
}

void assert_no_fault(const char *fault, struct str input)
{
    if (fault) /* an assertion that holds would cost Check a write */
        ck_abort_msg("%s, for '%.*s'", fault, STR_ARG(input));
}

int main(void)
{
    /* A test that fails cannot clean up after itself. */
    setenv("TMPDIR", scratch_create(), true);
    SRunner *runner = srunner_create(NULL);
    for (size_t i = 0; i < suite_count; i++) {
        Suite *suite = suite_create(suites[i].name);
        suite_add_tcase(suite, suites[i].tests);
        srunner_add_suite(runner, suite);
    }
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
