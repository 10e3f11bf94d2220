/*
 * weir.hpp: Weir's pool and queue for C++17, as a thin layer over weir.h.
 *
 *     weir::pool pool(4);
 *     weir::future<int> answer = pool.submit([] { return 6 * 7; });
 *     answer.get();
 *
 * Options and statistics are the structs of weir.h, which explains them. Their `size` is set for you.
 * A pool's or a queue's native_handle() serves for any other call in weir.h.
 *
 * A call that fails throws weir::error. What a task, a job or a part of a fork throws is caught on its
 * thread, and thrown again in the call that waits for it. If a destructor or a queue's drop handler
 * throws, std::terminate is called.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */

#ifndef WEIR_HPP
#define WEIR_HPP

#include "weir.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <type_traits>
#include <utility>
#include <variant>

namespace weir {

/** How long a call may wait: any std::chrono::duration. Zero or less means "do not wait". */
class timeout {
public:
    /** One that is too long for 64 bits of nanoseconds, such as seconds::max(), has no limit. */
    template <class Rep, class Period> constexpr timeout(std::chrono::duration<Rep, Period> time) noexcept {
        const double ns = std::chrono::duration<double, std::nano>(time).count();
        ns_ = ns >= 9e18 ? WEIR_FOREVER : ns > 0 ? static_cast<int64_t>(ns) : 0;
    }

    constexpr int64_t ns() const noexcept { return ns_; }

private:
    int64_t ns_ = 0;
};

inline constexpr timeout forever = std::chrono::nanoseconds::max();

/** A call that failed. code() holds the errno that weir.h gives for it. */
class error : public std::system_error {
public:
    error(int code, const char *why) : std::system_error(code, std::generic_category(), why) {}
};

enum class drop_reason { overflow = WEIR_OVERFLOW, expired = WEIR_EXPIRED, cancelled = WEIR_CANCELLED };

/** Thrown in place of the result of work that was accepted and did not run. */
class dropped : public std::runtime_error {
public:
    explicit dropped(drop_reason reason)
        : std::runtime_error(reason == drop_reason::overflow  ? "dropped: there was no room"
                             : reason == drop_reason::expired ? "dropped: it waited too long"
                                                              : "dropped: it was cancelled"),
          reason_(reason) {}

    drop_reason reason() const noexcept { return reason_; }

private:
    drop_reason reason_;
};

/** Whether the calling task or job has been asked to stop. */
inline bool is_cancelled() noexcept { return pool_is_cancelled() != 0; }

/** The options of a task that has this key, in a fair pool. Key 0 is that of tasks without one. */
inline pool_submit_options_t with_key(uint64_t key) noexcept {
    pool_submit_options_t options{};
    options.key = key;
    return options;
}

namespace detail {

inline void check(int result) {
    if (result != 0) throw error(result, result == EINVAL ? weir_last_error() : weir_strerror(result));
}

/* False if the call would have had to wait for longer than it may. */
inline bool in_time(int result) {
    if (result == EAGAIN || result == ETIMEDOUT) return false;
    check(result);
    return true;
}

template <class Struct> Struct sized(Struct value = {}) noexcept {
    value.size = sizeof value;
    return value;
}

template <auto Free> struct freed_by {
    template <class T> void operator()(T *object) const noexcept { Free(object); }
};

template <class F> using result_t = std::decay_t<std::invoke_result_t<F>>;
template <class R> using value_t = std::conditional_t<std::is_void_v<R>, std::monostate, R>;

/* What a function returned or threw. */
template <class R> struct outcome {
    std::optional<value_t<R>> value;
    std::exception_ptr thrown;

    template <class F> void set(F &&function) noexcept {
        try {
            if constexpr (std::is_void_v<R>) {
                std::invoke(std::forward<F>(function));
                value.emplace();
            } else {
                value.emplace(std::invoke(std::forward<F>(function)));
            }
        } catch (...) {
            thrown = std::current_exception();
        }
    }

    /* Takes the exception out too, so that it ends on the thread that catches it. */
    value_t<R> take() {
        if (thrown) std::rethrow_exception(std::exchange(thrown, nullptr));
        return std::move(*value);
    }
};

/* The first exception of several threads'. */
class first_thrown {
public:
    /* Calls the function, and returns false if it throws. */
    template <class F> bool call(F &&function) noexcept {
        try {
            static_cast<void>(std::invoke(std::forward<F>(function)));
            return true;
        } catch (...) {
            if (!is_claimed_.exchange(true, std::memory_order_relaxed)) {
                thrown_ = std::current_exception();
                is_set_.store(true, std::memory_order_release);
            }
            return false;
        }
    }

