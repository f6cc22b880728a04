/* On a CPU, the core's calls of a user's code go through function pointers. */
#ifndef QL_CALLS_H
#define QL_CALLS_H
#include "../core/base.h"
#include "cpu.h"

INLINE void call_environment(uint64_t code, uint32_t count, uint32_t stride, uint64_t **records,
                             const uint32_t *actions, float *rewards, uint32_t *next,
                             float *observation)
{
    ((ql_advance *)(uintptr_t)code)(count, stride, records, actions, rewards, next, observation);
}

INLINE uint32_t call_rule(uint64_t code, uint64_t *record, float *q, float *more_tables,
                          uint32_t slots, uint32_t actions)
{
    return ((ql_rule_code *)(uintptr_t)code)(record, q, more_tables, slots, actions);
}

#endif
