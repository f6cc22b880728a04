/* The driver for a compiled environment whose players all move at once, however many they are.
 *
 * Each player of each run is a row of the job's arrays, and takes a lane as a lone learner's run
 * would. Players whose configurations agree are a team, and each team has a job. Several small runs
 * sit side by side, so that their players fill the vectors. */
#ifndef QL_CROWD_H
#define QL_CROWD_H
#include "queue.h"

/* A run that is under way. */
struct seat {
    uint64_t index, *record;
    uint64_t steps_at_round_0, stable_at;
    uint32_t examined; /* the last round in which its episode's end was looked for */
    bool restarted;    /* in that round */
};

/* A player's place is its seat's number * members + its own. */
struct sitting {
    const struct ql_job *job;
    struct seat *seats;
    uint32_t members, round;
    uint64_t first_row, stop;
    uint32_t *actions, *next; /* by place */
    float *rewards;           /* by place */
    float *variables;         /* (seats, dimensions, members) */
    bool finished;            /* whether a run must leave its seat */
};

enum phase { LOAD, MOVE, LEARN, EVENTS, STORE };

struct team {
    const struct ql_job *job;
    uint32_t size, *places;
    bool whole; /* whether it has every place, in order */
    void *packs, *lanes, *tiles, *exchanges, *row;
    uint64_t *due; /* by group of lanes */
};

/* A backend's code for a team, and the bytes that it needs. */
struct team_code {
    void (*work)(struct team *, struct sitting *, enum phase);
    const char *name;
    size_t width, lanes, pack, lane, tile_rows, exchange, row;
};

struct team_code ql_team_scalar(const struct ql_job *job);
struct team_code ql_team_avx2(const struct ql_job *job);
struct team_code ql_team_neon(const struct ql_job *job);

/* Steps the environment of one seat; or resets it, if its first action is QL_NO_ACTION. */
void ql_step_seat(struct sitting *sitting, uint32_t seat);

/* These return false if memory ran out. */
bool ql_train_crowd(const struct ql_job *job, struct team_code (*code_for)(const struct ql_job *),
                    struct claim claim);
bool ql_seed_crowd(const struct ql_job *job, const uint64_t *keys, const uint64_t *streams,
                   uint64_t count);

#endif
