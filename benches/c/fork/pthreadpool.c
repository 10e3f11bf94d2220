/* pthreadpool, which has loops only. No flags are given, so its workers spin between loops. */
#include "peer.h"

#include <pthreadpool.h>

static pthreadpool_t pool;
static size_t team_size;

/* Written only when it changes, so that the workers keep it in their caches. */
static fork_range_fn loop_body;

void fork_start(int threads, int64_t spin_ns)
{
    (void)spin_ns;
    team_size = (size_t)threads;
    pool = pthreadpool_create(team_size);
    peer_require(pool != NULL, "pthreadpool_create");
}

void fork_stop(void)
{
    pthreadpool_destroy(pool);
}

static void run_tile(void *context, size_t begin, size_t count)
{
    loop_body(begin, begin + count, context);
}

/* One tile for each thread, which costs least when the work is even. */
void fork_loop(size_t indices, fork_range_fn body, void *context)
{
    if (loop_body != body)
        loop_body = body;
    size_t tile = (indices + team_size - 1) / team_size;
    pthreadpool_parallelize_1d_tile_1d(pool, run_tile, context, indices, tile, 0);
}
