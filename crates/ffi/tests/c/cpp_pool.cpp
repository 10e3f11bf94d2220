/* weir.hpp: pools, tasks and futures. */

#include "cpp_fixtures.h"

using weir::drop_reason;

static_assert(!std::is_copy_constructible_v<weir::pool> && std::is_nothrow_move_assignable_v<weir::pool>);
static_assert(!std::is_copy_constructible_v<weir::future<int>> && !std::is_copy_constructible_v<weir::task<int>>);

static_assert(weir::timeout(std::chrono::hours::max()).ns() == WEIR_FOREVER && weir::forever.ns() == WEIR_FOREVER);
static_assert(weir::timeout(std::chrono::hours::min()).ns() == 0 && weir::timeout(1.5ms).ns() == 1500000);

static int seven() { return 7; }

static void futures_carry_results_and_exceptions() {
    weir::pool pool(2);
    counter_t destroyed = COUNTER_INIT;
    std::string text = "copied";
    auto boxed = pool.submit([box = std::make_unique<int>(5)]() mutable { return std::move(box); });
    auto nothing = pool.submit([capture = tracked(&destroyed)] {});
    auto failing = pool.submit([capture = tracked(&destroyed)]() -> int { throw 42; });
    CHECK_EQ(*boxed.get(), 5);
    nothing.get();
    CHECK_EQ(thrown_by<int>([&] { failing.get(); }), 42);
    CHECK_EQ(counter_get(&destroyed), 2);
    CHECK(!boxed.valid() && !failing.valid());
    CHECK_EQ(error_of([&] { boxed.get(); }), EINVAL);
    CHECK_EQ(pool.submit(seven).get(), 7);
    CHECK(pool.submit([&]() -> const std::string & { return text; }).get() == text);
    CHECK(pool.wait());
    CHECK_EQ(pool.stats().completed, 5);
}

static void a_dropped_task_destroys_its_captures_and_says_why() {
    counter_t destroyed = COUNTER_INIT;
    hold_t hold = HOLD_INIT;
    weir::pool pool(one_slot(WEIR_DROP_OLDEST));
    auto never = [&] { return [capture = tracked(&destroyed)] { abort(); }; };
    hold_workers(pool.native_handle(), &hold, 1);

    auto displaced = pool.submit(never()), cancelled = pool.submit(never());
    CHECK_EQ(counter_get(&destroyed), 1);
    CHECK(!cancelled.wait(1ms));
    cancelled.cancel();
    CHECK_EQ(counter_get(&destroyed), 2);
    auto abandoned = pool.submit(never());
    CHECK(!pool.shutdown_now(0s));
    CHECK_EQ(counter_get(&destroyed), 3);
    CHECK_EQ(error_of([&] { pool.submit(never()); }), EPIPE);
    CHECK_EQ(counter_get(&destroyed), 4);
    let_go(&hold);

    pool = weir::pool(1);
    pool_submit_options_t late{};
    late.deadline_ns = weir_now() - 1;
    auto expired = pool.submit(never(), late);
    CHECK(reason_of(expired) == drop_reason::expired);
    CHECK_EQ(counter_get(&destroyed), 5);
    CHECK(reason_of(displaced) == drop_reason::overflow);
    CHECK(reason_of(cancelled) == drop_reason::cancelled && reason_of(abandoned) == drop_reason::cancelled);
}

static void every_policy_accounts_for_every_task() {
    for (int policy : {WEIR_BLOCK, WEIR_DROP_NEWEST, WEIR_DROP_OLDEST, WEIR_FAIL, WEIR_CALLER_RUNS}) {
        counter_t destroyed = COUNTER_INIT;
        std::vector<std::pair<int, weir::future<int>>> futures;
        uint64_t ran = 0, lost = 0, refused = 0;
        weir::pool pool(one_slot(policy));
        for (int i = 0; i < 1000; i++) {
            try {
                futures.emplace_back(i, pool.submit([i, capture = tracked(&destroyed)] { return i; }));
            } catch (const weir::error &error) {
                CHECK(error.code() == std::errc::resource_unavailable_try_again);
                refused++;
            }
        }
        for (auto &[number, future] : futures) {
            try {
                CHECK_EQ(future.get(), number);
                ran++;
            } catch (const weir::dropped &) {
                lost++;
            }
        }
        CHECK_EQ(counter_get(&destroyed), 1000);
        CHECK(pool.shutdown());
        pool_stats_t stats = pool.stats();
        CHECK(stats.completed == ran && stats.dropped == lost && stats.rejected == refused);
    }
}

static void a_task_that_finds_no_room_stays_with_its_caller() {
    hold_t hold = HOLD_INIT;
    weir::pool pool(one_slot(WEIR_BLOCK));
    hold_workers(pool.native_handle(), &hold, 1);
    pool.submit(seven);
    weir::task task([box = std::make_unique<int>(5)] { return *box; });
    CHECK(!pool.try_submit(task) && !pool.try_submit(task, 1ms) && task.valid());
    let_go(&hold);
    CHECK_EQ(pool.try_submit(task, 1h)->get(), 5);
    CHECK_EQ(error_of([&] { (void)pool.try_submit(task); }), EINVAL);
}

