/* What the core asks of a driver. The core calls no function through a pointer itself. */
#ifndef QL_DRIVER_H
#define QL_DRIVER_H
#include "context.h"

/* Takes one step of a compiled environment, in each of the exchange's first `count` records.
 *
 * The action QL_NO_ACTION resets a record. If `stride` is not 0, variable d of lane i goes to
 * observation[d * stride + i], in place of the state's number. If it is QL_KEYS, each lane's key goes
 * there instead, as 64-bit words. A step that fails sets QL_FAILURE, and terminates.
 * Where players take turns, `count` is 1 and each player gets a reward.
 * Where they move at once, `count` is 1 too, and each player stands in the place of a lane. */
INLINE void call_environment(uint64_t code, uint32_t count, uint32_t stride, uint64_t **records,
                             const uint32_t *actions, float *rewards, uint32_t *next,
                             float *observation);

/* Calls a rule's update, or its choice, which returns the action. A call that fails sets
 * QL_FAILURE, and returns QL_NO_ACTION. */
INLINE uint32_t call_rule(uint64_t code, uint64_t *record, float *q, float *more_tables,
                          uint32_t slots, uint32_t actions);

/* Calls first_action, compiled for one lane. `scratch` may be NULL if the loop is_plain. */
EXPORTED uint32_t ql_first_action(const struct ql_job *job, struct ql_run *run, float explore,
                         float *scratch);

/* A driver may define these macros before it includes step.h, to get the same bits sooner. Those
 * that have a value return whether they have done the work. */
#ifndef CHOOSE_SHORTCUT
#define CHOOSE_SHORTCUT(context, pack, best, explores, random, choice) false
#endif
#ifndef STEP_SIZE_SHORTCUT /* This gives the step size of a cell's next visit, or 0. */
#define STEP_SIZE_SHORTCUT(context, pack, visits, power) 0
#endif
#ifndef SPARES_STORES /* Both are for a driver that waits for memory more than for arithmetic. */
#define SPARES_STORES false /* whether a value that has not changed is left unwritten */
#define FETCH_ROW(row)      /* asks for a row before it is known which of its cells is needed */
#endif
#ifndef STORE_SHORTCUT
#define PREPARE_SHORTCUT(context, packs, count)
#define STORE_SHORTCUT(context, pack, live, target) false
#endif

#endif
