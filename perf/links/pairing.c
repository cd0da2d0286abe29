/* A round-robin tournament, by the circle method. In round r, two endpoints meet if their numbers
 * add up to r, modulo the odd number of rounds. That leaves exactly one without a partner, and it
 * meets the last endpoint, or sits out if the number of endpoints is odd. */
#include "perf/links/links.h"

int perf_partner(int endpoints, int round, int endpoint)
{
    int rounds = perf_all_rounds(endpoints);
    int left_over = (round % 2 ? round + rounds : round) / 2;

    if (endpoint == rounds)
        return left_over;
    if (endpoint == left_over)
        return rounds < endpoints ? rounds : PERF_NOBODY;
    return (round - endpoint + rounds) % rounds;
}
