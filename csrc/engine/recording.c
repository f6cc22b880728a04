/* What a job records beside its curve. */
#include <string.h>

#include "internal.h"

/* Where the run's problem begins in what is given for all problems. */
INLINE uint64_t first_exact(const struct ql_job *job, uint64_t index)
{
    return job->problem_index ? (uint64_t)job->problem_index[index] * cells(job) : 0;
}

void ql_record_step(const struct ql_job *job, const struct ql_run *run, const struct ql_bin *bin,
                    uint32_t cell)
{
    uint64_t index = number(job, run), place = (uint64_t)(bin - job->curve);
    if (job->actions_by_bin)
        job->actions_by_bin[place * job->actions + cell % job->actions]++;
    if (job->optimal_by_bin) {
        const uint8_t *is_optimal = job->settings[run->setting].is_optimal;
        job->optimal_by_bin[2 * place + is_optimal[first_exact(job, index) + cell]]++;
    }
}

/* Differential values are defined up to a constant, so their mean difference does not count. */
static double rms_error(const struct ql_job *job, const float *q, const double *exact)
{
    double count = 0, sum = 0, squares = 0;
    for (uint32_t cell = 0; cell < cells(job); cell++)
        if (!isnan(exact[cell]))
            count++, sum += q[cell] - exact[cell];
    double offset = job->average_reward ? sum / count : 0;
    for (uint32_t cell = 0; cell < cells(job); cell++)
        if (!isnan(exact[cell]))
            squares += (q[cell] - exact[cell] - offset) * (q[cell] - exact[cell] - offset);
    return count > 0 ? sqrt(squares / count) : 0;
}

void ql_record_bin(const struct ql_job *job, const struct ql_run *run, const struct ql_bin *bin,
                   bool stable)
{
    uint64_t index = number(job, run), first = index * job->bins;
    uint64_t place = (uint64_t)(bin - job->curve), end = place + 1;
    if (stable)
        end = first + job->bins;
    else if (progress(job, run) < job->edges[end - first])
        return;

    const float *q = job->q + index * cells(job);
    const double *exact = job->settings[run->setting].exact;
    double error = exact ? rms_error(job, q, exact + first_exact(job, index)) : 0;
    for (; place < end; place++) {
        if (job->q_by_bin)
            memcpy(job->q_by_bin + place * cells(job), q, cells(job) * sizeof *q);
        if (job->error_by_bin)
            job->error_by_bin[place] = error;
    }
}
