/* A round of one pool: threads submit in every way while another resizes, pauses and ends it. */

#include <pthread.h>
#include <stdlib.h>

#include "check.h"
#include "submits.h"

typedef struct submitter_t {
    pthread_t thread;
    dice_t dice;
    run_t part;
    bool only_items;
} submitter_t;

static atomic_size_t submitters_left;

static void start_pool(dice_t *dice) {
    static const int policies[] = {WEIR_BLOCK,       WEIR_BLOCK, WEIR_DROP_NEWEST,
                                   WEIR_DROP_OLDEST, WEIR_FAIL,  WEIR_CALLER_RUNS};
    pool_options_t options = {
        .size = sizeof options, .on_drop = drop_task, .capacity = WEIR_UNBOUNDED};
    if (one_in(dice, 4)) {
        options.min_workers = (int)below(dice, 2);
        options.max_workers = (int)up_to(dice, 4);
        options.idle_timeout_ns = moment(dice);
    } else {
        options.workers = (int)any_size(dice, 8);
    }
    if (!one_in(dice, 5)) {
        options.capacity = any_size(dice, 200);
        options.overflow = policies[below(dice, sizeof policies / sizeof *policies)];
        if (one_in(dice, 8)) options.target_wait_ns = moment(dice);
        if (options.target_wait_ns && one_in(dice, 2)) options.initial_limit = any_size(dice, 200);
        options.priorities = one_in(dice, 4);
    }
    options.fair = !options.priorities && one_in(dice, 2);
    if (options.fair) options.key_limit = (int)below(dice, 3);
    if (one_in(dice, 8)) options.max_wait_ns = moment(dice);
    if (one_in(dice, 8)) options.spin_ns = moment(dice);
    /* On the heap, so that a sanitizer would see any use after the shutdown. */
    CHECK((the_pool = malloc(sizeof *the_pool)) != NULL);
    the_options = options;
    OK(pool_init_with(the_pool, &options));
}

static int shut_down_somehow(dice_t *dice) {
    switch (below(dice, 3)) {
    case 0: return pool_shutdown(the_pool);
    case 1: return pool_shutdown_timeout(the_pool, any_timeout(dice));
    default: return pool_shutdown_now(the_pool, any_timeout(dice));
    }
}

/* Any call may run out of time, or find that another thread has shut the pool down. */
static void check_control(int result) {
    CHECK(result == 0 || result == EAGAIN || result == ETIMEDOUT || result == EPIPE);
}

static void *submit_part(void *arg) {
    submitter_t *self = arg;
    while (self->part.count > 0) {
        submit_somehow(&self->dice, take(&self->part, any_size(&self->dice, MOST_AT_ONCE)),
                       self->only_items);
        /* Now and then a shutdown races with the other submitters, and with the main thread's
         * calls. */
        if (one_in(&self->dice, 400)) check_control(shut_down_somehow(&self->dice));
    }
    submitters_left--;
    return NULL;
}

static pool_stats_t read_stats(void) {
    pool_stats_t stats = {.size = sizeof stats};
    OK(pool_stats(the_pool, &stats));
    /* A count that had underflowed would be huge. */
    CHECK(stats.completed <= stats.accepted && stats.dropped <= stats.accepted);
    CHECK(stats.queued <= stats.accepted && stats.running <= stats.accepted);
    return stats;
}

static void meddle_with_a_key(dice_t *dice) {
    uint64_t key = below(dice, COMMON_KEYS);
    const char name[] = {(char)('a' + key), '\0'};
    pool_stats_t stats = {.size = sizeof stats};
    pool_key_load_t top[COMMON_KEYS];
    size_t count;
    check_control(pool_set_key_weight(the_pool, key, (int)up_to(dice, 3)));
    check_control(pool_set_key_name(the_pool, key, name));
    check_control(pool_key_stats(the_pool, key, &stats));
    CHECK(stats.completed <= stats.accepted && stats.dropped <= stats.accepted);
    if (one_in(dice, 2)) check_control(pool_set_key_name(the_pool, key, NULL));
    check_control(pool_top_keys(the_pool, top, COMMON_KEYS, &count));
    for (size_t i = 0; i < count; i++) {
        if (the_options.key_limit > 0 && top[i].key != 0)
            CHECK(top[i].running <= (uint64_t)the_options.key_limit);
    }
}

static void meddle(dice_t *dice) {
    sleep_a_moment(dice);
    size_t choice = below(dice, 100);
    if (choice < 1) {
        check_control(shut_down_somehow(dice));
    } else if (choice < 8) {
        check_control(pool_resize(the_pool, (int)up_to(dice, 6)));
    } else if (choice < 18) {
        check_control(pool_pause(the_pool));
        sleep_a_moment(dice);
        check_control(pool_resume(the_pool));
    } else if (choice < 35) {
        check_control(pool_wait(the_pool, any_timeout(dice)));
    } else if (choice < 60 && the_options.fair) {
        meddle_with_a_key(dice);
    }
    read_stats();
}

void pool_round(dice_t *dice, run_t all) {
    start_pool(dice);
    /* A parallel for queues jobs that are not items, so the counts no longer match. */
    bool only_items = one_in(dice, 2);
    submitter_t submitters[MOST_THREADS];
    size_t count = up_to(dice, MOST_THREADS);
    run_t rest = all;
    submitters_left = count;
    ran_in_forks = 0;
    for (submitter_t *each = submitters; each < submitters + count; each++) {
        *each = (submitter_t){.dice = fork_dice(dice), .only_items = only_items};
        each->part = take(&rest, all.count / count + 1);
        OK(pthread_create(&each->thread, NULL, submit_part, each));
    }
    while (submitters_left > 0) meddle(dice);
    for (size_t i = 0; i < count; i++) OK(pthread_join(submitters[i].thread, NULL));
    for (int result; (result = shut_down_somehow(dice)) != 0;)
        CHECK(result == EAGAIN || result == ETIMEDOUT);

    totals_t totals = audit(all);
    pool_stats_t stats = read_stats();
    CHECK_EQ(releases_owed, 0);
    CHECK_EQ(stats.queued + stats.running + stats.workers, 0);
    CHECK_EQ(stats.accepted, stats.completed + stats.dropped);
    if (only_items) {
        CHECK_EQ(stats.completed + ran_in_forks, totals.of[RAN]);
        CHECK_EQ(stats.dropped, dropped(&totals));
    }
    free(the_pool);
}
