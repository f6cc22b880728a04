/* What a job records beside its learning curve. */
#include "runs.h"

/* Returns where the run's problem begins, in an array that has the cells of all problems. */
INLINE uint64_t first_exact(const struct ql_job *job, uint64_t index)
{
    uint64_t problem = has_option(job, QL_OWN_PROBLEMS) ? job->environment.problem_index[index] : 0;
    return problem * cells(job);
}

EXPORTED void ql_record_step(const struct ql_job *job, const struct ql_run *run,
                    const struct ql_bin *bin, uint32_t cell)
{
    const struct ql_recorder *recorder = &job->recorder;
    uint64_t index = number(job, run), place = (uint64_t)(bin - recorder->curve);
    uint32_t actions = job->configuration.actions;
    if (has_option(job, QL_ACTIONS_BY_BIN))
        recorder->actions_by_bin[place * actions + cell % actions]++;
    if (has_option(job, QL_OPTIMAL_BY_BIN)) {
        const uint8_t *is_optimal = setting_of(job, run)->is_optimal;
        recorder->optimal_by_bin[2 * place + is_optimal[first_exact(job, index) + cell]]++;
    }
}

/* Differential values are defined up to a constant, so their mean difference does not count. */
NOINLINE double rms_error(const struct ql_job *job, const float *q, const double *exact)
{
    double count = 0, sum = 0, squares = 0;
    for (uint32_t cell = 0; cell < cells(job); cell++)
        if (!__builtin_isnan(exact[cell]))
            count++, sum += q[cell] - exact[cell];
    double offset = job->configuration.update == QL_DIFFERENTIAL ? sum / count : 0;
    for (uint32_t cell = 0; cell < cells(job); cell++)
        if (!__builtin_isnan(exact[cell]))
            squares += (q[cell] - exact[cell] - offset) * (q[cell] - exact[cell] - offset);
    return count > 0 ? __builtin_sqrt(squares / count) : 0;
}

EXPORTED void ql_record_bin(const struct ql_job *job, const struct ql_run *run,
                   const struct ql_bin *bin, bool stable)
{
    const struct ql_recorder *recorder = &job->recorder;
    uint64_t index = number(job, run), first = index * recorder->bins;
    uint64_t place = (uint64_t)(bin - recorder->curve), end = place + 1;
    if (stable)
        end = first + recorder->bins;
    else if (progress(job, run) < recorder->edges[end - first])
        return;

    const float *q = job->learner.q + index * cells(job);
    bool errors = has_option(job, QL_ERROR_BY_BIN);
    double error =
        errors ? rms_error(job, q, setting_of(job, run)->exact + first_exact(job, index)) : 0;
    for (; place < end; place++) {
        if (has_option(job, QL_Q_BY_BIN))
            copy_bytes(recorder->q_by_bin + place * cells(job), q, cells(job) * sizeof *q);
        if (errors)
            recorder->error_by_bin[place] = error;
    }
}
