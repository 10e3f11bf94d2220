/* The calls through which the benchmarks drive forks written in C or C++. Each contender is a
   shared library with one pool, and defines the recursions, the loop or both. */
#ifndef FORK_PEER_H
#define FORK_PEER_H

#include "../peer.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only Weir takes a time to spin for. Its `threads` are the pool's workers; a peer's count the caller. */
void fork_start(int threads, int64_t spin_ns);
/* Leaves no thread spinning, since the machine's state is probed next. */
void fork_stop(void);

typedef struct node {
    uint64_t value;
    const struct node *left, *right;
} node;

typedef struct sort_steps {
    size_t cut_off;
    /* Returns the index of the pivot. */
    size_t (*partition)(uint32_t *numbers, size_t count);
    /* Sorts at most `cut_off` numbers. */
    void (*finish)(uint32_t *numbers, size_t count);
} sort_steps;

/* recursions.h defines these four. */
uint64_t fork_fib(uint32_t n);
uint64_t fork_sum(const node *root);
void fork_sort(uint32_t *numbers, size_t count, const sort_steps *steps);
/* Joins two halves that each sleep, and returns how many of them ran. */
uint64_t fork_sleep(int64_t ns);

typedef void (*fork_range_fn)(size_t begin, size_t end, void *context);

/* Calls `body` with ranges that together hold each index below `indices` once. */
void fork_loop(size_t indices, fork_range_fn body, void *context);

#ifdef __cplusplus
}
#endif
#endif
