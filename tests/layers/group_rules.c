/* The rules of named groups, and what a crash or a closed host does to them. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "layers/registries.h"
#include "layers/registry.h"

/* For calls that are meant to run out of time. */
#define BRIEFLY .timeout = 0.02

static const char *const ids[] = {"a", "b"}, *const strangers[] = {"x", "y"};
static const int ranks[] = {0, 1};

static void refuse_names(tutti_registry_t *registry)
{
    static const char *const wrong[] = {"", "a b", "a/b", "..", "caf\xc3\xa9", "a\n"};
    char long_name[TUTTI_MAX_GROUP_NAME + 2] = "";
    tutti_comm_t *comm;
    int number;

    for (size_t i = 0; i < TT_COUNT(wrong); i++)
        CHECK_ERROR(tutti_group_join(registry, GROUP(.name = wrong[i], .size = 1), 0, &comm),
                    TUTTI_ERR_INVALID, "allowed");
    memset(long_name, 'x', sizeof long_name - 1);
    CHECK_ERROR(tutti_group_create(registry, GROUP(.name = long_name, .size = 2), ids, 2, ranks, 2),
                TUTTI_ERR_INVALID, "256 bytes");
    CHECK_OK(
        tutti_group_create(registry, GROUP(.name = long_name + 1, .size = 2), ids, 2, ranks, 2));
    CHECK_OK(tutti_group_create(registry, GROUP(.name = "aZ9_!#%^*()+=:;-", .size = 2), ids, 2,
                                ranks, 2));
    CHECK_ERROR(tutti_group_lookup(registry, "nobody", &comm), TUTTI_ERR_INVALID, "\"nobody\"");
    CHECK_ERROR(tutti_group_rank(registry, NULL, &number), TUTTI_ERR_INVALID, "\"default\"");
    CHECK_ERROR(tutti_group_size(registry, "nobody", &number), TUTTI_ERR_INVALID, "\"nobody\"");
    CHECK_OK(tutti_group_destroy(registry, "nobody"));
    CHECK_OK(tutti_group_destroy(registry, "no name at all"));
}

static void refuse_numbers_and_lists(tutti_registry_t *registry)
{
    const tutti_group_params_t *pair = GROUP(.size = 2);

    CHECK_ERROR(tutti_group_join(registry, pair, 2, NULL), TUTTI_ERR_INVALID, "0 to 1");
    CHECK_ERROR(tutti_group_join(registry, pair, -2, NULL), TUTTI_ERR_INVALID, "rank is -2");
    CHECK_ERROR(tutti_group_join(registry, GROUP(.size = 0), 0, NULL), TUTTI_ERR_INVALID,
                "size is 0");
    CHECK_ERROR(tutti_group_join(registry, GROUP(.size = 1, .timeout = -1), 0, NULL),
                TUTTI_ERR_INVALID, "timeout is -1");
    CHECK_ERROR(tutti_group_join(NULL, pair, 0, NULL), TUTTI_ERR_INVALID, "NULL");
    CHECK_ERROR(tutti_group_create(registry, pair, ids, 1, ranks, 2), TUTTI_ERR_INVALID,
                "1 member ids");
    CHECK_ERROR(tutti_group_create(registry, pair, ids, 2, ranks, 1), TUTTI_ERR_INVALID, "1 ranks");
    CHECK_ERROR(tutti_group_create(registry, pair, ids, 2, (int[]){1, 2}, 2), TUTTI_ERR_INVALID,
                "ranks[1] is 2");
    CHECK_ERROR(tutti_group_create(registry, pair, ids, 2, (int[]){1, 1}, 2), TUTTI_ERR_INVALID,
                "given to both");
    CHECK_ERROR(tutti_group_create(registry, pair, (const char *[]){"a", "a"}, 2, ranks, 2),
                TUTTI_ERR_INVALID, "twice");
    CHECK_ERROR(tutti_group_create(registry, pair, (const char *[]){"a", "first"}, 2, ranks, 2),
                TUTTI_ERR_INVALID, "driver's own");
}

