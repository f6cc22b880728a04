/* The environment's side of a step, for every kind of environment. */
#ifndef QL_ENVIRONMENT_H
#define QL_ENVIRONMENT_H
#include "exchange.h"
#include "repeated.h"
#include "table.h"
#include "turns.h"

INLINE void submit_action(const struct context *context, const struct ql_table *table,
                          struct pack *pack, words *joint, vu action)
{
    if (context->is.environment == QL_TABLE)
        table_sample(context, table, pack, action);
    else if (staged(context) && takes_turns(context))
        joint->all += joint_share(context, action) & pack->turn.all;
    else if (staged(context) || context->is.environment == QL_REPEATED)
        joint->all += joint_share(context, action);
    else
        pack->exchange->action.all = action;
    if (takes_turns(context))
        begin_move(pack, action);
}

INLINE void step_environment(const struct context *context, const struct ql_table *table,
                             struct pack *pack, words *joint, unsigned live)
{
    if (context->is.environment == QL_TABLE && fetches_ahead(context, table))
        table_sample_late(table, pack);
    else if (staged(context))
        staged_step(context, table, pack, joint);
    else if (context->is.environment == QL_COMPILED)
        compiled_step(context, pack->exchange, live);
}

/* Sets the pack's reward and next state. It moves on to that state unless players take turns. */
INLINE void read_outcome(const struct context *context, const struct ql_table *table,
                         struct pack *pack, const struct lane *lanes, unsigned live,
                         const words *joint)
{
    if (context->is.environment == QL_TABLE) {
        table_outcome(context, table, pack, lanes, live);
    } else if (context->is.environment == QL_REPEATED) {
        pack->left = pack->state;
        repeated_outcome(context, pack, joint);
    } else if (staged(context)) {
        staged_outcome(context, pack, joint);
    } else {
        read_exchange(context, pack);
    }
}

/* Starts the lane's next episode, unless that is the driver's to do. */
INLINE void reset_environment(const struct context *context, struct pack *pack, int lane,
                              struct ql_run *run, bool terminated)
{
    if (context->is.environment == QL_COMPILED)
        compiled_reset(context, pack, lane, run);
    else if (staged(context))
        staged_reset(context, pack, lane, run);
    else if (context->is.environment == QL_TABLE || context->is.environment == QL_REPEATED)
        table_reset(context, pack, lane, run, terminated);
    if (takes_turns(context)) /* A move that a truncation left without its update is dropped. */
        pack->move_action.at[lane] = 0;
}

/* Tells the lane where its run's part of the environment is. */
INLINE void load_environment(const struct context *context, struct pack *pack, int lane,
                             uint64_t index)
{
    const struct ql_job *job = context->job;
    if (uses(context, QL_OWN_PROBLEMS))
        pack->first_pair.at[lane] =
            job->environment.problem_index[index] * job->features.slots * choices(context);
    if (context->is.environment == QL_COMPILED) {
        pack->exchange->records[lane] = record_of(job, index);
        pack->exchange->masks[lane] = mask_of(record_of(job, index));
    }
    if (staged(context))
        load_world(context, pack, lane, index);
    if (takes_turns(context))
        load_move(context, pack, lane, index);
}

INLINE void store_environment(const struct context *context, const struct pack *pack, int lane,
                              uint64_t index)
{
    if (staged(context) && context->player == 0)
        store_world(context, pack, lane, index);
    if (takes_turns(context))
        store_move(context, pack, lane, index);
}

#endif
