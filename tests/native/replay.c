/* Runs the library's C without Python, so that it can be built for another processor.
 *
 * Standard input holds blocks of memory, each as (address, size, bytes). The first two are
 * structs whose pointers lead into the blocks. They are worked on as the arguments say, and
 * the blocks after those two are written to standard output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "article.h"
#include "drivers/cpu.h"

static struct {
    uint64_t address, size;
    void *bytes;
} blocks[128];
static int count;

static void relocate(uint64_t *words, uint64_t size)
{
    for (uint64_t *word = words; word < words + size / 8; word++)
        for (int k = 0; k < count; k++)
            if (*word == blocks[k].address)
                *word = (uint64_t)blocks[k].bytes;
}

/* Blocks: table, game, values, each generation's exploration, and the board's arrays. */
static void play_article(void)
{
    float *rows[35], *exploration = blocks[3].bytes;
    q_table_attach(blocks[0].bytes, rows, blocks[2].bytes);
    for (uint64_t t = 0, games; t < blocks[3].size / sizeof(float); t++)
        for (games = 1000; games > 0;)
            play_games(blocks[0].bytes, blocks[1].bytes, exploration[t], &games);
}

/* Blocks: the jobs, each one's settings, the seed's keys, the runs' numbers, and the arrays. */
static int train(enum ql_backend backend, const char *built_in)
{
    struct ql_job *job = blocks[0].bytes;
    uint32_t players = job->environment.players, numbers[64];
    uint64_t runs = blocks[players + 2].size / sizeof(uint64_t);
    if (!ql_backend_usable(backend))
        return 2;
    for (uint32_t k = 2; k <= players; k++)
        relocate(blocks[k].bytes, blocks[k].size);
    job->environment.code = ql_built_in(built_in);
    ql_seed(job, blocks[players + 1].bytes, blocks[players + 2].bytes, runs);

    for (uint32_t i = 0; i < runs; i++)
        numbers[i] = i;
    uint64_t stop = job->recorder.edges[job->recorder.bins];
    struct ql_queue queue = {numbers, 0, runs, stop, .step_cost = 1, .claim = 32};
    return ql_train(job, backend, &queue, 1e9) || ql_requeue(job, &queue) || queue.first < runs;
}

int main(int argc, char **argv)
{
    for (; fread(&blocks[count], 8, 2, stdin) == 2; count++) {
        blocks[count].bytes = calloc(blocks[count].size + QL_PADDING * sizeof(float), 1);
        if (fread(blocks[count].bytes, blocks[count].size, 1, stdin) != 1)
            return 1;
    }
    for (int k = 0; k < 2; k++)
        relocate(blocks[k].bytes, blocks[k].size);

    int status = 0;
    if (argc < 2)
        play_article();
    else
        status = train(strcmp(argv[1], "neon") == 0 ? QL_NEON : QL_SCALAR, argv[2]);
    for (int k = 2; k < count; k++)
        fwrite(blocks[k].bytes, blocks[k].size, 1, stdout);
    return status;
}
