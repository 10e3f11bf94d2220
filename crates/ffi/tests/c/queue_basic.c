/* Sending, receiving, batches, closing and freeing, over every flavour of queue. */

#include "fixtures.h"

static size_t capacity; /* of the flavour under test */

static void *send_three_and_close(void *queue) {
    for (int i = 0; i < 3; i++) OK(weir_queue_send(queue, ITEM(i), WEIR_FOREVER));
    OK(weir_queue_close(queue));
    weir_queue_free(queue);
    return NULL;
}

static void items_arrive_in_order_and_then_the_close(void) {
    weir_queue_t *queue = new_queue(capacity, NULL);
    void *untouched = ITEM(77);
    CHECK_EQ(weir_queue_recv(queue, &untouched, 0), EAGAIN);
    CHECK_EQ(weir_queue_recv(queue, &untouched, -1), EAGAIN);
    CHECK_EQ(weir_queue_recv(queue, &untouched, BRIEFLY), ETIMEDOUT);
    pthread_t sender = start_thread(send_three_and_close, weir_queue_retain(queue));
    for (int i = 0; i < 3; i++) CHECK_EQ(take(queue), i); /* NULL is an item */
    CHECK_EQ(weir_queue_recv(queue, &untouched, WEIR_FOREVER), EPIPE);
    CHECK_EQ(weir_queue_recv(queue, &untouched, AGES), EPIPE);
    CHECK_EQ(weir_queue_recv(queue, &untouched, 0), EPIPE);
    CHECK_EQ(NUMBER(untouched), 77);
    CHECK_EQ(weir_queue_send(queue, NULL, WEIR_FOREVER), EPIPE);
    OK(weir_queue_close(queue));
    join_thread(sender);
    weir_queue_stats_t stats = queue_stats(queue);
    CHECK_EQ(stats.accepted, 3);
    CHECK_EQ(stats.delivered, 3);
    CHECK_EQ(stats.rejected, 1);
    CHECK_EQ(stats.dropped + stats.queued, 0);
    weir_queue_free(queue);
}

enum { EACH = 1000 };

/* Timeouts of a few microseconds, so that many run out just as the other side arrives. */
static void *send_impatiently(void *queue) {
    for (long i = 1; i <= EACH; i++)
        for (int result; (result = weir_queue_send(queue, ITEM(i), 1 + i * 20)) != 0;)
            CHECK_EQ(result, ETIMEDOUT);
    return NULL;
}

static void *sum_impatiently(void *queue) {
    long sum = 0;
    for (long i = 0;; i++) {
        void *item = NULL;
        int result = weir_queue_recv(queue, &item, 1 + i % 50 * WEIR_MICROSECOND);
        if (result == EPIPE) return ITEM(sum);
        CHECK(result == 0 ? item != NULL : result == ETIMEDOUT && item == NULL);
        sum += NUMBER(item);
    }
}

static void a_timed_call_moves_its_item_or_times_out(void) {
    weir_queue_t *queue = new_queue(capacity, NULL);
    pthread_t senders[2], receivers[2];
    for (int i = 0; i < 2; i++) {
        senders[i] = start_thread(send_impatiently, queue);
        receivers[i] = start_thread(sum_impatiently, queue);
    }
    for (int i = 0; i < 2; i++) join_thread(senders[i]);
    OK(weir_queue_close(queue));
    CHECK_EQ(join_thread(receivers[0]) + join_thread(receivers[1]), EACH * (EACH + 1));
    CHECK_EQ(queue_stats(queue).delivered, 2 * EACH);
    weir_queue_free(queue);
}

static void *send_one_large_batch(void *queue) {
    void *items[EACH];
    size_t sent;
    for (int i = 0; i < EACH; i++) items[i] = ITEM(i);
    OK(weir_queue_send_batch(queue, items, EACH, WEIR_FOREVER, &sent));
    CHECK_EQ(sent, EACH);
    OK(weir_queue_close(queue));
    return NULL;
}

static void batches_keep_the_order(void) {
    weir_queue_t *queue = new_queue(capacity, NULL);
    pthread_t sender = start_thread(send_one_large_batch, queue);
    void *items[7];
    size_t received;
    int next = 0, result;
    while ((result = weir_queue_recv_batch(queue, items, 7, WEIR_FOREVER, &received)) == 0) {
        CHECK(received >= 1 && received <= 7);
        for (size_t i = 0; i < received; i++) CHECK_EQ(NUMBER(items[i]), next++);
    }
    CHECK_EQ(result, EPIPE);
    CHECK_EQ(received, 0);
    CHECK_EQ(next, EACH);
    join_thread(sender);
    weir_queue_free(queue);
}

