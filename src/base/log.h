/* The error log. Lines go to standard error, or to a sink that a worker sets so as not to wait.
 * Main thread only. */
#pragma once

#include "base/str.h"

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARN, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

/* Sends lines to the descriptor, in the journal's form if it leads there. */
void log_use(int fd, enum log_level level);
void log_set_sink(void (*sink)(struct str line));

/* Control characters in the message are replaced, so that one call is always one line. */
COLD void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2);
/* Logs each line of the text. */
void log_lines(enum log_level level, struct str lines);
#define log_errors(lines) log_lines(LOG_LEVEL_ERROR, lines)
/* The same for someone who has just typed a command: with no time or level before them. */
void log_plainly(struct str lines);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_write(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_write(LOG_LEVEL_DEBUG, __VA_ARGS__)
