/* The choices that are made at run time: of a backend, and of a built-in environment. */
#include <string.h>

#include "crowd.h"

#if defined(__x86_64__)
#include <cpuid.h>

/* Returns whether the processor has these features of CPUID's leaf 7, and the operating system
 * saves these parts of its state. Some linkers lack the library behind __builtin_cpu_supports. */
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

#if defined(__x86_64__)
#define VECTOR_TEAMS ql_team_avx2
#elif defined(__aarch64__)
#define VECTOR_TEAMS ql_team_neon
#else
#define VECTOR_TEAMS ql_team_scalar
#endif

typedef bool trainer(const struct ql_job *, struct claim);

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

/* Returns whether players who take turns can do so in the lanes of a vector. */
static bool turns_suit_lanes(const struct ql_job *job)
{
    bool suits = job->configuration.environment == QL_STAGED;
    for (uint32_t k = 0; k < job->environment.players; k++) {
        struct ql_configuration is = job[k].configuration;
        suits &= is.target == QL_MAX && is.update == QL_ONE_STEP && !(is.options & ~(uint32_t)TURNS_IN_LANES);
    }
    return suits;
}

int ql_train(const struct ql_job *job, enum ql_backend backend, struct ql_queue *queue,
             double seconds)
{
    struct claim claim = {queue, 0, 0, {now(), seconds}};
    if (job->configuration.environment == QL_CROWD)
        return ql_train_crowd(job, backend == QL_SCALAR ? ql_team_scalar : VECTOR_TEAMS, claim) ? 0 : -1;
    bool alone = job->configuration.movers == QL_IN_TURN && !turns_suit_lanes(job);
    return find_backend(alone ? QL_SCALAR : backend)(job, claim) ? 0 : -1;
}

/* Where nearly all work goes lane by lane, more lanes would only crowd the cache. */
int ql_gains_by_lanes(const struct ql_job *job)
{
    bool gains = job->configuration.movers != QL_IN_TURN || turns_suit_lanes(job);
    for (uint32_t k = 0; k < job->environment.players; k++) {
        uint32_t update = job[k].configuration.update;
        gains &= update != QL_SWEEPING && (update != QL_TRACES || suits_dense_traces(&job[k]));
        gains &= !has_option(&job[k], QL_COUNTERFACTUAL) || job[k].configuration.actions < 12;
    }
    return gains;
}

int ql_gains_by_greedy(const struct ql_job *job)
{
    struct ql_configuration is = job->configuration;
    uint32_t harmless = QL_NOISE | QL_OWN_PROBLEMS | QL_FIRST_BEST | QL_COUNTS | QL_ACTIONS_BY_BIN |
                        QL_OPTIMAL_BY_BIN | QL_Q_BY_BIN | QL_ERROR_BY_BIN;
    return is.actions >= 10 && is.movers == QL_ALONE && is.environment != QL_CROWD &&
           is.features == QL_DENSE &&
           is.target == QL_MAX && is.update == QL_ONE_STEP && !(is.options & ~harmless);
}

/* The build defines EACH_BUILT_IN from the files in environments/built_in/. */
#define DECLARE(name) ql_advance ql_##name;
EACH_BUILT_IN(DECLARE)

uint64_t ql_built_in(const char *name)
{
#define FIND(each) strcmp(name, #each) == 0 ? (uintptr_t)ql_##each :
    return EACH_BUILT_IN(FIND) 0;
}