    bool is_set() const noexcept { return is_set_.load(std::memory_order_acquire); }

    void rethrow() const {
        if (is_set()) std::rethrow_exception(thrown_);
    }

private:
    std::atomic<bool> is_claimed_{false}, is_set_{false};
    std::exception_ptr thrown_;
};

/* A task's function and its outcome, which the pool and the future share. */
template <class R> struct task_state : outcome<R> {
    /* The pool's share, from the submit until the release. */
    std::shared_ptr<task_state> self;

    virtual ~task_state() = default;
    virtual void call() noexcept = 0;
    virtual void destroy_function() noexcept = 0;

    static void run(void *state) noexcept { static_cast<task_state *>(state)->call(); }

    static void release(void *state) noexcept {
        auto share = std::move(static_cast<task_state *>(state)->self);
        share->destroy_function();
    }
};

template <class R, class F> struct task_state_of final : task_state<R> {
    std::optional<F> function;

    template <class G> task_state_of(std::in_place_t, G &&given) : function(std::forward<G>(given)) {}
    void call() noexcept override { this->set(std::move(*function)); }
    void destroy_function() noexcept override { function.reset(); }
};

} // namespace detail

/** A function that takes no arguments, kept for try_submit. The function may be move-only. */
template <class R> class task {
public:
    template <class F, class = std::enable_if_t<std::is_invocable_v<std::decay_t<F>>>>
    explicit task(F &&function)
        : state_(std::make_shared<detail::task_state_of<R, std::decay_t<F>>>(std::in_place,
                                                                            std::forward<F>(function))) {}
    task(task &&) noexcept = default;
    task &operator=(task &&) noexcept = default;

    /** False once a pool has accepted it. */
    bool valid() const noexcept { return state_ != nullptr; }

private:
    friend class pool;
    std::shared_ptr<detail::task_state<R>> state_;
};

template <class F> task(F) -> task<detail::result_t<F>>;

/**
 * The result of a task. By the time a wait returns, the task's function and captures have been
 * destroyed. A future may outlive its pool, and destroying it neither waits nor cancels.
 */
template <class R> class future {
public:
    future() noexcept = default;

    /** False for a future that is empty, has been moved from, or has given its result. */
    bool valid() const noexcept { return handle_ != nullptr; }

    /** Waits, and gives the result once. Throws what the task threw, or weir::dropped. */
    R get() {
        int reason = 0;
        if (!valid()) throw error(EINVAL, "the future has no result to give");
        detail::check(pool_handle_wait(handle_.get(), WEIR_FOREVER, &reason));
        future ended = std::move(*this);
        if (reason != 0) throw dropped(static_cast<drop_reason>(reason));
        return static_cast<R>(ended.state_->take());
    }

    /** Whether the task has run or been dropped within the timeout. */
    bool wait(timeout limit = forever) const {
        return detail::in_time(pool_handle_wait(handle_.get(), limit.ns(), nullptr));
    }

    /** Drops the task if it has not started, and else makes is_cancelled() true in it. */
    void cancel() const { detail::check(pool_handle_cancel(handle_.get())); }

private:
    friend class pool;
    std::unique_ptr<pool_handle_t, detail::freed_by<pool_handle_free>> handle_;
    std::shared_ptr<detail::task_state<R>> state_;
};

/**
 * A pool. Any thread may call it. Its destructor runs what is queued and joins the workers.
 *
 * A pool cannot wait for itself. So when one of its own tasks holds the last shared_ptr to it, and ends or
 * is dropped, the destructor returns at once, and the workers run what is queued and end by themselves.
 * There, wait() and the shutdowns throw EDEADLK.
 */
class pool {
public:
    /** With that many workers, or with 0 one for each CPU, and a queue that has no limit. */
    explicit pool(int workers = 0) : pool_(std::make_shared<pool_t>()) {
        detail::check(pool_init(native_handle(), workers));
    }

