/* The choice of a backend, at run time. */
#include "../environments/records.h"

typedef bool trainer(const struct ql_job *, struct run_range);

static trainer *find_backend(enum ql_backend backend)
{
#if defined(__x86_64__)
    /* The builtin also checks that the operating system saves the wide registers. */
    if (backend == QL_AVX2 && __builtin_cpu_supports("avx2"))
        return ql_train_avx2;
#elif defined(__aarch64__)
    if (backend == QL_NEON)
        return ql_train_neon;
#endif
    return backend == QL_SCALAR ? ql_train_scalar : NULL;
}

int ql_backend_usable(enum ql_backend backend)
{
    return find_backend(backend) != NULL;
}

int ql_train(const struct ql_job *job, enum ql_backend backend, uint64_t *first, uint64_t end,
             uint64_t stop, double seconds)
{
    trainer *train = find_backend(job->moves ? QL_SCALAR : backend);
    struct slice slice = {now(), seconds};
    uint64_t reach = 0x80000000u / cells(job); /* Double Q takes twice the room */

    for (uint64_t from = *first; from < end; from += reach)
        if (!train(job, (struct run_range){from, from, least(from + reach, end), stop, slice}))
            return -1;

    for (uint64_t i = *first; job->records && i < end; i++)
        if (has_failed(job, &job->runs[i]))
            return -2;
    for (uint32_t k = 0; k == 0 || k < job->agents; k++)
        for (uint64_t i = *first; job[k].rule_records && i < end; i++)
            if (rule_has_failed(&job[k], i))
                return -2;
    while (*first < end && !has_work(job, &job->runs[*first], stop))
        ++*first;
    int unfinished = 0;
    for (uint64_t i = *first; i < end && unfinished < 64; i++)
        unfinished += has_work(job, &job->runs[i], stop);
    return unfinished;
}
