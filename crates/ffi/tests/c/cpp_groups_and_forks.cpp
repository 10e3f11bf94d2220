/* weir.hpp: groups and forks. */

#include "cpp_fixtures.h"

static pool_group_options_t serial() {
    pool_group_options_t options{};
    options.limit = 1;
    return options;
}

static void a_groups_destructor_waits_for_jobs_that_jobs_add() {
    weir::pool pool(3);
    int sum = 0;
    {
        weir::group group(pool, serial());
        for (int i = 0; i < 100; i++) group.submit([&] { group.submit([&, box = std::make_unique<int>(2)] { sum += *box; }); });
    }
    CHECK_EQ(sum, 200);
}

static void the_first_exception_cancels_the_rest_unless_all_are_collected() {
    for (int collect_all : {0, 1}) {
        counter_t destroyed = COUNTER_INIT;
        int ran = 0;
        weir::pool pool(2);
        pool_group_options_t options = serial();
        options.collect_all = collect_all;
        weir::group group(pool, options);
        for (int i = 0; i < 10; i++)
            group.submit([&, i, capture = tracked(&destroyed)] {
                if (++ran > 3) throw i;
            });
        for (int again = 0; again < 2; again++) CHECK_EQ(thrown_by<int>([&] { group.wait(); }), 3);
        CHECK_EQ(ran, collect_all ? 10 : 4);
        CHECK_EQ(counter_get(&destroyed), 10);
    }
}

static void a_group_says_why_a_job_was_dropped() {
    counter_t destroyed = COUNTER_INIT;
    hold_t hold = HOLD_INIT;
    weir::pool pool(one_slot(WEIR_DROP_NEWEST));
    weir::group cancelled(pool), crowded(pool);
    hold_workers(pool.native_handle(), &hold, 1);
    for (auto *group : {&cancelled, &crowded}) group->submit([capture = tracked(&destroyed)] { abort(); });
    CHECK(!cancelled.wait(1ms));
    cancelled.cancel();
    let_go(&hold);
    CHECK(thrown_by<weir::dropped>([&] { cancelled.wait(); }).reason() == weir::drop_reason::cancelled);
    CHECK(thrown_by<weir::dropped>([&] { crowded.wait(); }).reason() == weir::drop_reason::overflow);
    pool.shutdown();
    CHECK_EQ(error_of([&] { crowded.submit([capture = tracked(&destroyed)] {}); }), EPIPE);
    CHECK_EQ(counter_get(&destroyed), 3);
}

static void an_exception_that_leaves_a_groups_scope_cancels_its_jobs() {
    counter_t started = COUNTER_INIT;
    weir::pool pool(1);
    auto fail = [&] {
        weir::group group(pool);
        group.submit([&] {
            counter_add(&started, 1);
            AWAIT(weir::is_cancelled());
        });
        group.submit([] { abort(); });
        counter_await(&started, 1);
        throw 5;
    };
    CHECK_EQ(thrown_by<int>(fail), 5);
}

static void a_job_may_own_its_group() {
    hold_t hold = HOLD_INIT;
    counter_t destroyed = COUNTER_INIT;
    weir::pool pool(1);
    hold_workers(pool.native_handle(), &hold, 1);
    auto group = std::make_shared<weir::group>(pool);
    group->submit([group] { throw 1; });
    group->submit([capture = tracked(&destroyed)] {});
    group = nullptr;
    let_go(&hold);
    pool.wait();
    CHECK_EQ(counter_get(&destroyed), 1);
}

static long fibonacci(weir::pool &pool, int n) {
    if (n < 2) return n;
    auto [a, b] = pool.join([&] { return fibonacci(pool, n - 1); }, [&] { return fibonacci(pool, n - 2); });
    return a + b;
}

static void a_join_gives_both_results_or_an_exception_after_both_have_ended() {
    weir::pool pool(2);
    CHECK_EQ(fibonacci(pool, 18), 2584);
    const auto boxed = [] { return std::make_unique<int>(4); };
    CHECK_EQ(*pool.join([] {}, boxed).second, 4);

    counter_t both = COUNTER_INIT;
    auto meet_and_throw = [&](int number) {
        return [&, number] {
            counter_add(&both, 1);
            counter_await(&both, 2);
            throw number;
        };
    };
    CHECK_EQ(thrown_by<int>([&] { pool.join(meet_and_throw(1), meet_and_throw(2)); }), 1);
    CHECK_EQ(thrown_by<int>([&] { pool.join(boxed, meet_and_throw(2)); }), 2);
}

static void a_loop_covers_its_range_and_stops_at_an_exception() {
    weir::pool pool(2);
    std::vector<int> visits(10000);
    pool.fork_for(0, visits.size(), [&](size_t first, size_t last) {
        for (size_t i = first; i < last; i++) visits[i]++;
    });
    CHECK(visits == std::vector<int>(10000, 1));

    std::atomic<int> chunks{0};
    CHECK_EQ(thrown_by<int>([&] { pool.fork_for(0, 10000, [&](size_t, size_t) { chunks++; throw 9; }, 1); }), 9);
    CHECK(chunks <= 3);
    CHECK_EQ(error_of([&] { pool.fork_for(2, 1, [](size_t, size_t) {}); }), EINVAL);
}

int main() {
    RUN(a_groups_destructor_waits_for_jobs_that_jobs_add);
    RUN(the_first_exception_cancels_the_rest_unless_all_are_collected);
    RUN(a_group_says_why_a_job_was_dropped);
    RUN(an_exception_that_leaves_a_groups_scope_cancels_its_jobs);
    RUN(a_job_may_own_its_group);
    RUN(a_join_gives_both_results_or_an_exception_after_both_have_ended);
    RUN(a_loop_covers_its_range_and_stops_at_an_exception);
    return 0;
}
