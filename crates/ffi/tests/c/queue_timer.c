/* Timers and tickers. A busy machine may make them late, so only earliness is checked. */

#include "fixtures.h"

static weir_queue_t *timer;

static void a_timer_fires_once_and_not_early(void) {
    for (int absolute = 0; absolute < 2; absolute++) {
        int64_t due = weir_now() + BRIEFLY;
        OK(absolute ? weir_timer_at(due, &timer) : weir_timer_after(BRIEFLY, &timer));
        CHECK_EQ(take(timer), 0);
        CHECK(weir_now() >= due);
        CHECK_EQ(try_take(timer, 2 * BRIEFLY), ETIMEDOUT);
        weir_queue_free(timer);
    }
}

static void extreme_times(void) {
    int (*const make[])(int64_t, weir_queue_t **) = {weir_timer_after, weir_timer_at};
    for (int i = 0; i < 2; i++) {
        OK(make[i](INT64_MIN, &timer));
        OK(try_take(timer, WEIR_FOREVER));
        weir_queue_free(timer);
        OK(make[i](WEIR_FOREVER, &timer));
        CHECK_EQ(try_take(timer, BRIEFLY), ETIMEDOUT);
        weir_queue_free(timer);
    }
}

static void no_stale_tick_follows_a_stop_or_a_reset(void) {
    OK(weir_timer_tick(WEIR_MILLISECOND, &timer));
    AWAIT(queue_stats(timer).queued == 1);
    OK(weir_timer_stop(timer));
    CHECK_EQ(try_take(timer, BRIEFLY), ETIMEDOUT);
    OK(weir_timer_reset(timer, WEIR_MILLISECOND));
    OK(try_take(timer, WEIR_FOREVER));
    AWAIT(queue_stats(timer).queued == 1);
    OK(weir_timer_reset(timer, AGES));
    CHECK_EQ(try_take(timer, BRIEFLY), ETIMEDOUT);
    OK(weir_queue_close(timer));
    CHECK_EQ(weir_timer_reset(timer, WEIR_MILLISECOND), EPIPE);
    weir_queue_free(timer);
}

static void a_slow_consumer_skips_ticks(void) {
    uint64_t skipped;
    int64_t start = weir_now();
    OK(weir_timer_tick(WEIR_MILLISECOND, &timer));
    let_pass(20 * WEIR_MILLISECOND);
    for (int i = 0; i < 3; i++) OK(try_take(timer, WEIR_FOREVER));
    OK(weir_timer_skipped(timer, &skipped));
    CHECK(skipped >= 17);
    CHECK((int64_t)skipped + 3 <= (weir_now() - start) / WEIR_MILLISECOND);
    weir_queue_free(timer);
}

static void a_timer_is_received_from_like_any_queue(void) {
    weir_queue_t *quiet = new_queue(0, NULL);
    void *ticks[] = {ITEM(1), ITEM(1)};
    size_t chosen, received;
    OK(weir_timer_tick(BRIEFLY, &timer));
    weir_case_t cases[] = {{.queue = quiet, .op = WEIR_RECV}, {.queue = timer, .op = WEIR_RECV}};
    OK(weir_select(cases, 2, WEIR_FOREVER, &chosen));
    CHECK(chosen == 1 && cases[1].result == 0);
    OK(weir_queue_recv_batch(timer, ticks, 2, WEIR_FOREVER, &received));
    CHECK(received >= 1 && ticks[0] == NULL);
    OK(weir_queue_close(timer));
    AWAIT(try_take(timer, WEIR_FOREVER) == EPIPE);
    weir_queue_free(timer);
    weir_queue_free(quiet);
}

#ifndef _WIN32
static void no_thread_outlives_the_timers(void) {
    int fd;
    OK(weir_timer_after(AGES, &timer));
    OK(weir_queue_fd(timer, &fd));
    CHECK_EQ(live_threads(), 2);
    weir_queue_free(timer);
    AWAIT(live_threads() == 1);
}
#endif

int main(void) {
    RUN(a_timer_fires_once_and_not_early);
    RUN(extreme_times);
    RUN(no_stale_tick_follows_a_stop_or_a_reset);
    RUN(a_slow_consumer_skips_ticks);
    RUN(a_timer_is_received_from_like_any_queue);
    RUN_ON_LINUX(no_thread_outlives_the_timers);
    return 0;
}
