/* Bootstraps that fail, and name the rank at fault. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control/member.h"
#include "net/address.h"
#include "net/descriptor.h"
#include "util/parse.h"

static void expect(const tutti_comm_params_t *params, tutti_status_t status, const char *words)
{
    member_t *member = new_member(params);

    CHECK_ERROR(try_join(member, params), status, words);
    free_member(member);
}

static void disagree_then_agree(const tutti_comm_params_t *params, void *unused)
{
    tutti_comm_params_t own = *params;
    bool odd = params->rank == 2;

    (void)unused;
    own.settings = (const char *const[]){odd ? "TUTTI_LINK=tag" : "TUTTI_LOG=warn", NULL};
    expect(&own, TUTTI_ERR_MISMATCH, "rank 2");
    check_words("TUTTI_LINK=tag");
    check_words("TUTTI_LINK=auto");

    own = *params;
    own.name = odd ? "left" : "right";
    expect(&own, TUTTI_ERR_MISMATCH, "rank 2");
    check_words("\"left\"");

    own = *params;
    own.size -= odd;
    expect(&own, TUTTI_ERR_MISMATCH, "rank 2");
    check_words("size=6");

    own = *params;
    own.rank = odd ? 4 : own.rank;
    expect(&own, TUTTI_ERR_MISMATCH, "two processes claim rank 4");
    leave(join(params));
}

static void a_disagreement_names_the_rank_and_both_values(void)
{
    run_ranks((job_t){.size = 7, .seconds = 60}, disagree_then_agree);
}

static void claim_rank_zero_twice(const tutti_comm_params_t *params, void *unused)
{
    tutti_comm_params_t own = *params;

    (void)unused;
    own.rank = params->rank % 2;
    expect(&own, TUTTI_ERR_MISMATCH, "two processes claim rank 0");
}

static void two_processes_claim_rank_zero(void)
{
    run_ranks((job_t){.size = 3, .seconds = 60}, claim_rank_zero_twice);
}

static void decline(const tutti_comm_params_t *params, void *decliner)
{
    char name[16];

    snprintf(name, sizeof name, "rank %d ", *(int *)decliner);
    if (params->rank != *(int *)decliner) {
        expect(params, TUTTI_ERR_PEER_FAILED, name);
        check_words("the moon is full");
        return;
    }

    member_t *member = new_member(params);
    tt_bootstrap_t bootstrap;
    CHECK_OK(tt_bootstrap_begin(&bootstrap, params, &member->settings, ""));
    tt_set_error("the moon is full");
    tt_control_decline(&bootstrap);
    CHECK(strcmp(tutti_last_error(), "the moon is full") == 0);
    free_member(member);
}

static void a_rank_that_declines_gives_its_reason(void)
{
    for (int decliner = 0; decliner < 2; decliner++)
        run_ranks((job_t){.size = 4, .argument = &decliner, .seconds = 60}, decline);
}

static void misname_the_interface(const tutti_comm_params_t *params, void *unused)
{
    (void)unused;
    if (params->rank == 0)
        setenv("TUTTI_INTERFACE", "nowhere0", 1);
    expect(params, params->rank ? TUTTI_ERR_PEER_FAILED : TUTTI_ERR_INVALID,
           "TUTTI_INTERFACE=nowhere0");
}

static void a_wrong_interface_fails_every_rank(void)
{
    run_ranks((job_t){.size = 2, .seconds = 60}, misname_the_interface);
}

typedef struct {
    int victim;
    int size;
    atomic_int watching;
    atomic_int seen;
} scenario_t;

/* A rank's control thread starts once rank 0 has seen it. */
static void *kill_victim_once_all_are_seen(void *argument)
{
    scenario_t *scenario = argument;
    int threads = count_entries("/proc/self/task");
    int rank;

    scenario->watching++;
    while (count_entries("/proc/self/task") == threads)
        sleep_seconds(0.002);
    scenario->seen++;
    await_count(&scenario->seen, scenario->size);
    CHECK(tt_parse_int(getenv("TUTTI_RANK"), 0, scenario->size, &rank));
    if (rank == scenario->victim)
        raise(SIGKILL);
    return NULL;
}

static void die_while_joining(const tutti_comm_params_t *params, void *argument)
{
    tutti_comm_params_t own = *params;
    scenario_t *scenario = argument;
    pthread_t watcher;
    char name[16];

    own.size++;
    snprintf(name, sizeof name, "rank %d ", scenario->victim);
    CHECK(pthread_create(&watcher, NULL, kill_victim_once_all_are_seen, scenario) == 0);
    await_count(&scenario->watching, params->size);
    expect(&own, TUTTI_ERR_PEER_FAILED, name);
    pthread_join(watcher, NULL);
}

