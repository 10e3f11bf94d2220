/* What the tests of weir.hpp share. Include it instead of harness.h. */

#ifndef CPP_FIXTURES_H
#define CPP_FIXTURES_H

#include "harness.h"

#include <weir.hpp>

#include <string>
#include <vector>

using namespace std::chrono_literals;

/* What the function throws, which must be an E. */
template <class E, class F> E thrown_by(F function) {
    try {
        function();
    } catch (const E &thrown) {
        return thrown;
    }
    CHECK(!"nothing was thrown");
    abort();
}

template <class F> int error_of(F function) { return thrown_by<weir::error>(function).code().value(); }

template <class R> weir::drop_reason reason_of(weir::future<R> &future) {
    return thrown_by<weir::dropped>([&] { future.get(); }).reason();
}

/* A move-only capture that counts its destruction. */
struct add_one {
    void operator()(counter_t *counter) const { counter_add(counter, 1); }
};
using tracked = std::unique_ptr<counter_t, add_one>;

inline pool_options_t one_slot(int overflow) {
    pool_options_t options{};
    options.workers = 1;
    options.capacity = 1;
    options.overflow = overflow;
    return options;
}

#endif /* CPP_FIXTURES_H */
