/* One step of a compiled environment whose players take turns, on the scalar backend. A player's
 * transition runs from its own move to its next, or to the end of the episode. Until then its pack
 * stands at the observation in which it moved. */
#if WIDTH == 1

INLINE uint32_t mover(struct context context, const uint64_t *record)
{
    uint64_t player = record[context.job->player_word];
    return player < context.job->agents ? (uint32_t)player : 0;
}

/* Returns whether the episode terminated. */
APART bool take_turn(const struct context *copy, struct pack *packs, const struct lane *lanes,
                     uint32_t round)
{
    struct context context = *copy;
    context.is = (struct specialisation){
        TURNS, context.is.features, context.is.rule, context.is.actions, false, ANYTHING, true};
    const struct ql_job *job = context.job;
    uint64_t index = number(job, lanes->run), *record = record_of(job, lanes->run);
    uint32_t player = mover(context, record), next = 0;
    struct context own = agent_of(context, player);
    struct pack *pack = &packs[player];

    if (own.excluded)
        note_mask(own, pack, 0, mask_of(record), false);
    begin_episode(own, pack, 0, lanes[player].run, pack->explore.all);
    uint32_t action = act(own, pack, &lanes[player], 1, round);
    advance(pack);
    own.job->moves[index] = (struct ql_move){action + 1, 0};

    float rewards[QL_MAX_AGENTS] = {0}, seen[QL_MAX_DIMENSIONS] = {0};
    job->advance(1, tiled(context), &record, &action, rewards, &next, seen);
    uint32_t terminated = next & QL_TERMINATED, state = next < job->states ? next : 0;

    player = mover(context, record);
    EACH_AGENT(k, context) {
        own = agent_of(context, k);
        pack = &packs[k];
        struct ql_move *move = &own.job->moves[index];
        move->reward += pack->reward.all = rewards[k] + 0.0f;
        count_reward(pack);
        pack->next.all = state | terminated;
        if (!move->action && k == player)
            place_lane(own, pack, 0, state, seen);
        if (!move->action || !(terminated || k == player))
            continue;

        pack->cell.all = pack->row.all + move->action - 1;
        pack->value.all = gather(own.q, pack->cell.at);
        pack->reward.all = move->reward;
        pack->state.all = state;
        for (uint32_t d = 0; tiled(context) && d < job->tiles.dimensions; d++)
            pack->tiles->observation[d].all = seen[d];
        observe(own, pack);
        if (own.excluded)
            note_mask(own, pack, 0, mask_of(record), terminated);
        if (update(own, pack, &lanes[k], 1, round))
            follow_policy(own, pack, 0, &lanes[k], round);
        move->action = 0;
    }
    return terminated;
}

#endif
