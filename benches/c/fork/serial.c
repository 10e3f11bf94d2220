/* The recursions with plain calls in place of forks. */
#include "recursions.h"

void fork_start(int threads, int64_t spin_ns)
{
    (void)threads;
    (void)spin_ns;
}

void fork_stop(void) {}

static void enter(peer_task_fn root, void *arg)
{
    root(arg);
}

static inline void join(peer_task_fn a, void *a_arg, peer_task_fn b, void *b_arg)
{
    a(a_arg);
    b(b_arg);
}
