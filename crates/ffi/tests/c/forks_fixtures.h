/* Halves and chunks for the tests of forks. Include it instead of harness.h. */

#ifndef FORKS_FIXTURES_H
#define FORKS_FIXTURES_H

#include "pool_fixtures.h"

static inline void nothing(void *unused) { (void)unused; }

static inline void log_chunk(size_t begin, size_t end, void *unused) {
    (void)unused;
    log_run(ITEM(begin * 100 + end));
}

typedef struct steal_t {
    pool_task_fn a, b;
    void *arg;
    counter_t b_started;
} steal_t;

static inline void a_once_b_has_started(void *arg) {
    steal_t *steal = arg;
    counter_await(&steal->b_started, 1);
    steal->a(steal->arg);
}

static inline void announce_and_run_b(void *arg) {
    steal_t *steal = arg;
    count(&steal->b_started);
    steal->b(steal->arg);
}

/* Joins a(arg) and b(arg), and makes another thread run `b`. It hangs unless one is free to. */
static inline int join_with_steal(pool_t *pool, pool_task_fn a, pool_task_fn b, void *arg) {
    steal_t steal = {a, b, arg, COUNTER_INIT};
    return pool_fork_join(pool, a_once_b_has_started, &steal, announce_and_run_b, &steal);
}

/* A full binary tree of joins, whose levels use two pools by turns. */
typedef struct tree_t {
    pool_t *pool, *next_pool;
    int depth;
    long leaves;
} tree_t;

static inline void count_leaves(void *arg) {
    tree_t *tree = arg;
    if (tree->depth == 0) {
        tree->leaves++;
        return;
    }
    tree_t left = {tree->next_pool, tree->pool, tree->depth - 1, 0}, right = left;
    OK(pool_fork_join(tree->pool, count_leaves, &left, count_leaves, &right));
    tree->leaves += left.leaves + right.leaves;
}

static inline void check_tree_across(pool_t *pool, pool_t *next_pool) {
    tree_t tree = {pool, next_pool, 10, 0};
    count_leaves(&tree);
    CHECK_EQ(tree.leaves, 1024);
}

/* A task or a half: a recursion on `pool` reaches each leaf once. */
static inline void check_tree(void *pool) { check_tree_across(pool, pool); }

static inline void bump_cells(size_t begin, size_t end, void *cells) {
    while (begin < end) ((int *)cells)[begin++]++;
}

/* Likewise: a loop on `pool` reaches each index once. */
static inline void check_loop(void *pool) {
    int cells[1000] = {0};
    OK(pool_fork_for(pool, 0, 1000, 0, bump_cells, cells));
    for (int i = 0; i < 1000; i++) CHECK_EQ(cells[i], 1);
}

static inline void check_tree_and_loop(void *pool) {
    check_tree(pool);
    check_loop(pool);
}

#endif /* FORKS_FIXTURES_H */