static void refuse_second_makers(tutti_registry_t *first, tutti_registry_t *second)
{
    CHECK_OK(tutti_group_join(first, GROUP(.size = 1), 0, NULL));
    CHECK_ERROR(tutti_group_join(first, GROUP(.name = "default", .size = 1), 0, NULL),
                TUTTI_ERR_INVALID, "already exists");
    CHECK_ERROR(tutti_group_join(second, GROUP(.size = 1, BRIEFLY), 0, NULL), TUTTI_ERR_INVALID,
                "already exists");
    CHECK_ERROR(tutti_group_create(second, GROUP(.size = 2, BRIEFLY), strangers, 2, ranks, 2),
                TUTTI_ERR_INVALID, "cannot be both");
    CHECK_ERROR(tutti_group_accept(second, GROUP(BRIEFLY), NULL), TUTTI_ERR_INVALID,
                "cannot be both");
    CHECK_OK(tutti_group_create(second, GROUP(.size = 2, .prefix = "other/job"), strangers, 2,
                                ranks, 2));
    CHECK_OK(tutti_group_destroy(second, NULL));
    CHECK_OK(tutti_group_destroy(first, NULL));

    CHECK_OK(tutti_group_create(first, GROUP(.size = 2), ids, 2, ranks, 2));
    CHECK_ERROR(tutti_group_create(second, GROUP(.size = 2, BRIEFLY), strangers, 2, ranks, 2),
                TUTTI_ERR_INVALID, "already exists");
    CHECK_ERROR(tutti_group_join(second, GROUP(.size = 2, BRIEFLY), 0, NULL), TUTTI_ERR_INVALID,
                "cannot be both");
    CHECK_ERROR(tutti_group_accept(second, GROUP(.size = 3), NULL), TUTTI_ERR_MISMATCH,
                "2 members");
    CHECK_OK(tutti_group_destroy(first, NULL));
    CHECK_OK(tutti_group_create(second, GROUP(.size = 2), strangers, 2, ranks, 2));
    CHECK_ERROR(tutti_group_accept(first, GROUP(.size = 2), NULL), TUTTI_ERR_INVALID,
                "did not list member \"first\"");
}

static void refusals(const tutti_comm_params_t *params, void *site)
{
    tutti_registry_t *first = open_registry(site, true, "first"),
                     *second = open_registry(site, false, "b");

    (void)params;
    refuse_names(first);
    refuse_numbers_and_lists(first);
    refuse_second_makers(first, second);
    CHECK_ERROR(tutti_group_join(second, GROUP(.name = "late", .size = 2, BRIEFLY), 1, NULL),
                TUTTI_ERR_TIMEOUT, "rank 0 did not come");
    CHECK_ERROR(tutti_group_join(second, GROUP(.name = "late", .size = 2, BRIEFLY), 0, NULL),
                TUTTI_ERR_TIMEOUT, "rank 1");
    CHECK_ERROR(tutti_group_accept(second, GROUP(.name = "late", BRIEFLY), NULL), TUTTI_ERR_TIMEOUT,
                "no driver");
    CHECK_OK(tutti_registry_close(second));
    CHECK_OK(tutti_registry_close(first));
    CHECK(((site_t *)site)->address[0] != '/' || rmdir(((site_t *)site)->address) == 0);
}

static void every_rule_is_enforced(void)
{
    run_with_both_registries(setup(0, 1), refusals);
}

static void timeouts(const tutti_comm_params_t *params, void *argument)
{
    tt_settings_t settings;

    (void)params, (void)argument;
    unsetenv("TUTTI_TIMEOUT");
    CHECK_OK(tt_group_load_settings(NULL, 0, &settings));
    CHECK(settings.timeout == 60);
    CHECK_OK(tt_group_load_settings((const char *[]){"TUTTI_TIMEOUT=30m", NULL}, 0, &settings));
    CHECK(settings.timeout == 1800);
    setenv("TUTTI_TIMEOUT", "5", 1);
    CHECK_OK(tt_group_load_settings(NULL, 0, &settings));
    CHECK(settings.timeout == 5);
    CHECK_OK(tt_group_load_settings(NULL, 7, &settings));
    CHECK(settings.timeout == 7);
}

static void the_default_timeout_is_a_minute(void)
{
    run_ranks(setup(0, 1), timeouts);
}

static void several_groups(const tutti_comm_params_t *params, void *site)
{
    int rank = params->rank;
    tutti_registry_t *registry = open_registry(site, rank == 0, NULL);
    tutti_comm_t *all, *pair;

    CHECK_OK(tutti_group_join(registry, GROUP(.size = 4), 3 - rank, &all));
    for (int round = 0; round < 3; round++) {
        CHECK_OK(tutti_group_join(
            registry, GROUP(.name = "pair", .size = 2, .prefix = rank < 2 ? "low" : "high"),
            rank % 2, &pair));
        CHECK(tutti_value_reduce_all(pair, rank + round, TUTTI_SUM) ==
              (rank < 2 ? 1 : 5) + 2 * round);
        CHECK_OK(tutti_group_destroy(registry, "pair"));
    }
    CHECK(tutti_value_broadcast(all, rank, 0) == 3);
    CHECK_OK(tutti_barrier(all, NULL));
    CHECK_OK(tutti_registry_close(registry));
}

