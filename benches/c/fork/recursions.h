/* The recursions, written once for every contender in C or C++, which defines `enter` and `join`.
   benches/harness/src/workload/fork/perform.rs has the same in Rust. */
#ifndef FORK_RECURSIONS_H
#define FORK_RECURSIONS_H

#include "peer.h"

#include <time.h>

/* Calls `root` in a place where it may fork. */
static void enter(peer_task_fn root, void *arg);
/* Calls both functions, perhaps at the same time, and returns when both have ended. */
static inline void join(peer_task_fn a, void *a_arg, peer_task_fn b, void *b_arg);

typedef struct {
    uint32_t n;
    uint64_t result;
} fib_call;

static void fib(void *arg)
{
    fib_call *call = (fib_call *)arg;
    if (call->n < 2) {
        call->result = call->n;
        return;
    }
    fib_call a = {call->n - 1, 0}, b = {call->n - 2, 0};
    join(fib, &a, fib, &b);
    call->result = a.result + b.result;
}

uint64_t fork_fib(uint32_t n)
{
    fib_call call = {n, 0};
    enter(fib, &call);
    return call.result;
}

typedef struct {
    const node *root;
    uint64_t result;
} sum_call;

static void sum(void *arg)
{
    sum_call *call = (sum_call *)arg;
    if (!call->root)
        return;
    sum_call left = {call->root->left, 0}, right = {call->root->right, 0};
    join(sum, &left, sum, &right);
    call->result = call->root->value + left.result + right.result;
}

uint64_t fork_sum(const node *root)
{
    sum_call call = {root, 0};
    enter(sum, &call);
    return call.result;
}

typedef struct {
    uint32_t *numbers;
    size_t count;
    const sort_steps *steps;
} sort_call;

static void quicksort(void *arg)
{
    const sort_call *call = (const sort_call *)arg;
    if (call->count <= call->steps->cut_off) {
        call->steps->finish(call->numbers, call->count);
        return;
    }
    size_t pivot = call->steps->partition(call->numbers, call->count);
    sort_call low = {call->numbers, pivot, call->steps};
    sort_call high = {call->numbers + pivot + 1, call->count - pivot - 1, call->steps};
    join(quicksort, &low, quicksort, &high);
}

void fork_sort(uint32_t *numbers, size_t count, const sort_steps *steps)
{
    sort_call call = {numbers, count, steps};
    enter(quicksort, &call);
}

typedef struct {
    struct timespec time;
    uint64_t naps;
} nap_call;

static void nap(void *arg)
{
    nap_call *call = (nap_call *)arg;
    peer_require(nanosleep(&call->time, NULL) == 0, "nanosleep");
    call->naps++;
}

static void two_naps(void *arg)
{
    nap_call *calls = (nap_call *)arg;
    join(nap, &calls[0], nap, &calls[1]);
}

uint64_t fork_sleep(int64_t ns)
{
    nap_call call = {{ns / 1000000000, ns % 1000000000}, 0};
    nap_call calls[] = {call, call};
    enter(two_naps, calls);
    return calls[0].naps + calls[1].naps;
}

#endif
