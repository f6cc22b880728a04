/* Choices and updates that the caller gives: a prediction's policy, and a rule's own code. */

/* Tells the rule of the lane's cell in the step of that round. After a failure, the record stays
 * as it was for the message, and this returns NULL. */
INLINE struct ql_rule_step *tell_rule(const struct ql_job *job, const struct pack *pack, int i,
                                      const struct lane *lane, uint32_t round)
{
    uint64_t *record = job->rule_records + number(job, lane->run) * job->rule_words;
    if (UNLIKELY(record[QL_FAILURE]))
        return NULL;
    struct ql_rule_step *step = (struct ql_rule_step *)(record + QL_HEADER_WORDS);
    uint32_t cell = pack->cell.at[i] - pack->base.at[i];
    step->state = cell / job->actions;
    step->action = cell % job->actions;
    step->steps = (int64_t)(lane->steps_at_round_0 + round - 1);
    step->episodes = (int64_t)lane->run->episodes;
    step->episode_steps = step->steps - (int64_t)lane->run->episode_start;
    step->gamma = pack->gamma.at[i];
    step->epsilon = pack->explore.at[i];
    return step;
}

APART vu choose_by_lane(const struct ql_job *job, struct pack *pack, const struct lane *lanes,
                        unsigned live, uint32_t round)
{
    pack->cell = pack->row;
    words action = {splat(0)};
    for (int i = 0; i < (int)live; i++) {
        struct ql_run *run = lanes[i].run;
        if (job->policy) {
            const uint8_t *mask = job->masked_records ? mask_of(record_of(job, run)) : NULL;
            action.at[i] = ql_given_action(job, pack->state.at[i], mask, pack->draw.at[i]);
            continue;
        }
        uint32_t row = pack->row.at[i] - pack->base.at[i];
        action.at[i] = ql_own_action(job, run, tell_rule(job, pack, i, lanes + i, round), row);
        pack->cell.at[i] += action.at[i];
    }
    return action.all;
}

APART void update_by_rule(const struct ql_job *job, const struct pack *pack,
                          const struct lane *lanes, unsigned live, uint32_t round)
{
    for (int i = 0; i < (int)live; i++) {
        struct ql_rule_step *step = tell_rule(job, pack, i, lanes + i, round);
        if (!step)
            continue;
        step->next_state = job->tiles.tilings ? (pack->row.at[i] - pack->base.at[i]) / job->actions
                                              : pack->next.at[i] & ~QL_TERMINATED;
        step->terminated = pack->next.at[i] >> 31;
        step->reward = pack->reward.at[i];
        step->alpha = pack->alpha.at[i];
        ql_own_update(job, lanes[i].run, step);
    }
}
