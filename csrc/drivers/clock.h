/* Long loops hand control back after a slice of time. Results never depend on where. */
#ifndef QL_CLOCK_H
#define QL_CLOCK_H
#include <math.h>
#include <stdbool.h>
#include <time.h>

struct slice {
    double start, seconds;
};

static inline double now(void)
{
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* C11's only clock can be set back, which also ends the slice. */
static inline bool slice_over(struct slice slice)
{
    return fabs(now() - slice.start) >= slice.seconds;
}

#endif