    /** The `arg` that an on_drop gets for a C++ task is not yours to use. Its future has the reason. */
    explicit pool(pool_options_t options) : pool_(std::make_shared<pool_t>()) {
        options = detail::sized(options);
        detail::check(pool_init_with(native_handle(), &options));
    }

    pool(pool &&) noexcept = default;

    pool &operator=(pool &&other) noexcept {
        if (this == &other) return *this;
        stop();
        pool_ = std::move(other.pool_);
        return *this;
    }

    ~pool() { stop(); }

    /**
     * Has a worker call the function. If the pool is full its policy applies, and a refusal is thrown.
     * Leave the options' `handle` and `release` unset.
     */
    template <class F> auto submit(F &&function, pool_submit_options_t options = {}) {
        task<detail::result_t<std::decay_t<F>>> made(std::forward<F>(function));
        future<detail::result_t<std::decay_t<F>>> result;
        detail::check(start(made, options, forever, result));
        return result;
    }

    /** Like submit, but gives nothing if there is no room in time. Unless it is accepted, you keep the task. */
    template <class R>
    [[nodiscard]] std::optional<future<R>> try_submit(task<R> &work, timeout limit = std::chrono::seconds(0),
                                                      pool_submit_options_t options = {}) {
        future<R> result;
        if (!detail::in_time(start(work, options, limit, result))) return std::nullopt;
        return result;
    }

    /**
     * Calls both, perhaps at the same time, and gives a pair of their results, with std::monostate for
     * void. If either throws, that comes out once both have ended. They may use the caller's variables.
     */
    template <class A, class B> auto join(A &&a, B &&b) {
        half<A> left{a, {}};
        half<B> right{b, {}};
        detail::check(pool_fork_join(kept().get(), half<A>::run, &left, half<B>::run, &right));
        auto first = left.outcome.take();
        return std::pair(std::move(first), right.outcome.take());
    }

    /**
     * Calls body(first, last) for chunks that make up the indices from `begin` up to `end`, on several
     * threads at once. With a `chunk` of 0 the pool picks the sizes. None starts after one has thrown.
     */
    template <class F> void fork_for(size_t begin, size_t end, F &&body, size_t chunk = 0) {
        struct loop_t {
            F &body;
            detail::first_thrown thrown;
        } loop{body, {}};
        auto run = [](size_t first, size_t last, void *context) noexcept {
            auto &shared = *static_cast<loop_t *>(context);
            if (!shared.thrown.is_set()) shared.thrown.call([&] { shared.body(first, last); });
        };
        detail::check(pool_fork_for(kept().get(), begin, end, chunk, run, &loop));
        loop.thrown.rethrow();
    }

    /** Whether the pool has had nothing queued or running within the timeout. */
    bool wait(timeout limit = forever) { return detail::in_time(pool_wait(kept().get(), limit.ns())); }

    /** Runs what is queued, and joins the workers. False if the timeout ran out first. */
    bool shutdown(timeout limit = forever) {
        return detail::in_time(pool_shutdown_timeout(kept().get(), limit.ns()));
    }

    /** Like shutdown, but drops the queued tasks as cancelled. */
    bool shutdown_now(timeout limit = forever) {
        return detail::in_time(pool_shutdown_now(kept().get(), limit.ns()));
    }

    /** `failed` counts the jobs of groups that threw. A task's exception is its future's result. */
    pool_stats_t stats() const {
        auto stats = detail::sized<pool_stats_t>();
        detail::check(pool_stats(native_handle(), &stats));
        return stats;
    }

    pool_t *native_handle() const noexcept { return pool_.get(); }

private:
    /* For a call during which a task may end, and with it the last owner of this object. */
    std::shared_ptr<pool_t> kept() const noexcept { return pool_; }

    template <class F> struct half {
        F &function;
        detail::outcome<detail::result_t<F>> outcome;

        static void run(void *context) noexcept {
            auto &self = *static_cast<half *>(context);
            self.outcome.set(std::forward<F>(self.function));
        }
    };

