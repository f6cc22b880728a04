/* The choice of a backend at run time, and the queue that threads share. */
#include "../environments/records.h"

typedef bool trainer(const struct ql_job *, struct run_range);

static trainer *find_backend(enum ql_backend backend)
{
#if defined(__x86_64__)
    /* The builtin also checks that the operating system saves the wide registers. */
    if (backend == QL_AVX2 && __builtin_cpu_supports("avx2"))
        return ql_train_avx2;
    if (backend == QL_AVX512 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq"))
        return ql_train_avx512;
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

int ql_train(const struct ql_job *job, enum ql_backend backend, struct ql_queue *queue,
             double seconds)
{
    struct run_range range = {.stop = queue->stop, .queue = queue, .slice = {now(), seconds}};
    range.first = queue->runs[queue->first];
    return find_backend(job->moves ? QL_SCALAR : backend)(job, range) ? 0 : -1;
}

int ql_requeue(const struct ql_job *job, struct ql_queue *queue)
{
    uint64_t kept = least(queue->next, queue->end);
    for (uint64_t place = kept; place-- > queue->first;) {
        uint32_t index = queue->runs[place];
        bool failed = has_failed(job, &job->runs[index]);
        for (uint32_t k = 0; k == 0 || k < job->agents; k++)
            failed |= rule_has_failed(&job[k], index);
        if (failed)
            return -1;
        if (has_work(job, &job->runs[index], queue->stop))
            queue->runs[--kept] = index;
    }
    queue->first = queue->next = kept;
    queue->idle = false;
    return 0;
}
