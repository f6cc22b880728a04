/* The choice of a backend at run time, and the queue that threads share. */
#include "../environments/records.h"

#if defined(__x86_64__)
#include <cpuid.h>

/* Whether the processor has these features of CPUID's leaf 7, and the operating system saves these
 * parts of its state. Not every linker has the library behind __builtin_cpu_supports. */
static bool supports(unsigned features, unsigned saved)
{
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE) || !(c & bit_AVX))
        return false;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & saved) == saved && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (b & features) == features;
}
#endif

typedef bool trainer(const struct ql_job *, struct run_range);

static trainer *find_backend(enum ql_backend backend)
{
#if defined(__x86_64__)
    if (backend == QL_AVX2)
        return ql_train_avx2;
    if (backend == QL_AVX512)
        return ql_train_avx512;
#elif defined(__aarch64__)
    if (backend == QL_NEON)
        return ql_train_neon;
#endif
    return backend == QL_SCALAR ? ql_train_scalar : NULL;
}

/* CPUID is slow in a virtual machine, so ql_train trusts that its caller has asked this. */
int ql_backend_usable(enum ql_backend backend)
{
#if defined(__x86_64__)
    if (backend == QL_AVX2)
        return supports(bit_AVX2, 0x06);
    if (backend == QL_AVX512)
        return supports(bit_AVX2 | bit_AVX512F | bit_AVX512DQ, 0xE6);
#endif
    return find_backend(backend) != NULL;
}

int ql_overdue(double *since, const volatile double *patience)
{
    if (*since == 0)
        *since = now();
    if (!slice_over((struct slice){*since, *patience}))
        return false;
    *since = now();
    return true;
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
