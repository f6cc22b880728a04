/* The program of Bahri Abacı's article "Q Öğrenme", under the article's names.
 * The caller owns all memory and checks all indices. */
#ifndef QL_ARTICLE_H
#define QL_ARTICLE_H
#include <stdint.h>

/* random.c */

struct random_t {
    uint32_t w[4]; /* xorshift128, newest word first; never all zero */
};

uint32_t random_draw(struct random_t *random);
uint32_t random_int(struct random_t *random, uint32_t lo, uint32_t hi);
float random_float(struct random_t *random, float lo, float hi);

/* q_table.c */

struct q_table_t {
    float gamma;
    uint32_t num_states;
    uint32_t num_actions;
    float **qtable; /* qtable[s][a]; the rows lie in one block, which NumPy views */
    struct random_t random;
};

void q_table_attach(struct q_table_t *Q, float **rows, float *block);
void q_table_move_toward(struct q_table_t *Q, uint32_t s, uint32_t a, float alpha, float target);
void q_table_update(struct q_table_t *Q, uint32_t s, uint32_t a, uint32_t sp, float alpha,
                    float reward);
uint32_t q_table_get_action(struct q_table_t *Q, uint32_t s, float exploration);

/* game.c */

struct point_t {
    uint32_t x, y; /* y = 0 is the top row */
};

struct game_t {
    struct point_t targetPosition;
    const uint8_t *isEndS; /* by state; at least one state is no exit */
    const float *reward;   /* by state, paid on entering it */
    uint32_t width, height;
    uint32_t maxMoves; /* a game that lasts this long is lost */
    uint64_t moves;    /* over all games */
};

uint32_t get_state(const struct game_t *game);
void update_target_position(struct game_t *game, uint32_t action);
uint64_t game_reset(struct game_t *game, struct random_t *random);
int play_game(struct q_table_t *Q, struct game_t *game, float exploration);
uint64_t play_games(struct q_table_t *Q, struct game_t *game, float exploration, uint64_t *games);

#endif