static void a_death_ends_the_bootstrap(void)
{
    for (int victim = 0; victim < 4; victim += 3) {
        scenario_t *scenario = shared_memory(sizeof *scenario);

        scenario->victim = victim;
        scenario->size = 7;
        run_ranks((job_t){.size = 7, .doomed = 1U << victim, .argument = scenario, .seconds = 60},
                  die_while_joining);
    }
}

static void wait_in_vain(const tutti_comm_params_t *params, void *absent)
{
    bool root_is_absent = *(int *)absent == 0;

    /* Rank 0 has no timeout, so it must report another rank's. */
    if (params->rank == 0)
        setenv("TUTTI_TIMEOUT", "off", 1);
    if (params->rank != *(int *)absent)
        expect(params, TUTTI_ERR_TIMEOUT, root_is_absent ? "for rank 0 at" : "for rank 2 to join");
}

static void a_rank_that_never_comes_is_named(void)
{
    run_ranks((job_t){.size = 3, .env = "TUTTI_TIMEOUT=50ms", .argument = &(int){0}}, wait_in_vain);
    run_ranks((job_t){.size = 3, .env = "TUTTI_TIMEOUT=1", .argument = &(int){2}}, wait_in_vain);
}

static void bootstrap_at_busy_port(const tutti_comm_params_t *params, void *address)
{
    tutti_comm_params_t own = *params;

    own.address = address;
    expect(&own, TUTTI_ERR_SYSTEM, "the port is in use");
}

static void a_port_in_use_is_an_error_everywhere(void)
{
    tt_ip_list_t loopback;
    char text[64];

    CHECK_OK(tt_resolve("127.0.0.1", &loopback));

    tt_address_t address = {.ip = loopback.ips[0]};
    int squatter = tt_listen(&address);
    snprintf(text, sizeof text, "127.0.0.1:%d", address.port);
    run_ranks((job_t){.size = 2, .env = "TUTTI_SILENCE=200ms", .argument = text, .seconds = 60},
              bootstrap_at_busy_port);
    tt_close(&squatter);
}

static void pass_bad_params(const tutti_comm_params_t *params, void *unused)
{
    static const char *const addresses[] = {
        "",           "host",   "host:", ":80",     "host:0",
        "host:65536", "::1:80", "[::1]", "[::1]80", "/no/such/directory/x"};
    tutti_id_t id = {{0}};
    char text[16] = "";

    (void)unused;
    for (size_t i = 0; i < TT_COUNT(addresses); i++)
        expect(&(tutti_comm_params_t){.size = 2, .address = addresses[i]}, TUTTI_ERR_INVALID,
               addresses[i]);
    expect(&(tutti_comm_params_t){.rank = 2, .size = 2, .address = "a:1"}, TUTTI_ERR_INVALID,
           "params.rank 2");
    expect(&(tutti_comm_params_t){.address = "a:1"}, TUTTI_ERR_INVALID, "params.size 0");
    expect(&(tutti_comm_params_t){.size = 2}, TUTTI_ERR_INVALID, "no address");
    expect(&(tutti_comm_params_t){.size = 2, .id = &id}, TUTTI_ERR_INVALID, "tutti_id_create");
    expect(&(tutti_comm_params_t){.size = 2, .id = &id, .address = "a:1"}, TUTTI_ERR_INVALID,
           "only one");
    CHECK_ERROR(tutti_id_create(NULL), TUTTI_ERR_INVALID, "NULL");

    FILE *precious = fopen(params->address, "w+");
    CHECK(precious && fputs("my thesis", precious) >= 0 && fflush(precious) == 0);
    for (int rank = 0; rank < 2; rank++)
        expect(&(tutti_comm_params_t){.rank = rank, .size = 2, .address = params->address},
               TUTTI_ERR_INVALID, "holds something else");
    rewind(precious);
    CHECK(fgets(text, sizeof text, precious) && strcmp(text, "my thesis") == 0);
    CHECK(fclose(precious) == 0 && unlink(params->address) == 0);
}

static void bad_params_are_refused_and_no_file_is_harmed(void)
{
    run_ranks((job_t){.size = 1}, pass_bad_params);
}

TEST_MAIN(TEST(a_disagreement_names_the_rank_and_both_values), TEST(two_processes_claim_rank_zero),
          TEST(a_rank_that_declines_gives_its_reason), TEST(a_wrong_interface_fails_every_rank),
          TEST(a_death_ends_the_bootstrap), TEST(a_rank_that_never_comes_is_named),
          TEST(a_port_in_use_is_an_error_everywhere),
          TEST(bad_params_are_refused_and_no_file_is_harmed))