static void threads_keep_several_groups_and_reuse_names(void)
{
    run_with_both_registries(setup(3, 4), several_groups);
}

static void *join_alone(void *registry)
{
    (void)tutti_group_join(registry, GROUP(.size = 2), 0, NULL);
    return NULL;
}

static void await_unique_id(tutti_registry_t *registry, bool present)
{
    tt_kvs_key_t key = {tt_mix_text(tt_mix_text(0, ""), "default"), TT_ITEM_UNIQUE_ID};
    tt_kvs_entry_t shown;

    do {
        sleep_seconds(0.001);
        CHECK_OK(registry->kvs->get(registry->kvs, key, &shown));
        free(shown.data);
    } while ((shown.bytes != 0) != present);
}

/* Dies as rank 0 of a group that is forming, and as the driver of another. */
static void crash(site_t *site)
{
    tutti_registry_t *driver = open_registry(site, false, NULL);
    pthread_t thread;

    CHECK_OK(tutti_group_create(driver, GROUP(.name = "driven", .size = 2), ids, 2, ranks, 2));
    CHECK(pthread_create(&thread, NULL, join_alone, open_registry(site, false, NULL)) == 0);
    await_unique_id(driver, true);
    site->step = 1;
    raise(SIGKILL);
}

static void crash_or_follow(const tutti_comm_params_t *params, void *argument)
{
    site_t *site = argument;
    tutti_comm_t *comm;

    if (params->rank == 2)
        crash(site);

    tutti_registry_t *registry = open_registry(site, params->rank == 1, "a");
    await_counter(&site->step, 1);
    if (params->rank == 1) {
        await_unique_id(registry, false);
        CHECK_OK(tutti_group_join(registry, GROUP(.name = "driven", .size = 1), 0, NULL));
        CHECK_OK(tutti_group_destroy(registry, "driven"));
        CHECK_ERROR(tutti_group_accept(registry, GROUP(.name = "driven", BRIEFLY), NULL),
                    TUTTI_ERR_TIMEOUT, "no driver");
        site->step = 2;
    } else {
        await_counter(&site->step, 2);
        sleep_seconds(0.05); /* lets rank 1 look for the unique id first */
    }
    CHECK_OK(tutti_group_join(registry, GROUP(.size = 2), params->rank, &comm));
    CHECK(tutti_value_reduce_all(comm, 1, TUTTI_SUM) == 2);
    CHECK_OK(tutti_registry_close(registry));
}

static void a_crashed_job_leaves_nothing_in_the_way(void)
{
    job_t job = setup(0, 3);

    job.doomed = 1 << 2;
    run_with_both_registries(job, crash_or_follow);
}

static void outlive_the_host(const tutti_comm_params_t *params, void *argument)
{
    site_t *site = argument;
    tutti_registry_t *registry = open_registry(site, params->rank == 2, NULL);
    tutti_comm_t *comm = NULL;

    if (params->rank < 2)
        CHECK_OK(tutti_group_join(registry, GROUP(.size = 2), params->rank, &comm));
    finish_step(site, 1, 3);
    if (params->rank == 2)
        CHECK_OK(tutti_registry_close(registry));
    finish_step(site, 2, 3);
    if (params->rank == 2)
        return;
    CHECK_ERROR(tutti_group_join(registry, GROUP(.name = "next", .size = 2), params->rank, NULL),
                TUTTI_ERR_PEER_FAILED, "host");
    CHECK(tutti_value_reduce_all(comm, 1, TUTTI_SUM) == 2);
    CHECK_OK(tutti_registry_close(registry));
}

static void groups_outlive_the_host(void)
{
    job_t job = setup(0, 3);

    job.argument = new_site(AT_ADDRESS);
    run_ranks(job, outlive_the_host);
}

static void bad_openings(const tutti_comm_params_t *params, void *site)
{
    static const char *const secret[] = {"TUTTI_SECRET=ours", NULL};
    const char *address = ((site_t *)site)->address;
    tutti_registry_t *host, *other;

    (void)params;
    CHECK_ERROR(tutti_registry_open(REGISTRY(.address = NULL), &other), TUTTI_ERR_INVALID,
                "no address");
    CHECK_ERROR(tutti_registry_open(REGISTRY(.address = "127.0.0.1:99999"), &other),
                TUTTI_ERR_INVALID, "99999");
    CHECK_ERROR(tutti_registry_open(REGISTRY(.address = "/dev/null/registry"), &other),
                TUTTI_ERR_SYSTEM, "/dev/null/registry");
    CHECK_ERROR(tutti_registry_open(REGISTRY(.address = address, BRIEFLY), &other),
                TUTTI_ERR_TIMEOUT, address);
    CHECK_OK(
        tutti_registry_open(REGISTRY(.address = address, .host = true, .settings = secret), &host));
    CHECK_ERROR(tutti_registry_open(REGISTRY(.address = address, .host = true), &other),
                TUTTI_ERR_SYSTEM, "in use");
    CHECK_ERROR(tutti_registry_open(REGISTRY(.address = address), &other), TUTTI_ERR_MISMATCH,
                "TUTTI_SECRET");
    CHECK(!other);
    CHECK_OK(tutti_registry_open(REGISTRY(.address = address, .settings = secret), &other));
    CHECK_ERROR(tutti_group_accept(other, GROUP(.size = 1), NULL), TUTTI_ERR_INVALID,
                "no member id");
    CHECK_OK(tutti_registry_close(other));
    CHECK_OK(tutti_registry_close(host));
    CHECK_OK(tutti_registry_close(NULL));
}

