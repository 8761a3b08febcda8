/* A URL's path: decoding it, and bringing it to its one spelling. Pure. */
#pragma once

#include "base/buffer.h"

#define PATH_SIZE_MAX 4095

struct path {
    struct str text;        /* begins with a slash; has no empty, "." or ".." segment */
    bool has_escaped_slash; /* "%2F" was in it, and stays so in `text`: it separates nothing */
    bool had_dot_segment;
};

/* Decodes and normalizes a path into `out`, which needs room for raw.size bytes.
 * Fails on a bad escape, a NUL, a fragment, or a path that climbs above "/". */
bool path_parse(struct str raw, char *out, struct path *path);

/* Applications differ over ";", which may begin parameters that are no part of a segment. */
enum lax_reading {
    LAX_WITHOUT_PARAMETERS,      /* ";" is a character like any other */
    LAX_PARAMETERS_TO_SLASH,     /* they end only at a plain "/" */
    LAX_PARAMETERS_TO_SEPARATOR, /* they end at "%2F" and "\" too */
    LAX_READINGS
};

/* Whether any of those readings could differ from a parsed path. */
bool path_is_ambiguous(struct str text);

/* Reads a parsed path as a lax application might, for which "%2F" and "\" separate segments.
 * `out` needs room for text.size bytes. Fails if that climbs above "/". */
bool path_loosen(struct str text, enum lax_reading reading, char *out, struct path *path);

/* The one spelling of all that a file system which ignores case takes for the same name. `out` needs
 * room for PATH_FOLD_GROWTH times text.size bytes. Absent if there is no memory. */
#define PATH_FOLD_GROWTH 3
struct str path_fold(struct str text, char *out);

/* Takes the next segment, and the slashes before it, off a path. It is empty after the last. */
struct str path_next_segment(struct str *rest);

/* What is left of an undecoded path after as many segments as the parsed `prefix` has. */
struct str path_after_prefix(struct str raw, struct str prefix);

/* Whether a segment begins with a dot. The "/.well-known" that begins a URL's path does not count. */
bool path_is_hidden(struct str path);

/* Adds `base` and then `rest`, which is empty or begins with a slash, without doubling the slash between. */
void path_join(struct buffer *out, struct str base, struct str rest);
