/* A network of the test's own, which it can cut. Ranks of one host talk over Unix sockets, so a cut
 * leaves their control plane alive. */
#ifndef TEST_LOOPBACK_H
#define TEST_LOOPBACK_H

#include <stdbool.h>

/* Whether this process may make a network namespace. If not, it calls skip_test. */
bool can_own_a_network(void);

/* Moves this process, and the children that it has later, there. */
void enter_own_network(void);

/* Packets for 127.0.0.1 then vanish, until it is mended. */
void cut_loopback(void);
void mend_loopback(void);

#endif
