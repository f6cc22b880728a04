/* The board game, and the loop that learns it. */
#include "article.h"

enum { LEFT, UP, RIGHT, DOWN };

static const float ALPHA = 0.01f;

uint32_t get_state(const struct game_t *game)
{
    return game->targetPosition.x + game->width * game->targetPosition.y;
}

/* A move off the board stays in place. */
void update_target_position(struct game_t *game, uint32_t action)
{
    struct point_t *p = &game->targetPosition;
    if (action == LEFT && p->x > 0)
        p->x--;
    else if (action == UP && p->y > 0)
        p->y--;
    else if (action == RIGHT && p->x + 1 < game->width)
        p->x++;
    else if (action == DOWN && p->y + 1 < game->height)
        p->y++;
}

/* Starts on a random cell that is no exit. Returns how many draws that took. */
uint64_t game_reset(struct game_t *game, struct random_t *random)
{
    uint64_t draws = 0;
    uint32_t s;
    do {
        s = random_int(random, 0, game->width * game->height - 1);
        draws++;
    } while (game->isEndS[s]);

    game->targetPosition = (struct point_t){s % game->width, s / game->width};
    return draws;
}

/* Plays and learns until an exit. Returns 1 if that exit pays, else 0. */
int play_game(struct q_table_t *Q, struct game_t *game, float exploration)
{
    uint32_t s = get_state(game);

    for (uint32_t move = 0; !game->isEndS[s]; move++) {
        if (move == game->maxMoves)
            return 0;

        uint32_t a = q_table_get_action(Q, s, exploration);
        update_target_position(game, a);
        uint32_t sp = get_state(game);
        q_table_update(Q, s, a, sp, ALPHA, game->reward[sp]);

        s = sp;
        game->moves++;
    }
    return game->reward[s] > 0;
}

/* Resets and plays, counting *games down, and returns the wins. Leaves early after about a
 * million moves and draws, so that the caller can answer Ctrl-C. */
uint64_t play_games(struct q_table_t *Q, struct game_t *game, float exploration, uint64_t *games)
{
    uint64_t wins = 0, draws = 0, before = game->moves;

    for (; *games > 0 && game->moves - before + draws < 1000000; --*games) {
        draws += game_reset(game, &Q->random);
        wins += (uint64_t)play_game(Q, game, exploration);
    }
    return wins;
}
