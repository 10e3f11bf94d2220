/* A round of one queue: threads send and receive in every way, and any may close it. */

#include <pthread.h>

#include "check.h"
#include "rounds.h"

/* What the threads of a round share. Sender number n has the n-th `share` of the records. */
typedef struct shared_t {
    weir_queue_t *queue;
    record_t *records;
    size_t share;
    atomic_size_t receivers_left;
} shared_t;

/* A sender or a receiver. Only a sender has a part. */
typedef struct party_t {
    pthread_t thread;
    dice_t dice;
    shared_t *shared;
    run_t part;
} party_t;

static void drop_item(void *record, int reason, void *context) {
    (void)context;
    end_record(record, fate_for(reason));
}

static weir_queue_t *new_queue(dice_t *dice) {
    static const int policies[] = {WEIR_BLOCK, WEIR_BLOCK, WEIR_DROP_NEWEST, WEIR_DROP_OLDEST,
                                   WEIR_FAIL};
    weir_queue_options_t options = {.size = sizeof options, .on_drop = drop_item};
    size_t capacity = one_in(dice, 2) ? 0 : WEIR_UNBOUNDED;
    if (!one_in(dice, 3)) {
        capacity = any_size(dice, 200);
        options.overflow = policies[below(dice, sizeof policies / sizeof *policies)];
        if (one_in(dice, 8)) options.target_wait_ns = moment(dice);
        if (options.target_wait_ns && one_in(dice, 2)) options.initial_limit = any_size(dice, 200);
    }
    if (capacity > 0 && one_in(dice, 8)) options.max_wait_ns = moment(dice);
    weir_queue_t *queue;
    OK(weir_queue_new(capacity, &options, &queue));
    return queue;
}

/* Sends or receives `*item` through a select, beside a case that is disabled. */
static int select_one(weir_queue_t *queue, int op, void **item, int64_t timeout) {
    weir_case_t cases[] = {{.op = WEIR_RECV}, {.queue = queue, .op = op, .item = *item}};
    size_t chosen;
    int result = weir_select(cases, 2, timeout, &chosen);
    if (result != 0) return result;
    CHECK_EQ(chosen, 1);
    *item = cases[1].item;
    return cases[1].result;
}

static void send_somehow(dice_t *dice, weir_queue_t *queue, run_t run) {
    void *items[MOST_AT_ONCE];
    size_t way = below(dice, 3);
    int64_t timeout = any_timeout(dice);
    open_batch(run, items);
    if (way == 0) {
        size_t sent;
        int result = weir_queue_send_batch(queue, items, run.count, timeout, &sent);
        note_batch_result(run, result, sent);
        return;
    }
    for (size_t i = 0; i < run.count; i++) {
        note_result(&run.records[i], way == 1 ? weir_queue_send(queue, items[i], timeout)
                                              : select_one(queue, WEIR_SEND, &items[i], timeout));
    }
}

static void *send_part(void *arg) {
    party_t *self = arg;
    while (self->part.count > 0) {
        send_somehow(&self->dice, self->shared->queue,
                     take(&self->part, any_size(&self->dice, MOST_AT_ONCE)));
        if (one_in(&self->dice, 400)) OK(weir_queue_close(self->shared->queue));
    }
    return NULL;
}

/* Stores up to MOST_AT_ONCE items and their number, and returns the call's result. */
static int receive_somehow(dice_t *dice, weir_queue_t *queue, void **items, size_t *received) {
    size_t way = below(dice, 3);
    int64_t timeout = any_timeout(dice);
    if (way == 0)
        return weir_queue_recv_batch(queue, items, any_size(dice, MOST_AT_ONCE), timeout, received);
    int result = way == 1 ? weir_queue_recv(queue, items, timeout)
                          : select_one(queue, WEIR_RECV, items, timeout);
    *received = result == 0;
    return result;
}

/* Receives until the queue is closed and empty, or now and then leaves sooner. */
static void *receive(void *arg) {
    party_t *self = arg;
    shared_t *shared = self->shared;
    /* For each sender, the position below which no more of its items may come. */
    size_t passed[MOST_THREADS] = {0};
    void *items[MOST_AT_ONCE] = {0};
    for (int result = 0; result != EPIPE && !one_in(&self->dice, 2000);) {
        size_t received;
        result = receive_somehow(&self->dice, shared->queue, items, &received);
        CHECK(result == 0 || result == EAGAIN || result == ETIMEDOUT || result == EPIPE);
        CHECK_EQ(received > 0, result == 0);
        for (size_t i = 0; i < received; i++) {
            size_t position = (size_t)((record_t *)items[i] - shared->records);
            CHECK(position >= passed[position / shared->share]);
            passed[position / shared->share] = position + 1;
            end_record(items[i], RAN);
        }
    }
    /* With no receiver left, a blocked sender would wait for ever. */
    if (--shared->receivers_left == 0) OK(weir_queue_close(shared->queue));
    return NULL;
}

void queue_round(dice_t *dice, run_t all) {
    size_t senders = up_to(dice, MOST_THREADS), receivers = up_to(dice, MOST_THREADS);
    shared_t shared = {new_queue(dice), all.records, all.count / senders + 1, receivers};
    party_t parties[2 * MOST_THREADS];
    run_t rest = all;
    for (size_t i = 0; i < senders + receivers; i++) {
        parties[i] = (party_t){
            .dice = fork_dice(dice), .shared = &shared, .part = take(&rest, shared.share)};
        OK(pthread_create(&parties[i].thread, NULL, i < senders ? send_part : receive,
                          &parties[i]));
    }
    for (size_t i = 0; i < senders + receivers; i++) {
        if (i == senders) OK(weir_queue_close(shared.queue));
        OK(pthread_join(parties[i].thread, NULL));
    }

    weir_queue_stats_t stats = {.size = sizeof stats};
    OK(weir_queue_stats(shared.queue, &stats));
    /* This drops what is still queued. */
    weir_queue_free(shared.queue);
    totals_t totals = audit(all);
    CHECK_EQ(stats.accepted, totals.of[RAN] + dropped(&totals));
    CHECK_EQ(stats.delivered, totals.of[RAN]);
    CHECK_EQ(stats.dropped_overflow, totals.of[OVERFLOWED]);
    CHECK_EQ(stats.dropped + stats.queued, dropped(&totals));
}
