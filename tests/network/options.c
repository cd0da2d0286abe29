/* UCX's variables and files, and TUTTI_RAILS, as a user meets them. */
#include <string.h>

#include "tools/shell.h"

#define BARRIER "tutti-run --no-bind -n 2 tutti-perf barrier -n 1"
#define ON_TAG "TUTTI_LINK=tag " BARRIER
/* UCX reads the file in the working directory. */
#define WITH_FILE(lines) "printf '" lines "' >ucx.conf && env -u UCX_NET_DEVICES "

static void a_file_chooses_transports(void)
{
    EXPECT(shell(WITH_FILE("") "TUTTI_LOG=info " BARRIER), 0, "link on this host: mapped");
    EXPECT(shell(WITH_FILE("UCX_TLS=tcp\\n") "TUTTI_LOG=info " BARRIER), 0, "by tcp/lo");
}

static void a_file_wins_over_tuttis_defaults(void)
{
    EXPECT(shell(WITH_FILE("UCX_NET_DEVICES=lo,etj0\\n") ON_TAG), 0, "'etj0' is not available");
    EXPECT(shell(WITH_FILE("") "UCX_LOG_LEVEL=debug " ON_TAG), 0, "TX_SEG_SIZE=513k");
    EXPECT(shell(WITH_FILE("UCX_TCP_TX_SEG_SIZE=32k\\n") "UCX_LOG_LEVEL=debug " ON_TAG), 0,
           "RX_SEG_SIZE=513k");
    CU_ASSERT_PTR_NULL(strstr(shell_output(), "TX_SEG_SIZE=513k"));
}

static void a_misspelt_name_is_reported(void)
{
    EXPECT(shell("rm -f ucx.conf; UCX_NET_DEVICES=lo,mlx5_O:1 UCX_TLS=tcp,rcc " BARRIER), 0,
           "UCX_NET_DEVICES: network device 'mlx5_O:1' is not available");
    CU_ASSERT_PTR_NOT_NULL(strstr(shell_output(), "UCX_TLS: transport 'rcc' is not available"));
}

static void bad_rails_are_refused(void)
{
    EXPECT(shell("TUTTI_RAILS=lo,etj0 " ON_TAG), 3, "\"etj0\", which is no network interface");
    EXPECT(shell("TUTTI_RAILS='lo, lo' " ON_TAG), 3, "TUTTI_RAILS names lo twice");
}

TEST_MAIN(TEST(a_file_chooses_transports), TEST(a_file_wins_over_tuttis_defaults),
          TEST(a_misspelt_name_is_reported), TEST(bad_rails_are_refused))
