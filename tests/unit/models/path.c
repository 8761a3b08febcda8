#include "models.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/escape.h"
#include "http/path.h"
#include "http/url.h"

static bool decode(const char *raw, char *out, struct path *path)
{
    for (; *raw; raw++) {
        if (*raw != '%') {
            *out++ = *raw;
            continue;
        }
        if (!isxdigit((unsigned char)raw[1]) || !isxdigit((unsigned char)raw[2]))
            return false;
        char byte = (char)strtol((char[]){raw[1], raw[2], '\0'}, NULL, 16);
        if (byte == '\0')
            return false;
        path->has_escaped_slash |= byte == '/';
        out = stpcpy(out, byte == '/' ? "%2F" : (char[]){byte, '\0'});
        raw += 2;
    }
    *out = '\0';
    return true;
}

static bool resolve(char *decoded, char *out, struct path *path)
{
    const char *stack[MODEL_INPUT_MAX];
    size_t depth = 0;
    bool names_directory = true;
    for (const char *segment; (segment = strsep(&decoded, "/"));) {
        bool stays = strcmp(segment, ".") == 0, climbs = strcmp(segment, "..") == 0;
        path->had_dot_segment |= stays || climbs;
        names_directory = stays || climbs || !*segment;
        if (climbs && depth-- == 0)
            return false;
        if (!names_directory)
            stack[depth++] = segment;
    }
    char *end = out;
    for (size_t i = 0; i < depth; i++)
        end = stpcpy(stpcpy(end, "/"), stack[i]);
    stpcpy(end, names_directory ? "/" : "");
    path->text = str_from(out);
    return true;
}

static bool parses_to(struct str raw, struct str expected)
{
    char *room = malloc(raw.size); /* no more than is promised, for the sanitizer's sake */
    struct path path;
    bool same = path_parse(raw, room, &path) && str_equal(path.text, expected);
    free(room);
    return same;
}

static bool survives_escaping(struct str text)
{
    struct buffer escaped = {0};
    escape_path(&escaped, text);
    bool same = parses_to(buffer_str(&escaped), text);
    buffer_free(&escaped);
    return same;
}

/* What goes to an upstream must be the part that routing did not use. */
static bool splits_like_its_text(struct str raw, struct str text)
{
    for (size_t size = 0; size < MIN(text.size, (size_t)64); size++)
        if (text.data[size] == '/' &&
            !parses_to(path_after_prefix(raw, str_first(text, size)), str_skip(text, size)))
            return false;
    return true;
}

static bool has(struct str text, const char *part)
{
    return memmem(text.data, text.size, part, strlen(part));
}

static bool is_plain(struct str text)
{
    return !has(text, ";") && !has(text, "\\") && !has(text, "%2F") && !has(text, "//") &&
           !has(text, "/../") && !has(text, "/./");
}

static bool loosens_well(struct str text)
{
    char room[MODEL_INPUT_MAX];
    struct path loose;
    for (enum lax_reading reading = 0; reading < LAX_READINGS; reading++) {
        bool loosened = path_loosen(text, reading, room, &loose);
        if ((is_plain(text) || !path_is_ambiguous(text)) && !(loosened && str_equal(loose.text, text)))
            return false;
        if (loosened && !is_plain(loose.text) && !(reading == LAX_WITHOUT_PARAMETERS && has(text, ";")))
            return false;
    }
    return true;
}

const char *path_fault(struct str raw)
{
    MODEL_COPY(copy, raw);
    char decoded[sizeof copy], resolved[sizeof copy], room[sizeof copy];
    struct path expected = {0}, actual;
    bool valid = copy[0] == '/' && strcspn(copy, "#") == raw.size && decode(copy, decoded, &expected) &&
                 resolve(decoded, resolved, &expected);
    if (path_parse(raw, room, &actual) != valid)
        return valid ? "a good path is refused" : "a bad path is accepted";
    if (!valid)
        return NULL;
    if (!parses_to(raw, expected.text))
        return "the path is not the model's";
    if (actual.had_dot_segment != expected.had_dot_segment ||
        actual.has_escaped_slash != expected.has_escaped_slash)
        return "a flag is wrong";
    if (!survives_escaping(actual.text))
        return "escaping and parsing again changes the path";
    if (!actual.had_dot_segment && !splits_like_its_text(raw, actual.text))
        return "what follows a prefix differs before and after decoding";
    return loosens_well(actual.text) ? NULL : "the loose reading is wrong";
}

const char *host_fault(struct str authority)
{
    static struct expression syntax = {.source = "^([A-Za-z0-9._~-]+|\\[[A-Za-z0-9._~:-]+\\])(:[0-9]*)?$"};
    MODEL_COPY(name, authority);
    bool valid = expression_matches(&syntax, name);
    char *colon = strrchr(name, ':');
    if (colon && !strchr(colon, ']')) {
        valid = valid && strtoull(colon + 1, NULL, 10) <= 65535;
        *colon = '\0';
    }
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++)
        name[i] = (char)tolower((unsigned char)name[i]);
    if (valid && size > 0 && name[0] == '[') {
        name[size - 1] = '\0';
        valid = inet_pton(AF_INET6, name + 1, &(struct in6_addr){0}) == 1;
        name[size - 1] = ']';
    }
    size -= size > 0 && name[size - 1] == '.';
    valid = valid && size >= 1 && size <= 255;

    char *room = malloc(authority.size);
    struct str host;
    bool agrees =
        host_parse(authority, room, &host) == valid && (!valid || str_equal(host, (struct str){name, size}));
    free(room);
    return agrees ? NULL : "the host is not the model's";
}