static void a_running_task_sees_a_cancel_and_may_wait_for_another() {
    counter_t started = COUNTER_INIT;
    weir::pool pool(1);
    auto future = pool.submit([&] {
        counter_add(&started, 1);
        AWAIT(weir::is_cancelled());
        return pool.submit(seven).get();
    });
    counter_await(&started, 1);
    future.cancel();
    CHECK_EQ(future.get(), 7);
}

static void the_tasks_of_a_key_keep_their_order() {
    std::vector<int> seen[3];
    pool_options_t options{};
    options.workers = 3;
    options.fair = options.key_limit = 1;
    weir::pool pool(options);
    for (int i = 0; i < 900; i++) pool.submit([&, i] { seen[i % 3].push_back(i / 3); }, weir::with_key(1 + i % 3));
    pool.wait();
    for (auto &numbers : seen)
        for (int i = 0; i < 300; i++) CHECK_EQ(numbers.at(i), i);
}

static void the_destructor_runs_what_tasks_submit_meanwhile() {
    int depth = 0;
    std::function<void()> step;
    {
        weir::pool first(2), pool = std::move(first);
        CHECK_EQ(error_of([&] { first.submit(seven); }), EINVAL);
        step = [&] {
            if (++depth < 100) pool.submit(step);
        };
        pool.submit(step);
    }
    CHECK_EQ(depth, 100);
}

static void the_last_owner_may_die_on_a_worker() {
    static counter_t stopped = COUNTER_INIT, ran = COUNTER_INIT;
    pool_options_t options{};
    options.workers = 2;
    options.on_stop = [](int, void *, void *) { counter_add(&stopped, 1); };
    for (int round = 1; round <= 60; round++) {
        hold_t hold = HOLD_INIT;
        auto pool = std::make_shared<weir::pool>(options);
        hold_workers(pool->native_handle(), &hold, 2);
        /* It dies inside the task, with the task's captures, or as a cancel drops them. */
        auto owner = pool->submit([pool, round]() mutable {
            if (round % 3 == 0) pool = nullptr;
        });
        for (int i = 0; i < 10; i++) pool->submit([] { counter_add(&ran, 1); });
        pool = nullptr;
        if (round % 3 == 2) owner.cancel();
        let_go(&hold);
        CHECK(owner.wait());
        counter_await(&stopped, 2 * round);
        CHECK_EQ(counter_get(&ran), 10 * round);
    }
}

/* The sanitizers see it if the submit then uses the pool. */
static void the_last_owner_may_die_before_its_submit_returns() {
    static counter_t stopped = COUNTER_INIT;
    hold_t hold = HOLD_INIT;
    pool_options_t options = one_slot(WEIR_DROP_NEWEST);
    options.on_stop = [](int, void *, void *) { counter_add(&stopped, 1); };
    auto owner = std::make_shared<weir::pool>(options);
    weir::pool &pool = *owner;
    hold_workers(pool.native_handle(), &hold, 1);
    pool.submit([] {});
    auto dropped = pool.submit([last = std::move(owner)] {});
    CHECK(thrown_by<weir::dropped>([&] { dropped.get(); }).reason() == drop_reason::overflow);
    let_go(&hold);
    counter_await(&stopped, 1);
}

static void the_last_owner_may_be_dropped_by_a_shutdown() {
    auto owner = std::make_shared<weir::pool>(1);
    weir::pool &pool = *owner;
    hold_t hold = HOLD_INIT;
    hold_workers(pool.native_handle(), &hold, 1);
    /* The worker is let go only after this thread has destroyed the pool's object. */
    std::shared_ptr<void> last(nullptr, [&hold, owner = std::move(owner)](void *) mutable {
        owner.reset();
        let_go(&hold);
    });
    auto dropped = pool.submit([last = std::move(last)] {});
    CHECK(pool.shutdown_now());
    CHECK(thrown_by<weir::dropped>([&] { dropped.get(); }).reason() == drop_reason::cancelled);
}

static void bad_input_is_explained() {
    CHECK(strstr(thrown_by<weir::error>([] { weir::pool(-1); }).what(), "workers is -1"));
    pool_submit_options_t options{};
    options.release = free;
    CHECK(strstr(thrown_by<weir::error>([&] { weir::pool(1).submit(seven, options); }).what(), "release"));
}

int main() {
    RUN(futures_carry_results_and_exceptions);
    RUN(a_dropped_task_destroys_its_captures_and_says_why);
    RUN(every_policy_accounts_for_every_task);
    RUN(a_task_that_finds_no_room_stays_with_its_caller);
    RUN(a_running_task_sees_a_cancel_and_may_wait_for_another);
    RUN(the_tasks_of_a_key_keep_their_order);
    RUN(the_destructor_runs_what_tasks_submit_meanwhile);
    RUN(the_last_owner_may_die_on_a_worker);
    RUN(the_last_owner_may_die_before_its_submit_returns);
    RUN(the_last_owner_may_be_dropped_by_a_shutdown);
    RUN(bad_input_is_explained);
    return 0;
}
