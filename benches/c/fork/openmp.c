/* OpenMP with its default settings: tasks for the recursions, and a static schedule for the loop. */
#include "recursions.h"

#include <omp.h>

static size_t team_size;

void fork_start(int threads, int64_t spin_ns)
{
    (void)spin_ns;
    team_size = (size_t)threads;
    omp_set_num_threads(threads);
}

void fork_stop(void)
{
    peer_require(omp_pause_resource_all(omp_pause_soft) == 0, "omp_pause_resource_all");
}

static void enter(peer_task_fn root, void *arg)
{
#pragma omp parallel
#pragma omp single
    root(arg);
}

/* The caller runs one half itself, which saves making a second task. */
static inline void join(peer_task_fn a, void *a_arg, peer_task_fn b, void *b_arg)
{
#pragma omp task
    b(b_arg);
    a(a_arg);
#pragma omp taskwait
}

/* One range for each thread, as a static schedule over the indices themselves would give. */
void fork_loop(size_t indices, fork_range_fn body, void *context)
{
    size_t parts = team_size;
#pragma omp parallel for schedule(static) firstprivate(indices, parts, body, context)
    for (size_t part = 0; part < parts; part++)
        body(indices * part / parts, indices * (part + 1) / parts, context);
}
