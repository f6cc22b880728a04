/* An environment given as a function: see ql_advance. Its state is each run's record. */

INLINE uint32_t stride_of(struct context context)
{
    return tiled(context) ? WIDTH : 0;
}

INLINE void compiled_call(struct context context, struct pack *pack, unsigned live)
{
    struct exchange *with = pack->exchange;
    context.job->advance(live, stride_of(context), with->records, with->action.at, with->reward.at,
                         with->next.at, tiled(context) ? pack->tiles->observation->at : NULL);
}

/* Takes over what the call gave. A record from a file may hold anything, and so may `next`. */
INLINE void compiled_step(struct context context, struct pack *pack)
{
    vu next = pack->exchange->next.all, state = next & ~QL_TERMINATED;
    pack->state.all = state & above(splat(context.job->states), state);
    pack->next.all = pack->state.all | (next & QL_TERMINATED);
    pack->reward.all = pack->exchange->reward.all + 0.0f;
}

/* Notes the masks of the observations that the features have just placed. */
INLINE void compiled_masks(struct context context, struct pack *pack, unsigned live)
{
    if (may(context, CHANGING_MASKS) && context.excluded)
        for (int lane = 0; lane < (int)live; lane++)
            note_mask(context, pack, lane, mask_of(pack->exchange->records[lane]),
                      pack->next.at[lane] & QL_TERMINATED);
}

INLINE void compiled_reset(struct context context, struct pack *pack, int lane, struct ql_run *run)
{
    if (!ql_reset(context.job, run))
        return;
    load_observation(context, pack, lane, run);
    if (may(context, CHANGING_MASKS) && context.excluded)
        note_mask(context, pack, lane, mask_of(pack->exchange->records[lane]), false);
}

/* Where players take turns, the first resets the environment for all. A move that a truncation
 * left without its update is dropped. */
INLINE void players_reset(struct context context, struct pack *pack, int lane, struct ql_run *run)
{
    const struct ql_job *first = context.first_job;
    uint64_t index = number(context.job, run);
    if (context.job == first)
        ql_reset(first, run);
    context.job->moves[index].action = 0;
    place_lane(context, pack, lane, first->runs[index].state,
               variables_of(first, &first->runs[index]));
}
