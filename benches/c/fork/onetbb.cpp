// oneTBB: a `task_group` for each join, in an arena that keeps one slot for the caller.
#include "recursions.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <optional>

static std::optional<tbb::global_control> limit;
static std::optional<tbb::task_arena> arena;

void fork_start(int threads, int64_t)
{
    // The limit would otherwise be the number of CPUs.
    limit.emplace(tbb::global_control::max_allowed_parallelism, static_cast<size_t>(threads));
    arena.emplace(threads);
    arena->initialize();
}

// Workers that have no arena go to sleep.
void fork_stop(void)
{
    arena.reset();
    limit.reset();
}

static void enter(peer_task_fn root, void *arg)
{
    arena->execute([=] { root(arg); });
}

static inline void join(peer_task_fn a, void *a_arg, peer_task_fn b, void *b_arg)
{
    tbb::task_group group;
    group.run([=] { b(b_arg); });
    group.run_and_wait([=] { a(a_arg); });
}