static void an_address_has_one_host_and_one_secret(void)
{
    run_ranks((job_t){.size = 1, .argument = new_site(AT_ADDRESS)}, bad_openings);
}

#define MANY 1024 /* ids of the greatest length that fit in a list */

static void long_list(const tutti_comm_params_t *params, void *site)
{
    static char texts[MANY + 1][TUTTI_MAX_GROUP_NAME + 1];
    static const char *many_ids[MANY + 1];
    static int many_ranks[MANY + 1];

    (void)params;
    for (int i = 0; i <= MANY; i++) {
        snprintf(texts[i], sizeof texts[i], "%0255d", i);
        many_ids[i] = texts[i];
        many_ranks[i] = i;
    }

    tutti_registry_t *member = open_registry(site, true, texts[MANY - 1]),
                     *driver = open_registry(site, false, NULL);
    CHECK_ERROR(tutti_group_create(driver, GROUP(.size = MANY + 1), many_ids, MANY + 1, many_ranks,
                                   MANY + 1),
                TUTTI_ERR_INVALID, "at most 262144");
    CHECK_OK(
        tutti_group_create(driver, GROUP(.size = MANY, BRIEFLY), many_ids, MANY, many_ranks, MANY));
    CHECK_ERROR(tutti_group_accept(member, GROUP(.size = MANY), NULL), TUTTI_ERR_TIMEOUT,
                "rank 0 did not come to group \"default\" within 0.02 s");
    CHECK_OK(tutti_registry_close(driver));
    CHECK_OK(tutti_registry_close(member));
}

static void the_longest_list_and_its_timeout_reach_a_member(void)
{
    run_with_both_registries(setup(0, 1), long_list);
}

static tt_kvs_t sound_kvs;

/* As with a host that answers too late: the entry is made, and the call fails. */
static tutti_status_t put_late(tt_kvs_t *kvs, tt_kvs_key_t key, const void *data, size_t bytes,
                               bool *taken)
{
    TT_TRY(sound_kvs.put(kvs, key, data, bytes, taken));
    if (key.item == TT_ITEM_RANK_TABLE || key.item == TT_ITEM_UNIQUE_ID)
        return tt_fail(TUTTI_ERR_TIMEOUT, "late");
    return TUTTI_OK;
}

static void retry_after_a_late_answer(const tutti_comm_params_t *params, void *site)
{
    tutti_registry_t *registry = open_registry(site, true, NULL);
    const tutti_group_params_t *driven = GROUP(.name = "driven", .size = 2);

    (void)params;
    sound_kvs = *registry->kvs;
    registry->kvs->put = put_late;
    CHECK_ERROR(tutti_group_join(registry, GROUP(.size = 1), 0, NULL), TUTTI_ERR_TIMEOUT, "late");
    CHECK_ERROR(tutti_group_create(registry, driven, ids, 2, ranks, 2), TUTTI_ERR_TIMEOUT, "late");
    *registry->kvs = sound_kvs;
    CHECK_OK(tutti_group_join(registry, GROUP(.size = 1), 0, NULL));
    CHECK_OK(tutti_group_create(registry, driven, ids, 2, ranks, 2));
    CHECK_OK(tutti_registry_close(registry));
}

static void a_slow_host_does_not_spoil_the_name(void)
{
    run_with_both_registries(setup(0, 1), retry_after_a_late_answer);
}

TEST_MAIN(TEST(every_rule_is_enforced), TEST(the_default_timeout_is_a_minute),
          TEST(threads_keep_several_groups_and_reuse_names),
          TEST(a_crashed_job_leaves_nothing_in_the_way), TEST(groups_outlive_the_host),
          TEST(a_slow_host_does_not_spoil_the_name), TEST(an_address_has_one_host_and_one_secret),
          TEST(the_longest_list_and_its_timeout_reach_a_member))
