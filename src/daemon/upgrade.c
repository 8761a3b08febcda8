#include "daemon/upgrade.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/tally.h"
#include "daemon/capture.h"
#include "daemon/crew.h"
#include "daemon/listeners.h"
#include "daemon/process.h"
#include "daemon/quic_lanes.h"

/* Words such as "listener:5" or "worker:7:1234:0:8:2": a kind, a descriptor, and for a worker its PID,
 * slot, lifeline and lane. The sockets of a UDP port come in their order, and before the workers.
 * Later versions must go on reading this; words that they do not know are skipped. */
#define HANDOVER "STOKER_HANDOVER"
#define CHECK_PATIENCE (10 * SECOND)

static int scoreboard_fd = -1, inherited_tallies = -1;

static bool map_scoreboard(int fd)
{
    struct stat status;
    void *memory = MAP_FAILED;
    if (fstat(fd, &status) == 0 && status.st_size == sizeof *scoreboard)
        memory = mmap(NULL, sizeof *scoreboard, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    uint64_t version = memory == MAP_FAILED ? UINT64_MAX : ((struct scoreboard *)memory)->version;
    if (version != 0 && version != SCOREBOARD_VERSION) {
        if (memory != MAP_FAILED)
            munmap(memory, sizeof *scoreboard);
        close(fd);
        return false;
    }
    scoreboard = memory;
    scoreboard->version = SCOREBOARD_VERSION;
    scoreboard_fd = fd;
    return true;
}

static void take_worker(int channel, struct str fields)
{
    uint64_t pid, slot = 0, lifeline = 0, lane = 0;
    if (!str_to_number(str_cut(&fields, ':'), &pid))
        return;
    bool has_slot = str_to_number(str_cut(&fields, ':'), &slot) && slot < SCOREBOARD_SLOTS && scoreboard;
    bool has_lifeline = str_to_number(str_cut(&fields, ':'), &lifeline);
    bool has_lane = str_to_number(str_cut(&fields, ':'), &lane) && lane < QUIC_LANES;
    if (has_lifeline)
        process_keep_descriptor((int)lifeline, false);
    crew_adopt((pid_t)pid, channel, has_lifeline ? (int)lifeline : -1,
               has_slot ? &scoreboard->slots[slot] : NULL, has_lane ? (int)lane : QUIC_NO_LANE);
}

static void take_word(struct str word, int *client)
{
    struct str kind = str_cut(&word, ':');
    uint64_t number;
    if (!str_to_number(str_cut(&word, ':'), &number))
        return;
    int fd = (int)number;
    process_keep_descriptor(fd, false);
    if (str_equal(kind, STR("scoreboard")))
        map_scoreboard(fd);
    else if (str_equal(kind, STR("tallies")))
        inherited_tallies = fd;
    else if (str_equal(kind, STR("client")))
        *client = fd;
    else if (str_list_has(STR("listener,activated"), kind))
        listeners_adopt(fd, str_equal(kind, STR("activated")));
    else if (str_list_has(STR("udp,activated-udp"), kind))
        quic_ports_adopt(fd, str_equal(kind, STR("activated-udp")));
    else if (str_equal(kind, STR("quic")))
        quic_lanes_adopt_file(fd);
    else if (str_equal(kind, STR("worker")))
        take_worker(fd, word);
}

bool upgrade_take_over(bool *upgraded, int *client)
{
    *upgraded = getenv(HANDOVER) != NULL;
    *client = -1;
    for (struct str words = str_from(getenv(HANDOVER)); words.data;)
        take_word(str_cut(&words, ' '), client);
    unsetenv(HANDOVER);
    if (!tallies_init(inherited_tallies))
        return false;
    if (scoreboard)
        return true;
    int fd = memfd_create("stoker-scoreboard", MFD_CLOEXEC);
    return fd >= 0 && ftruncate(fd, sizeof *scoreboard) == 0 && map_scoreboard(fd);
}

static bool execute_check(const void *config_file)
{
    execl(process_executable(), process_executable(), "check", "-c", (const char *)config_file, (char *)NULL);
    dprintf(STDERR_FILENO, "cannot run it: %s\n", strerror(errno));
    return false;
}

bool upgrade_check(const char *config_file, struct buffer *errors)
{
    struct buffer output = {0};
    /* Any program can exit with 0; only ours says this too. */
    bool accepted =
        capture_output(execute_check, config_file, CHECK_PATIENCE, &output) == CAPTURE_SUCCEEDED &&
        str_contains_text(buffer_str(&output), STR(": ok\n"));
    if (!accepted)
        buffer_printf(errors, "the new binary %s did not accept the configuration\n%.*s",
                      process_executable(), STR_ARG(buffer_str(&output)));
    buffer_free(&output);
    return accepted;
}

static void add_word(struct buffer *words, const char *kind, int fd, bool keep)
{
    process_keep_descriptor(fd, keep);
    buffer_printf(words, " %s:%d", kind, fd);
}

static void describe(struct buffer *words, int client, bool keep)
{
    size_t count;
    add_word(words, "scoreboard", scoreboard_fd, keep);
    add_word(words, "tallies", tallies_descriptor(), keep);
    if (client >= 0)
        add_word(words, "client", client, keep);
    for (const struct listener *listener = listeners_all(&count); count-- > 0; listener++)
        add_word(words, listener->activated ? "activated" : "listener", listener->fd, keep);
    if (quic_lanes_file() >= 0)
        add_word(words, "quic", quic_lanes_file(), keep);
    each_quic_port (port)
        for (int lane = 0; lane < port->count; lane++)
            add_word(words, port->activated ? "activated-udp" : "udp", port->sockets[lane], keep);
    for (const struct member *member = crew_members(&count); count-- > 0; member++) {
        add_word(words, "worker", member->channel, keep);
        process_keep_descriptor(member->lifeline, keep);
        buffer_printf(words, ":%d:%td:%d:%d", member->pid,
                      member->slot ? member->slot - scoreboard->slots : -1, member->lifeline, member->lane);
    }
}

void upgrade_execute(const char *config_file, int client, struct buffer *errors)
{
    struct buffer words = {0};
    describe(&words, client, true);
    if (!words.failed && setenv(HANDOVER, words.data, true) == 0)
        execl(process_executable(), process_executable(), "-c", config_file, (char *)NULL);
    buffer_printf(errors, "cannot run %s: %s\n", process_executable(), strerror(errno));
    unsetenv(HANDOVER);
    describe(&words, client, false);
    buffer_free(&words);
}
