/* The queue of runs that threads share. */
#include "queue.h"

static bool has_work(const struct ql_job *job, uint64_t index, uint64_t stop)
{
    const struct ql_run *run = &job->learner.runs[index];
    return progress(job, run) < stop && run->steps < stable_mark(job, index);
}

static bool environment_has_failed(const struct ql_job *job, uint64_t index)
{
    return job->configuration.environment == QL_COMPILED && record_of(job, index)[QL_FAILURE];
}

struct ql_run *ql_next_run(const struct ql_job *job, struct claim *claim)
{
    struct ql_queue *queue = claim->queue;
    for (;;) {
        if (claim->next >= claim->end) {
            if (__atomic_load_n(&queue->next, __ATOMIC_RELAXED) >= queue->end)
                return NULL;
            claim->next = __atomic_fetch_add(&queue->next, queue->claim, __ATOMIC_RELAXED);
            claim->end = least(claim->next + queue->claim, queue->end);
            continue;
        }
        uint32_t index = queue->runs[claim->next++];
        bool ready = has_work(job, index, queue->stop) && !environment_has_failed(job, index);
        for (uint32_t k = 0; k < job->environment.players; k++)
            ready &= room_left(&job[k], &job[k].learner.runs[index]) > 0;
        if (ready)
            return &job->learner.runs[index];
    }
}

int ql_requeue(const struct ql_job *job, struct ql_queue *queue)
{
    uint64_t kept = least(queue->next, queue->end);
    for (uint64_t place = kept; place-- > queue->first;) {
        uint32_t index = queue->runs[place];
        bool failed = environment_has_failed(job, index);
        for (const struct ql_job *own = job; own < job + job->environment.players; own++)
            failed |= has_option(own, QL_OWN_UPDATE) && rule_record_of(own, index)[QL_FAILURE];
        if (failed)
            return -1;
        if (has_work(job, index, queue->stop))
            queue->runs[--kept] = index;
    }
    queue->first = queue->next = kept;
    queue->idle = false;
    return 0;
}