static void *send_one(void *queue) { return ITEM(weir_queue_send(queue, ITEM(9), WEIR_FOREVER)); }

static void capacity_is_exact_and_a_close_refuses_the_blocked(void) {
    weir_queue_t *queue = new_queue(capacity, NULL);
    for (size_t i = 0; i < capacity; i++) OK(weir_queue_send(queue, ITEM(i), 0));
    CHECK_EQ(weir_queue_send(queue, ITEM(9), 0), EAGAIN);
    int timeouts = 0;
    do { /* a call that is preempted past its deadline never blocks */
        CHECK(timeouts++ < 100);
        CHECK_EQ(weir_queue_send(queue, ITEM(9), BRIEFLY), ETIMEDOUT);
    } while (queue_stats(queue).blocked_ns == 0);
    CHECK_EQ(queue_stats(queue).queued, capacity);
    pthread_t sender = start_thread(send_one, queue);
    let_pass(BRIEFLY);
    OK(weir_queue_close(queue));
    CHECK_EQ(join_thread(sender), EPIPE);
    for (size_t i = 0; i < capacity; i++) CHECK_EQ(take(queue), i);
    CHECK_EQ(try_take(queue, 0), EPIPE); /* no refused item was left inside */
    weir_queue_free(queue);
}

static void a_batch_reports_its_prefix(void) {
    void *items[] = {ITEM(1), ITEM(2), ITEM(3), ITEM(4), ITEM(5)};
    weir_queue_t *queue = new_queue(3, NULL);
    size_t moved = 99;
    CHECK_EQ(weir_queue_recv_batch(queue, items, 5, 0, &moved), EAGAIN);
    CHECK_EQ(weir_queue_recv_batch(queue, items, 5, BRIEFLY, &moved), ETIMEDOUT);
    CHECK_EQ(moved, 0);
    OK(weir_queue_send_batch(queue, NULL, 0, 0, NULL));
    CHECK_EQ(weir_queue_send_batch(queue, items, 5, 0, &moved), EAGAIN);
    CHECK_EQ(moved, 3);
    CHECK_EQ(take(queue), 1);
    CHECK_EQ(weir_queue_send_batch(queue, items + 3, 2, BRIEFLY, &moved), ETIMEDOUT);
    CHECK_EQ(moved, 1);
    OK(weir_queue_recv_batch(queue, items, 5, 0, &moved));
    CHECK_EQ(moved, 3);
    CHECK(items[0] == ITEM(2) && items[1] == ITEM(3) && items[2] == ITEM(4));
    weir_queue_free(queue);
}

static void close_reply_queue(void *reply, int reason, void *unused) {
    (void)unused;
    CHECK_EQ(reason, WEIR_CANCELLED);
    OK(weir_queue_close(reply));
}

static void the_last_free_cancels_what_is_queued(void) {
    weir_queue_options_t options = {.size = sizeof options, .on_drop = close_reply_queue};
    weir_queue_t *requests = new_queue(WEIR_UNBOUNDED, &options), *reply = new_queue(1, NULL);
    OK(weir_queue_send(requests, reply, 0));
    CHECK(weir_queue_retain(requests) == requests);
    weir_queue_free(requests);
    CHECK_EQ(try_take(reply, 0), EAGAIN);
    weir_queue_free(requests);
    CHECK_EQ(try_take(reply, 0), EPIPE);
    weir_queue_free(reply);
}

static void *free_queue(void *queue) {
    weir_queue_free(queue);
    return NULL;
}

static void two_frees_at_once_drop_each_item_once(void) {
    log_t dropped = LOG_INIT;
    weir_queue_options_t options = {.size = sizeof options, .on_drop = log_drop,
                                    .context = &dropped};
    for (int round = 0; round < 100; round++) {
        weir_queue_t *queue = new_queue(4, &options);
        for (int i = 1; i <= 3; i++) OK(weir_queue_send(queue, ITEM(i), 0));
        pthread_t other = start_thread(free_queue, weir_queue_retain(queue));
        weir_queue_free(queue);
        join_thread(other);
        LOGGED(dropped, "1c 2c 3c");
    }
}

int main(void) {
    const size_t flavours[] = {0, 1, 100, WEIR_UNBOUNDED};
    for (int i = 0; i < 4; i++) {
        capacity = flavours[i];
        RUN(items_arrive_in_order_and_then_the_close);
        RUN(a_timed_call_moves_its_item_or_times_out);
        RUN(batches_keep_the_order);
        if (capacity != WEIR_UNBOUNDED) RUN(capacity_is_exact_and_a_close_refuses_the_blocked);
    }
    RUN(a_batch_reports_its_prefix);
    RUN(the_last_free_cancels_what_is_queued);
    RUN(two_frees_at_once_drop_each_item_once);
    return 0;
}