    template <class R> int start(task<R> &work, pool_submit_options_t options, timeout limit, future<R> &result) {
        if (!work.valid()) throw error(EINVAL, "the task is empty");
        if (options.handle || options.release) throw error(EINVAL, "options.handle or options.release is set");
        using state_t = detail::task_state<R>;
        state_t *state = work.state_.get();
        pool_handle_t *handle = nullptr;
        options = detail::sized(options);
        options.handle = &handle;
        options.release = state_t::release;

        state->self = work.state_;
        int refusal = pool_submit_with(kept().get(), state_t::run, state, &options, limit.ns());
        if (refusal != 0) {
            state->self = nullptr;
            return refusal;
        }
        result.handle_.reset(handle);
        result.state_ = std::move(work.state_);
        return 0;
    }

    /* Before `pool_` changes, since the tasks that are still to run may use this object. A pool cannot
     * be joined from its own tasks and callbacks. */
    void stop() noexcept {
        if (pool_ && pool_shutdown(native_handle()) == EDEADLK) pool_detach(native_handle());
    }

    /* Shared with the submits under way, since their tasks may destroy this object before they return. */
    std::shared_ptr<pool_t> pool_;
};

/**
 * Jobs of one pool that are waited for and cancelled together. The first to throw cancels the others,
 * unless the options have collect_all. The destructor waits, so jobs may use variables that were
 * declared before the group, unless it is one of those jobs that destroys it. If an exception is on its
 * way out of the group's scope, it cancels them first. It throws nothing: call wait() to learn how they
 * ended.
 */
class group {
public:
    /** Leave the options' `on_drop` and `context` unset. */
    explicit group(pool &workers, pool_group_options_t options = {}) {
        if (options.on_drop || options.context) throw error(EINVAL, "options.on_drop or options.context is set");
        options = detail::sized(options);
        options.on_drop = job::drop;
        pool_group_t *made = nullptr;
        detail::check(pool_group_new(workers.native_handle(), &options, &made));
        group_.reset(made, pool_group_free);
    }

    group(const group &) = delete;
    group &operator=(const group &) = delete;

    ~group() {
        if (std::uncaught_exceptions() > exceptions_at_start_) pool_group_cancel(group_.get());
        pool_group_wait(group_.get(), WEIR_FOREVER, nullptr);
    }

    /** Adds a job, as pool::submit does a task. What it returns is not kept. Jobs may add jobs. */
    template <class F> void submit(F &&function) {
        std::unique_ptr<job> made(new job_of<std::decay_t<F>>(ends_, std::forward<F>(function)));
        auto kept = group_;
        detail::check(pool_group_submit(kept.get(), job::run, made.get(), WEIR_FOREVER));
        static_cast<void>(made.release());
    }

    /**
     * Whether every job has ended within the timeout. If so it throws the first exception of any job,
     * or else weir::dropped if one was dropped. Every later wait does so too.
     */
    bool wait(timeout limit = forever) {
        auto ends = ends_;
        auto kept = group_;
        if (!detail::in_time(pool_group_wait(kept.get(), limit.ns(), nullptr))) return false;
        ends->thrown.rethrow();
        if (int reason = ends->drop_reason.load(std::memory_order_relaxed))
            throw dropped(static_cast<drop_reason>(reason));
        return true;
    }

    /** Drops the jobs that have not started, and all later ones, and makes is_cancelled() true in the others. */
    void cancel() { detail::check(pool_group_cancel(std::shared_ptr(group_).get())); }

private:
    /* Shared with the jobs, since one of them may destroy the group. */
    struct ends_t {
        detail::first_thrown thrown;
        std::atomic<int> drop_reason{0};
    };

    struct job {
        std::shared_ptr<ends_t> ends;

        virtual ~job() = default;
        virtual void call() = 0;

        static int run(void *arg) noexcept {
            std::unique_ptr<job> self(static_cast<job *>(arg));
            return self->ends->thrown.call([&] { self->call(); }) ? 0 : ECANCELED;
        }

        static void drop(pool_job_fn, void *arg, int reason, void *) noexcept {
            std::unique_ptr<job> self(static_cast<job *>(arg));
            int none = 0;
            self->ends->drop_reason.compare_exchange_strong(none, reason, std::memory_order_relaxed);
        }
    };

