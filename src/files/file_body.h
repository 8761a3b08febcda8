/* The body of a file that is not held in memory. Loop only.
 *
 * It goes out a window at a time, and each window is a job, so the loop never touches the file. On a plain
 * connection the thread sends the window itself; otherwise it reads it into a buffer.
 *
 * The file is confirmed to be the same version after each window. If it is not, the body fails
 * short of its last byte, so a mix of two versions never looks whole. */
#pragma once

#include "files/resource.h"

/* Returns NULL if there is no memory. */
struct body *file_body_open(const struct resource *resource);
