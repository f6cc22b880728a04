/* The queue of runs that threads share. */
#include "queue.h"

/* Returns how many rows of the job's arrays one run has. */
static uint32_t rows_of(const struct ql_job *job)
{
    return job->configuration.environment == QL_CROWD ? job->environment.crowd.members : 1;
}

uint64_t ql_stable_at(const struct ql_job *job, uint64_t index)
{
    uint64_t needed = job->environment.crowd.stable_after, since = 0;
    if (!needed)
        return stable_mark(job, index);
    for (uint64_t row = index * rows_of(job); row < (index + 1) * rows_of(job); row++)
        since = job->recorder.stable_since[row] > since ? job->recorder.stable_since[row] : since;
    return since + needed;
}

static bool has_work(const struct ql_job *job, uint64_t index, uint64_t stop)
{
    const struct ql_run *run = &job->learner.runs[index * rows_of(job)];
    return progress(job, run) < stop && run->steps < ql_stable_at(job, index);
}

static bool has_failed(const struct ql_job *job, uint64_t index)
{
    bool failed = job->environment.record_words && record_of(job, index)[QL_FAILURE];
    for (const struct ql_job *own = job; own < job + job->environment.players; own++)
        for (uint32_t k = 0; has_option(own, QL_OWN_UPDATE) && k < rows_of(job); k++)
            failed |= rule_record_of(own, index * rows_of(job) + k)[QL_FAILURE] != 0;
    return failed;
}

bool ql_can_step(const struct ql_job *job, uint64_t index, uint64_t stop)
{
    bool ready = has_work(job, index, stop) && !has_failed(job, index);
    for (uint32_t k = 0; ready && k < rows_of(job); k++)
        for (uint32_t j = 0; j < job->environment.players; j++)
            ready &= room_left(&job[j], &job[j].learner.runs[index * rows_of(job) + k]) > 0;
    return ready;
}

int64_t ql_next_run(const struct ql_job *job, struct claim *claim)
{
    struct ql_queue *queue = claim->queue;
    for (;;) {
        if (claim->next >= claim->end) {
            if (__atomic_load_n(&queue->next, __ATOMIC_RELAXED) >= queue->end)
                return -1;
            claim->next = __atomic_fetch_add(&queue->next, queue->claim, __ATOMIC_RELAXED);
            claim->end = least(claim->next + queue->claim, queue->end);
            continue;
        }
        uint32_t index = queue->runs[claim->next++];
        if (ql_can_step(job, index, queue->stop))
            return index;
    }
}

int ql_requeue(const struct ql_job *job, struct ql_queue *queue)
{
    uint64_t kept = least(queue->next, queue->end);
    for (uint64_t place = kept; place-- > queue->first;) {
        uint32_t index = queue->runs[place];
        if (has_failed(job, index))
            return -1;
        if (has_work(job, index, queue->stop))
            queue->runs[--kept] = index;
    }
    queue->first = queue->next = kept;
    queue->idle = false;
    return 0;
}