    template <class F> struct job_of final : job {
        F function;

        template <class G> job_of(std::shared_ptr<ends_t> shared, G &&given) : function(std::forward<G>(given)) {
            this->ends = std::move(shared);
        }
        void call() override { static_cast<void>(std::invoke(std::move(function))); }
    };

    std::shared_ptr<ends_t> ends_ = std::make_shared<ends_t>();
    /* Shared with the calls under way, for the same reason. */
    std::shared_ptr<pool_group_t> group_;
    int exceptions_at_start_ = std::uncaught_exceptions();
};

/**
 * A queue of values, from any threads to any threads. Its copies are the same queue, which ends with
 * the last of them. Each item is kept on the heap: to weir.h it is a T * from `new`.
 */
template <class T> class queue {
    static_assert(std::is_move_constructible_v<T> && std::is_move_assignable_v<T>,
                  "an item is moved into the queue, and back if it is refused");

public:
    using drop_handler = std::function<void(T, drop_reason)>;

    /**
     * With a capacity as for weir_queue_new. Leave the options' `on_drop` and `context` unset: dropped
     * items go to the handler, on any thread, or without one are destroyed.
     */
    explicit queue(size_t capacity, weir_queue_options_t options = {}, drop_handler on_drop = {})
        : shared_(std::make_shared<shared_t>()) {
        if (options.on_drop || options.context) throw error(EINVAL, "options.on_drop or options.context is set");
        shared_->on_drop = std::move(on_drop);
        options = detail::sized(options);
        if (shared_->on_drop) options.context = &shared_->on_drop;
        options.on_drop = [](void *item, int reason, void *context) noexcept {
            std::unique_ptr<T> box(static_cast<T *>(item));
            if (auto *handler = static_cast<drop_handler *>(context))
                (*handler)(std::move(*box), static_cast<drop_reason>(reason));
        };
        weir_queue_t *made = nullptr;
        detail::check(weir_queue_new(capacity, &options, &made));
        shared_->handle.reset(made);
    }

    /** False if the queue is closed, or has no room in time. Then, and if it throws, you keep the item. */
    [[nodiscard]] bool send(T &&item, timeout limit = forever) const {
        auto box = std::make_unique<T>(std::move(item));
        const queue kept = *this; /* The item may own this object, and be destroyed before the call returns. */
        int result = weir_queue_send(kept.native_handle(), box.get(), limit.ns());
        if (result == 0) static_cast<void>(box.release());
        else item = std::move(*box);
        return result != EPIPE && detail::in_time(result);
    }

    [[nodiscard]] bool send(const T &item, timeout limit = forever) const { return send(T(item), limit); }

    /** The oldest item. Nothing if the queue is closed and empty, or none came in time. */
    std::optional<T> recv(timeout limit = forever) const {
        void *item = nullptr;
        const queue kept = *this; /* An item that expires in this call may own this object. */
        int result = weir_queue_recv(kept.native_handle(), &item, limit.ns());
        if (result == EPIPE || !detail::in_time(result)) return std::nullopt;
        std::unique_ptr<T> box(static_cast<T *>(item));
        return std::optional<T>(std::in_place, std::move(*box));
    }

    /** Refuses further sends. What is queued can still be received. A second close does nothing. */
    void close() const {
        if (int result = weir_queue_close(native_handle()); result != EPIPE) detail::check(result);
    }

    bool is_closed() const noexcept { return weir_queue_is_closed(native_handle()) != 0; }

    weir_queue_stats_t stats() const {
        auto stats = detail::sized<weir_queue_stats_t>();
        detail::check(weir_queue_stats(native_handle(), &stats));
        return stats;
    }

    /**
     * Valid for as long as a copy of this queue lives. If the queue has a drop handler, keep a copy until
     * any stream that you make of it has ended too.
     */
    weir_queue_t *native_handle() const noexcept { return shared_ ? shared_->handle.get() : nullptr; }

private:
    /* The handle goes first, and hands what is still queued to the handler. */
    struct shared_t {
        drop_handler on_drop;
        std::unique_ptr<weir_queue_t, detail::freed_by<weir_queue_free>> handle;
    };

    std::shared_ptr<shared_t> shared_;
};

} // namespace weir

#endif /* WEIR_HPP */
