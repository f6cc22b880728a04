/* The Q table: how it learns and how it acts. */
#include "article.h"

/* Points qtable[s] at row s of a block of num_states x num_actions values. */
void q_table_attach(struct q_table_t *Q, float **rows, float *block)
{
    for (uint64_t s = 0; s < Q->num_states; s++)
        rows[s] = block + s * Q->num_actions;
    Q->qtable = rows;
}

/* Q(s,a) <- Q(s,a) + alpha * (target - Q(s,a)) */
void q_table_move_toward(struct q_table_t *Q, uint32_t s, uint32_t a, float alpha, float target)
{
    Q->qtable[s][a] += alpha * (target - Q->qtable[s][a]);
}

/* The target is reward + gamma * max Q(sp,.) */
void q_table_update(struct q_table_t *Q, uint32_t s, uint32_t a, uint32_t sp, float alpha,
                    float reward)
{
    /* The article's listing names this search's variable `a` too. Sharing it would leave
     * a == num_actions, and the update would write past the row. */
    float best = Q->qtable[sp][0];
    for (uint32_t ap = 1; ap < Q->num_actions; ap++)
        if (Q->qtable[sp][ap] > best)
            best = Q->qtable[sp][ap];

    q_table_move_toward(Q, s, a, alpha, reward + Q->gamma * best);
}

/* A random action with probability `exploration`, else a best one. Always two draws. */
uint32_t q_table_get_action(struct q_table_t *Q, uint32_t s, float exploration)
{
    uint32_t action = random_int(&Q->random, 0, Q->num_actions - 1);

    if (random_float(&Q->random, 0, 1) > exploration)
        for (uint32_t a = 0; a < Q->num_actions; a++)
            if (Q->qtable[s][a] > Q->qtable[s][action])
                action = a;

    return action;
}
