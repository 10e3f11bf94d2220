/* weir.hpp: the typed queue. */

#include "cpp_fixtures.h"

static void values_pass_between_threads_in_order() {
    for (size_t capacity : {size_t{0}, size_t{4}, size_t{WEIR_UNBOUNDED}}) {
        weir::pool pool(1);
        weir::queue<std::string> lines(capacity);
        pool.submit([lines] {
            for (int i = 0; i < 1000; i++) CHECK(lines.send(std::to_string(i)));
            lines.close();
            lines.close();
        });
        int next = 0;
        while (auto line = lines.recv()) CHECK(*line == std::to_string(next++));
        CHECK(next == 1000 && lines.is_closed() && lines.stats().delivered == 1000);
    }
}

static void an_item_that_is_refused_stays_with_its_sender() {
    weir::queue<std::unique_ptr<int>> queue(1);
    CHECK(!queue.recv(1ms));
    auto first = std::make_unique<int>(1), second = std::make_unique<int>(2);
    CHECK(queue.send(std::move(first)) && !first);
    CHECK(!queue.send(std::move(second), 0s) && !queue.send(std::move(second), 1ms));
    queue.close();
    CHECK(!queue.send(std::move(second)));
    CHECK(*second == 2 && **queue.recv() == 1 && !queue.recv());

    weir_queue_options_t options{};
    options.max_weight = 3;
    options.weigh = [](const void *item, void *) -> uint64_t { return static_cast<const std::string *>(item)->size(); };
    std::string heavy = "four";
    CHECK_EQ(error_of([&] { (void)weir::queue<std::string>(8, options).send(std::move(heavy)); }), EMSGSIZE);
    CHECK(heavy == "four");
}

static void dropped_items_go_to_the_handler_or_are_destroyed() {
    std::vector<std::pair<int, weir::drop_reason>> drops;
    counter_t destroyed = COUNTER_INIT;
    weir_queue_options_t options{};
    options.overflow = WEIR_DROP_OLDEST;
    {
        weir::queue<int> numbers(1, options, [&](int item, auto reason) { drops.emplace_back(item, reason); });
        weir::queue<tracked> plain(1, options);
        for (const int number : {1, 2}) CHECK(numbers.send(number) && plain.send(tracked(&destroyed)));
        CHECK_EQ(counter_get(&destroyed), 1);
    }
    CHECK_EQ(counter_get(&destroyed), 2);
    CHECK((drops == decltype(drops){{1, weir::drop_reason::overflow}, {2, weir::drop_reason::cancelled}}));
    options.context = &drops;
    CHECK_EQ(error_of([&] { weir::queue<int>(1, options); }), EINVAL);
}

static void an_item_may_be_its_queues_last_owner() {
    weir_queue_options_t options{};
    options.overflow = WEIR_DROP_NEWEST;
    auto owner = std::make_shared<weir::queue<std::shared_ptr<void>>>(1, options);
    std::weak_ptr<void> alive = owner;
    auto &queue = *owner;
    CHECK(queue.send(nullptr) && queue.send(std::move(owner)));
    CHECK(alive.expired());
}

int main() {
    RUN(values_pass_between_threads_in_order);
    RUN(an_item_that_is_refused_stays_with_its_sender);
    RUN(dropped_items_go_to_the_handler_or_are_destroyed);
    RUN(an_item_may_be_its_queues_last_owner);
    return 0;
}
