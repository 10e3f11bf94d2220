/* Weir's forks, as a C program calls them. This is not linked with libweir.so, so that it can be
   built without it; the benchmarks load that library first. */
#include "recursions.h"

#include <weir.h>

static pool_t pool;

void fork_start(int threads, int64_t spin_ns)
{
    pool_options_t options = {.size = sizeof options, .workers = threads, .spin_ns = spin_ns};
    peer_require(pool_init_with(&pool, &options) == 0, "pool_init_with");
}

void fork_stop(void)
{
    peer_require(pool_shutdown(&pool) == 0, "pool_shutdown");
}

static void enter(peer_task_fn root, void *arg)
{
    root(arg);
}

static inline void join(peer_task_fn a, void *a_arg, peer_task_fn b, void *b_arg)
{
    peer_require(pool_fork_join(&pool, a, a_arg, b, b_arg) == 0, "pool_fork_join");
}

void fork_loop(size_t indices, fork_range_fn body, void *context)
{
    peer_require(pool_fork_for(&pool, 0, indices, 0, body, context) == 0, "pool_fork_for");
}
