/*
 * weir.h: a thread pool, queues with select, and streams, which account for every item.
 *
 * Link with -lweir. This header is the reference manual, and the simple calls come first.
 * It is generated: edit crates/ffi/weir.h.in or the sources it names, then run `make header`.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */

#ifndef WEIR_H
#define WEIR_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ================================================================================================
 * A thread pool in three calls
 *
 *     pool_t pool;
 *     pool_init(&pool, 4);
 *     pool_submit(&pool, task, arg);
 *     pool_shutdown(&pool);
 *
 * Each returns 0, or an errno.
 * ============================================================================================= */

/**
 * A pool. You own the memory, on the stack, static or on the heap. Keep it in place until a
 * shutdown has returned 0 and every other call on it has returned.
 *
 * Any call but an init may race with a shutdown, or follow it. On a pool that is all zeros, was
 * shut down or failed to start, pool_stats and the shutdowns return 0, other calls return EPIPE,
 * and an init starts it afresh.
 */
typedef struct pool_t {
    uint64_t opaque[32];
} pool_t;

/** A task. */
typedef void (*pool_task_fn)(void *arg);

/** Another name for pool_task_fn, for programs written for the classic pthread pool. */
typedef pool_task_fn tarea_func_t;

/**
 * Starts `workers` threads, up to 4096, or with 0 one for each available CPU. The queue has no
 * limit, so pool_submit never waits. `pool` may be uninitialised, but not running.
 */
int pool_init(pool_t *pool, int workers);

/**
 * Has a worker call `task(arg)`. Tasks start in the order they were submitted. If the pool is
 * bounded and full, its policy applies.
 */
int pool_submit(pool_t *pool, pool_task_fn task, void *arg);

/**
 * Refuses further submissions from outside, including those that are waiting for room. Runs every
 * accepted task, and those that they submit meanwhile. Then joins the workers.
 */
int pool_shutdown(pool_t *pool);

/* ================================================================================================
 * Rules for every call
 *
 * Ownership. A call that fails leaves the task or item with you. A call that succeeds gives it to
 * Weir, which does exactly one of two things: runs or delivers it, or passes it to your drop
 * handler with a reason. Without a handler a drop is only counted. A batch accepts a prefix and
 * reports its length, also when it fails.
 *
 * Results are 0 or a positive errno, as in pthreads:
 *
 *     EINVAL     a bad argument, and nothing was done; weir_last_error() says which
 *     EAGAIN     the call would have to wait and may not, or no thread could be started
 *     ETIMEDOUT  the timeout ran out
 *     EPIPE      closed or shut down
 *     EDEADLK    the call would wait for its own caller
 *     EMSGSIZE   the item weighs more than the limit
 *     ECANCELED  the work was called off
 *     ENOMEM     out of memory
 *     ECHILD     the pool was inherited through fork(); a child may make pools of its own
 *     ENOTSUP    Windows has no descriptors or signal masks: the _fd calls, and block_signals
 *
 * Your own error codes come back through out-parameters, never as results. No call returns EINTR.
 * A call that makes something for you to free stores NULL in its place when it fails.
 *
 * Option and statistics structs start with `size`, which you set to their sizeof. An option that
 * is zero has its default, and NULL means all defaults:
 *
 *     pool_options_t options = {.size = sizeof options, .workers = 4, .capacity = 100};
 *
 * Later versions only append fields. Weir touches no more than `size` bytes, and takes options
 * longer than its own if the excess is zero.
 *
 * Threads. Any thread may make any call. Drop handlers run with no lock held, on whichever thread
 * caused the drop, perhaps several at once and before the call that sent the item returns. They
 * may call Weir; their own queue, if full, then refuses. ThreadSanitizer is told of each hand-over.
 *
 * Callbacks must return. Do not longjmp(), pthread_exit() or cancel a thread through Weir's
 * frames. A C++ exception that leaves a callback aborts the process with a message.
 * ============================================================================================= */

/** Describes a result of any call. The text is static, and there is one for every int. */
const char *weir_strerror(int result);

/**
 * Explains the calling thread's last EINVAL, naming the argument and its limit; "" if it has had
 * none. The text lasts until that thread's next EINVAL, or its exit.
 */
const char *weir_last_error(void);

/*
 * Time is int64_t nanoseconds on the monotonic clock: 20 * WEIR_MILLISECOND. A timeout of 0 or
 * less means "do not wait", so `deadline - weir_now()` is always a valid one. A call that would
 * have had to wait then gives EAGAIN, not ETIMEDOUT.
 */
#define WEIR_MICROSECOND INT64_C(1000)
#define WEIR_MILLISECOND INT64_C(1000000)
#define WEIR_SECOND INT64_C(1000000000)
#define WEIR_FOREVER INT64_MAX

/** The time on the monotonic clock (CLOCK_MONOTONIC), in nanoseconds. */
int64_t weir_now(void);

/** A capacity without a limit. Such a queue aborts the process if memory runs out. */
#define WEIR_UNBOUNDED SIZE_MAX

/** Policy: wait for room. This is the default. */
#define WEIR_BLOCK 0

/** Policy: accept the new item and drop it. */
#define WEIR_DROP_NEWEST 1

/** Policy: accept the new item and drop the oldest one. */
#define WEIR_DROP_OLDEST 2

/** Policy: refuse the new item with EAGAIN. */
#define WEIR_FAIL 3

/**
 * Policy, for pools only: run the task on the submitting thread. With a timeout of 0 or less the
 * task is refused with EAGAIN instead.
 */
#define WEIR_CALLER_RUNS 4

/** Reason for a drop: the policy of a full queue. */
#define WEIR_OVERFLOW 1

/** Reason for a drop: the item waited past max_wait_ns, or past its deadline. */
#define WEIR_EXPIRED 2

/** Reason for a drop: it was cancelled, or what held it was stopped or freed. */
#define WEIR_CANCELLED 3

/* ================================================================================================
 * Pools: options
 * ============================================================================================= */

/** Takes a task that was accepted and will not run, so that you can free its argument. */
typedef void (*pool_drop_fn)(pool_task_fn task, void *arg, int reason, void *context);

/**
 * Runs on a worker before its first task. It may store something of the worker's own, such as a
 * connection, in `*worker_context`. Returns 0, or your own error code to fail the start.
 */
typedef int (*pool_start_fn)(int worker, void **worker_context, void *context);

/** Runs on each worker that started, after its last task. */
typedef void (*pool_stop_fn)(int worker, void *worker_context, void *context);

/** Options for pool_init_with. */
typedef struct pool_options_t {
    size_t size;
    /** Up to 4096. The default is one for each available CPU. */
    int workers;
    /** What to do at the limit: one of the five policies. */
    int overflow;
    /** Exactly how many tasks may wait: up to 2^26, or WEIR_UNBOUNDED. The default is 1024. */
    size_t capacity;
    pool_drop_fn on_drop;
    /** Passed to on_drop, on_start and on_stop. */
    void *context;
    /**
     * Keeps the limit, never above the capacity, where an accepted task waits about this long.
     * It is a target, not a bound: tasks already accepted when the work slows wait longer. Each
     * priority, each group with a limit and each key has such a limit of its own.
     */
    int64_t target_wait_ns;
    /**
     * A task that has waited longer never starts, but is dropped as WEIR_EXPIRED. Delayed and
     * periodic tasks are exempt.
     */
    int64_t max_wait_ns;
    /**
     * Set max_workers instead of `workers` for an elastic pool. It starts with min_workers, which
     * may be 0, and adds one whenever a task finds none idle.
     */
    int min_workers;
    int max_workers;
    /** How long a worker above min_workers stays without a task. The default is 10 s. */
    int64_t idle_timeout_ns;
    /** Nonzero: three priorities, each with the full capacity. Not with `fair`. */
    int priorities;
    /** Nonzero: workers block asynchronous signals. By default they have the creator's mask. */
    int block_signals;
    /**
     * Workers are called name-0, name-1 and so on. UTF-8, and copied. The default is "weir".
     * Linux shows 15 bytes, so a longer name is cut short before its index.
     */
    const char *thread_name;
    /** In bytes, for each worker. The default is 8 MiB; less than 128 KiB is raised to that. */
    size_t stack_size;
    /** Not with WEIR_CALLER_RUNS, under which a task may run on a thread that is no worker. */
    pool_start_fn on_start;
    pool_stop_fn on_stop;
    /** Where the init stores the code of an on_start that failed it, or else 0. */
    int *start_error;
    /**
     * Where the limit of target_wait_ns starts, until the first few tasks have been measured. The
     * default is one task per worker, so a burst that meets a new pool meets its policy.
     */
    size_t initial_limit;
    /**
     * Nonzero: the tasks' keys share the workers' time, and each has a limit of its own. See "fair
     * keys" below. Not with `priorities`.
     */
    int fair;
    /**
     * In a fair pool, at most this many tasks of one key run at once; by default any number. Key 0
     * is exempt. With 1, each task sees all that the one before it did.
     */
    int key_limit;
    /**
     * Keeps a worker that has run out of work spinning for this long, so that the next task or fork
     * starts without a wake-up. Each uses a whole CPU, and at most one fewer than there are CPUs spin
     * at once. By default a worker sleeps within some tens of microseconds.
     */
    int64_t spin_ns;
} pool_options_t;

/**
 * Like pool_init, with options; the queue is bounded unless they say otherwise. If a thread cannot
 * be started (EAGAIN) or on_start fails (ECANCELED), the other workers are stopped and joined.
 */
int pool_init_with(pool_t *pool, const pool_options_t *options);

/**
 * The calling worker's index, counted from 0, or -1 on any other thread. No two workers of a pool
 * have the same index at once.
 */
int pool_worker_index(void);

/** What on_start stored for the calling worker, or NULL. */
void *pool_worker_context(void);

/* ================================================================================================
 * Pools: handles and cancellation
 *
 * pool_submit_with and pool_schedule give a task a handle or a token. In a forked child an
 * inherited handle gives ECHILD, and may be freed.
 * ============================================================================================= */

/** One task or schedule, from pool_submit_options_t. It may outlive its pool. */
typedef struct pool_handle_t pool_handle_t;

/**
 * Waits until the task has run or been dropped, and its callbacks have returned. With a timeout of
 * 0 it polls. On 0, `*reason`, unless `reason` is NULL, is 0 if the task ran, or why it was dropped
 * or its schedule ended. A task's result comes back through its argument.
 *
 * One of the pool's own workers that waits WEIR_FOREVER runs the task itself if it has not
 * started, even in a pause, and never any other. If the task is past max_wait_ns it drops it
 * instead. From the task's own callbacks a wait gives EDEADLK. So does a wait for a task that must
 * follow the waiting one, because they have the same key under a key_limit of 1.
 */
int pool_handle_wait(pool_handle_t *handle, int64_t timeout_ns, int *reason);

/**
 * Drops the task as WEIR_CANCELLED, on this thread, or asks it to stop if it has started. A
 * schedule ends. It does not wait, and returns 0 either way: pool_handle_wait tells which it was.
 */
int pool_handle_cancel(pool_handle_t *handle);

/** Frees the handle; NULL is ignored. The task or schedule goes on unless it was cancelled. */
void pool_handle_free(pool_handle_t *handle);

/** Cancels every task that was submitted with it, on any number of pools. */
typedef struct pool_token_t pool_token_t;

/**
 * Nonzero if the calling task has been asked to stop: by its handle, its token, its group, or
 * pool_shutdown_now. In a stream's callback, also once the stream has no use for the result. Nothing
 * interrupts a task, so one that may take long should ask now and then.
 */
int pool_is_cancelled(void);

/** Makes a token that is not cancelled. */
int pool_token_new(pool_token_t **token);

/**
 * Drops the token's tasks that have not started as WEIR_CANCELLED, on this thread, ends its
 * schedules, and asks its running tasks to stop. It does not wait for them. A task submitted with
 * the token from now on is accepted and dropped, or from a drop handler refused with EPIPE.
 */
int pool_token_cancel(pool_token_t *token);

/** Nonzero if the token has been cancelled. NULL never is. */
int pool_token_is_cancelled(const pool_token_t *token);

/** Takes another reference, say for another thread, and returns `token`. */
pool_token_t *pool_token_retain(pool_token_t *token);

/** Gives up one reference, and cancels nothing; NULL is ignored. Tasks hold their own references. */
void pool_token_free(pool_token_t *token);

/* ================================================================================================
 * Pools: more ways to submit
 *
 * A task may submit to its own pool. Under WEIR_BLOCK that never waits: if the queue is full, the
 * new task is accepted beyond the capacity. So is one that would be the 17th to nest on a thread
 * under WEIR_CALLER_RUNS.
 * ============================================================================================= */

/** Priority: goes after the others, but is not starved for ever. */
#define POOL_PRIORITY_LOW -1

/** Priority: the default, and the only one in a pool made without `priorities`. */
#define POOL_PRIORITY_NORMAL 0

/** Priority: goes first. */
#define POOL_PRIORITY_HIGH 1

/** Options for pool_submit_with and pool_schedule. */
typedef struct pool_submit_options_t {
    size_t size;
    int priority;
    /** Must be zero. */
    int reserved;
    /**
     * A time on the clock of weir_now(). If the task's turn comes later, it is dropped as
     * WEIR_EXPIRED.
     */
    int64_t deadline_ns;
    /**
     * Holds the task back for this long. Until then it counts as `scheduled`, takes no room, and
     * neither pool_wait nor a shutdown waits for it. Once due it is accepted whatever the capacity,
     * the policy and its priority, and starts ahead of other tasks, or with a key goes behind that
     * key's. If it is cancelled first, or the pool shuts down, it is accepted and dropped as
     * WEIR_CANCELLED.
     */
    int64_t delay_ns;
    /** Lets this token cancel the task. */
    pool_token_t *token;
    /**
     * Where to store the task's handle, or NULL if the call fails. The task may start before that.
     * Free it with pool_handle_free.
     */
    pool_handle_t **handle;
    /**
     * If the call succeeds, this is called with the task's argument once, last: after the task,
     * the drop handler or the end of the schedule, on whichever thread brought that about.
     */
    pool_task_fn release;
    /**
     * Whose task it is, such as the number or the hash of a tenant. Only a fair pool takes a key
     * other than 0.
     */
    uint64_t key;
} pool_submit_options_t;

/** Like pool_submit, but waits for room no longer than the timeout. */
int pool_submit_timeout(pool_t *pool, pool_task_fn task, void *arg, int64_t timeout_ns);

/**
 * Submits `task` once for each of `count` arguments, in order, faster than one by one and within
 * one timeout. Returns 0 if all were accepted. Either way `*accepted`, unless `accepted` is NULL,
 * is how many were; the rest are still yours.
 */
int pool_submit_batch(pool_t *pool,
                      pool_task_fn task,
                      void *const *args,
                      size_t count,
                      int64_t timeout_ns,
                      size_t *accepted);

/** Like pool_submit_timeout, with options. */
int pool_submit_with(pool_t *pool,
                     pool_task_fn task,
                     void *arg,
                     const pool_submit_options_t *options,
                     int64_t timeout_ns);

/**
 * Gives a descriptor that is readable when there may be room, or the pool is shutting down, for poll,
 * epoll (edge-triggered too) or an event loop. Watch it while you hold a task that got EAGAIN. A new
 * edge is then certain once there is room for that task, whoever else submits; if they take the room
 * first you get EAGAIN again. Never close it.
 *
 * Each EAGAIN clears it. That stops once tasks under different limits have been refused (those of
 * keys, priorities or limited groups), since one may fit where another does not. A level-triggered
 * poller must then read 8 bytes from it before it tries again, which never blocks. Only one
 * poller may do so.
 *
 * It is made on the first call and is close-on-exec. A shutdown that succeeds closes it, so take it
 * out of your loop before that. Fails with EMFILE or ENFILE if none is left.
 */
int pool_room_fd(pool_t *pool,
                 int *fd);

/* ================================================================================================
 * Pools: periodic tasks
 * ============================================================================================= */

/**
 * Pace: runs are due a whole number of periods after the first was. Those that fall due before
 * the last has ended are skipped.
 */
#define POOL_FIXED_RATE 0

/** Pace: each run is due one period after the last ended. */
#define POOL_FIXED_DELAY 1

/**
 * Runs `task` after options->delay_ns, or at once, and then again and again, never two runs at a
 * time. Each run is accepted when it falls due, like a delayed task, and has options->key.
 *
 * The schedule ends when its handle or token cancels it, when the pool shuts down, or when a run's
 * turn comes after its deadline. It never goes to the drop handler: free `arg` in
 * options->release.
 */
int pool_schedule(pool_t *pool,
                  pool_task_fn task,
                  void *arg,
                  int pace,
                  int64_t period_ns,
                  const pool_submit_options_t *options);

/* ================================================================================================
 * Pools: waiting, stopping, resizing
 *
 * From the pool's own tasks and callbacks, the calls that wait for the pool give EDEADLK.
 * ============================================================================================= */

/** Waits until no task is queued or running. */
int pool_wait(pool_t *pool, int64_t timeout_ns);

/**
 * pool_shutdown with a timeout. If that runs out the pool goes on stopping, and you must call
 * one of the shutdowns again before you let go of the pool_t.
 */
int pool_shutdown_timeout(pool_t *pool, int64_t timeout_ns);

/**
 * Like pool_shutdown_timeout, but drops the queued tasks as WEIR_CANCELLED and refuses tasks' own
 * submissions too. It still waits for the tasks that are running.
 */
int pool_shutdown_now(pool_t *pool, int64_t timeout_ns);

/**
 * Lets go of the pool without waiting, and so works from the pool's own tasks and callbacks. The
 * workers run what was accepted and then end by themselves; keep the callbacks' contexts until then.
 * If an elastic pool has no worker and can start no thread, its tasks are dropped as WEIR_CANCELLED.
 *
 * The pool_t counts as shut down at once: calls on it give EPIPE, even from those tasks, pool_stats
 * gives the counts of this moment, and you may free it as after pool_shutdown.
 */
int pool_detach(pool_t *pool);

/**
 * Sets a fixed number of workers, counted as in pool_init. Tasks submitted after it returns obey
 * the new size. If a worker cannot be started it gives EAGAIN, or ECANCELED when its start hook
 * failed, and the pool works on at its old size.
 */
int pool_resize(pool_t *pool, int workers);

/**
 * Starts no more tasks until pool_resume or a shutdown. Running tasks finish, and submissions are
 * still accepted. Under WEIR_CALLER_RUNS a submit to a full pool still runs its task.
 */
int pool_pause(pool_t *pool);

/** Undoes pool_pause, however many times that was called. */
int pool_resume(pool_t *pool);

/* ================================================================================================
 * Groups
 *
 * A group's jobs are tasks of its pool: they take up its room, meet its policy and show in its
 * counters. The first job to fail cancels the group.
 * ============================================================================================= */

/** Jobs that are waited for and cancelled together. */
typedef struct pool_group_t pool_group_t;

/** A group's job. It returns 0, or an error code of your own. */
typedef int (*pool_job_fn)(void *arg);

/** Gets a job that was accepted and will not run, and the reason. */
typedef void (*pool_job_drop_fn)(pool_job_fn job, void *arg, int reason, void *context);

/** Options for pool_group_new. */
typedef struct pool_group_options_t {
    size_t size;
    /**
     * At most this many jobs run at once; by default any number. The others wait in order, occupy
     * no worker, and count against the pool's capacity. With 1, each job sees all that the one
     * before it did. While a group is at its limit, WEIR_CALLER_RUNS does as WEIR_BLOCK.
     */
    int limit;
    /** Nonzero: a failed job cancels nothing, and every error is kept for pool_group_errors. */
    int collect_all;
    /** Dropped jobs come here, and never to the pool's drop handler. */
    pool_job_drop_fn on_drop;
    /** Passed to on_drop. */
    void *context;
    /** Cancelling this token cancels the group, which keeps a reference of its own to it. */
    pool_token_t *token;
} pool_group_options_t;

/** Makes an empty group. It may outlive the pool and its pool_t. */
int pool_group_new(pool_t *pool,
                   const pool_group_options_t *options,
                   pool_group_t **group);

/**
 * Submits a job, as pool_submit_timeout does a task. Jobs may add jobs. A cancelled group accepts
 * the job and drops it, except from a drop handler, which gets EPIPE.
 */
int pool_group_submit(pool_group_t *group, pool_job_fn job, void *arg, int64_t timeout_ns);

/**
 * Waits until every job has ended or been dropped, and then returns 0, whatever became of them.
 * `*first_error`, unless `first_error` is NULL, is the first failed job's value, else ECANCELED if
 * any job was dropped, else 0. The group can be used again, but forgets neither.
 *
 * With WEIR_FOREVER, one of the pool's workers runs the group's jobs itself as it waits, and no
 * others. The group's own jobs and drop handler get EDEADLK.
 */
int pool_group_wait(pool_group_t *group, int64_t timeout_ns, int *first_error);

/**
 * Copies up to `capacity` of the errors kept so far to `errors`, oldest first. `*count` is how
 * many there are, which may be more. `errors` may be NULL if `capacity` is 0.
 */
int pool_group_errors(pool_group_t *group, int *errors, size_t capacity, size_t *count);

/**
 * Drops the jobs that have not started, and all later ones, as WEIR_CANCELLED, and makes
 * pool_is_cancelled nonzero in the running ones. It does not wait for them.
 */
int pool_group_cancel(pool_group_t *group);

/**
 * Lets go of the group without waiting. Its jobs still run, and they and its drop handler may go
 * on using it.
 */
void pool_group_free(pool_group_t *group);

/* ================================================================================================
 * Parallel for
 * ============================================================================================= */

/** Handles the indices from `begin` up to, but not including, `end`. */
typedef void (*pool_range_fn)(size_t begin, size_t end, void *context);

/**
 * Cuts the indices from `begin` up to `end` into chunks of `chunk` (0: the pool picks a size),
 * calls `body` with each on the workers, and waits for them all. Neither the pool's capacity nor
 * its policy applies, and `body` may itself call this. EPIPE says that a shutdown kept some chunks
 * from running; even then none is running any more.
 */
int pool_parallel_for(pool_t *pool,
                      size_t begin,
                      size_t end,
                      size_t chunk,
                      pool_range_fn body,
                      void *context);

/* ================================================================================================
 * Forks
 *
 * For recursive work and short loops. The calling thread does the work, and idle workers take parts
 * of it. A fork is no task: it is not queued, limited or counted, so it completes on a pool that is
 * full or paused. Any thread may fork, and so may tasks and other forks.
 *
 * While the caller waits for a part that a worker has taken, it runs only forks that were made inside
 * that part. It may therefore hold a lock across the call, so long as no part needs that lock.
 * pool_is_cancelled() tells of the caller's task in every part. A part may run on a thread that is no
 * worker, and so has no worker's context.
 *
 * These calls give EPIPE, and call nothing, once the pool has been shut down. A fork that has begun
 * always completes, with all the forks inside it.
 * ============================================================================================= */

/**
 * Calls a(a_arg) and b(b_arg), perhaps at the same time, and returns when both have ended. Either
 * may fork again. Nothing promises that they overlap, so neither may wait for the other.
 */
int pool_fork_join(pool_t *pool, pool_task_fn a, void *a_arg, pool_task_fn b, void *b_arg);

/**
 * Cuts the indices from `begin` up to `end` into chunks of `chunk` (0: the pool picks the sizes), and
 * calls `body` with each. The caller takes part in place of one worker. A worker that was idle
 * leaves between two chunks if a task is waiting, and comes back afterwards.
 */
int pool_fork_for(pool_t *pool,
                  size_t begin,
                  size_t end,
                  size_t chunk,
                  pool_range_fn body,
                  void *context);

/* ================================================================================================
 * Pools: statistics
 *
 * Counts are exact and always on. While other threads run, a snapshot may lag a little.
 * ============================================================================================= */

/** The spread of a sampled time. All zeros until there is a sample. This struct will not grow. */
typedef struct weir_percentiles_t {
    int64_t p50_ns;
    int64_t p90_ns;
    int64_t p99_ns;
    int64_t max_ns;
} weir_percentiles_t;

/** At rest, accepted = completed + dropped + queued + running. */
typedef struct pool_stats_t {
    size_t size;
    uint64_t accepted;
    /** Submit calls that were refused. A batch that stops short counts once. */
    uint64_t rejected;
    uint64_t completed;
    uint64_t dropped;
    uint64_t queued;
    uint64_t running;
    uint64_t workers;
    /** Completed tasks that reported a failure. */
    uint64_t failed;
    /** Tasks that are not yet due, and so not yet accepted. */
    uint64_t scheduled;
    /** `dropped`, by reason. */
    uint64_t dropped_overflow;
    uint64_t dropped_expired;
    uint64_t dropped_cancelled;
    /**
     * The most tasks that have waited at once. Each priority is measured apart, and so are the tasks that
     * were accepted beyond the capacity, whereas `queued` counts them all.
     */
    uint64_t peak;
    /** The length at which the policy now applies; UINT64_MAX if there is none. */
    uint64_t limit;
    /** The total time that submitters have waited for room. */
    int64_t blocked_ns;
    /** How long tasks wait in the queue. */
    weir_percentiles_t wait;
    /** How long tasks run. */
    weir_percentiles_t run;
    /** The total time that workers have spent on tasks, including the tasks that are running now. */
    int64_t busy_ns;
} pool_stats_t;

/**
 * Fills `stats`, whose `size` you set first. After a shutdown every figure is final, and stays
 * until the next init; `queued`, `running`, `scheduled` and `workers` are then zero.
 */
int pool_stats(pool_t *pool, pool_stats_t *stats);

/* ================================================================================================
 * Pools: fair keys
 *
 * In a pool made with `fair`, each task has a key, from pool_submit_options_t. Tasks without one
 * share key 0. A key needs no setting up, and holds no memory once it has no task, weight or name.
 *
 * One key's tasks start in order. Keys that have tasks waiting share the workers' time, as measured,
 * in proportion to their weights. An idle key saves up no credit.
 *
 * Each key has a limit of its own: it may not hold more slots than it leaves free, nor more tasks
 * than it can start within target_wait_ns. The policy acts on the key that is at its limit, so
 * WEIR_BLOCK holds only that key's submitters, and WEIR_DROP_OLDEST drops that key's oldest. To keep
 * the order, WEIR_CALLER_RUNS runs that key's oldest and queues the new task. The capacity still
 * bounds the total.
 *
 * Only keys that you name are counted apart, so clients that invent keys cannot make the metrics
 * grow. On a pool that is not fair, these calls give EINVAL.
 * ============================================================================================= */

/** What one key holds now. */
typedef struct pool_key_load_t {
    uint64_t key;
    uint64_t queued;
    /** A task may still count for a moment after its handle has finished. */
    uint64_t running;
} pool_key_load_t;

/**
 * Gives `key` `weight` times the workers' time that a key gets by default. The weight is at least
 * 1, and the pool remembers the key until it is 1 again.
 */
int pool_set_key_weight(pool_t *pool, uint64_t key, int weight);

/**
 * Gives `key` a name and counters of its own, for pool_key_stats and the metrics. They start with
 * the tasks that it has waiting, and go on under a new name. NULL takes both away. The name is
 * copied; it must be UTF-8, not empty, and not another key's.
 */
int pool_set_key_name(pool_t *pool, uint64_t key, const char *name);

/**
 * Like pool_stats, for a key that has a name. `limit` is the key's own, and `workers` is the
 * pool's. A key's counters end with the pool: after a shutdown this gives EPIPE.
 */
int pool_key_stats(pool_t *pool, uint64_t key, pool_stats_t *stats);

/**
 * Stores in `loads` up to `capacity` of the keys, named or not, that have the most tasks waiting
 * and running, the most first. `*count` is how many it stored, and 0 if the call fails. `loads` may
 * be NULL if `capacity` is 0. It takes time in proportion to the keys that have any tasks.
 */
int pool_top_keys(pool_t *pool, pool_key_load_t *loads, size_t capacity, size_t *count);

/* ================================================================================================
 * Queues
 *
 * A queue carries void * items from any threads to any threads, first in, first out, as a Go
 * channel does. NULL is an item like any other. A forked child must leave inherited queues alone.
 * ============================================================================================= */

/** Takes an item that was accepted and will not be delivered, so that you can free it. */
typedef void (*weir_drop_fn)(void *item, int reason, void *context);

/** Gives an item's weight, in any unit. It runs on the sending thread, and borrows the item. */
typedef uint64_t (*weir_weigh_fn)(const void *item, void *context);

/**
 * Options for weir_queue_new. A rendezvous takes only WEIR_BLOCK or WEIR_FAIL, and no limit by
 * time or weight.
 */
typedef struct weir_queue_options_t {
    size_t size;
    weir_drop_fn on_drop;
    /** Passed to on_drop and weigh. */
    void *context;
    /** What to do at the limit: WEIR_BLOCK, WEIR_DROP_NEWEST, WEIR_DROP_OLDEST or WEIR_FAIL. */
    int overflow;
    /** Must be zero. */
    int reserved;
    /**
     * Keeps the limit, never above the capacity, where an accepted item waits about this long.
     * It is a target, not a bound: items already accepted when the work slows wait longer. The
     * limit is never below what the receivers take at once.
     */
    int64_t target_wait_ns;
    /** An item that has waited longer is never delivered, but dropped as WEIR_EXPIRED. */
    int64_t max_wait_ns;
    /**
     * Set both to limit the total weight of the waiting items too. An item that is heavier than
     * max_weight by itself is refused with EMSGSIZE.
     */
    weir_weigh_fn weigh;
    uint64_t max_weight;
    /**
     * Where the limit of target_wait_ns starts, until the first few items have been served. The
     * default is one item, so a burst that meets a new queue meets its policy.
     */
    size_t initial_limit;
} weir_queue_options_t;

/** A queue, or a timer. */
typedef struct weir_queue_t weir_queue_t;

/**
 * Makes a queue that holds exactly `capacity` items, up to 2^26, or WEIR_UNBOUNDED. With 0 it is
 * a rendezvous: each send waits for a receive. You get one reference.
 */
int weir_queue_new(size_t capacity,
                   const weir_queue_options_t *options,
                   weir_queue_t **queue);

/**
 * Takes another reference, say for another thread, and returns `queue`. Some reference must be
 * held throughout every call on a queue: a send may still be running after its item is received.
 */
weir_queue_t *weir_queue_retain(weir_queue_t *queue);

/**
 * Gives up one reference; NULL is ignored. The last drops what is queued as WEIR_CANCELLED, and
 * with no reference left the drop handler must not use this queue.
 *
 * If a stream still reads the queue (weir_stream_from_queue, weir_stream_take_until), the last
 * reference only closes it. What is left is dropped when the last such stream is over or freed, so
 * the drop handler's context must last until then.
 */
void weir_queue_free(weir_queue_t *queue);

/**
 * Sends an item. If the queue is full its policy applies. The drop policies never give EAGAIN, except
 * to the queue's own drop handler.
 */
int weir_queue_send(weir_queue_t *queue,
                    void *item,
                    int64_t timeout_ns);

/** Receives the oldest item. Gives EPIPE once the queue is closed and empty. */
int weir_queue_recv(weir_queue_t *queue, void **item, int64_t timeout_ns);

/**
 * Refuses senders from now on, including those that are waiting. Receivers still get every
 * accepted item. Closing a closed queue does nothing.
 */
int weir_queue_close(weir_queue_t *queue);

/** Nonzero if the queue has been closed. It may still hold items. NULL never has. */
int weir_queue_is_closed(const weir_queue_t *queue);

/**
 * Sends `count` items in order, faster than one by one, within one timeout. Returns 0 if all were
 * accepted. Either way `*sent`, unless `sent` is NULL, is how many were; the rest are still yours.
 */
int weir_queue_send_batch(weir_queue_t *queue,
                          void *const *items,
                          size_t count,
                          int64_t timeout_ns,
                          size_t *sent);

/**
 * Waits for one item, then takes those that are ready, up to `count` in all. `*received` is how
 * many are in `items`: at least 1 on success, and otherwise 0.
 */
int weir_queue_recv_batch(weir_queue_t *queue,
                          void **items,
                          size_t count,
                          int64_t timeout_ns,
                          size_t *received);

/** At rest, accepted = delivered + dropped + queued. */
typedef struct weir_queue_stats_t {
    size_t size;
    uint64_t accepted;
    /** Sends that were refused. A batch that stops short counts once. */
    uint64_t rejected;
    uint64_t delivered;
    uint64_t dropped;
    uint64_t queued;
    /** `dropped`, by reason. */
    uint64_t dropped_overflow;
    uint64_t dropped_expired;
    uint64_t dropped_cancelled;
    /** The greatest length that the queue was seen to have. */
    uint64_t peak;
    /** The length at which the policy now applies; UINT64_MAX if there is none. */
    uint64_t limit;
    /** What the waiting items weigh, if the queue has a max_weight. */
    uint64_t weight;
    /** The total time that senders have waited for room. */
    int64_t blocked_ns;
    /** How long delivered items waited. */
    weir_percentiles_t wait;
} weir_queue_stats_t;

/** Fills `stats`, whose `size` you set first. */
int weir_queue_stats(weir_queue_t *queue, weir_queue_stats_t *stats);

/**
 * Sets the length at which a bounded queue's policy applies, from 1 to its capacity. Lowering it
 * drops nothing.
 */
int weir_queue_set_limit(weir_queue_t *queue, size_t limit);

/**
 * Gives a descriptor that is readable when there is something to receive or the queue is closed,
 * for poll, epoll (edge-triggered too) or an event loop. Never read or close it. When it fires,
 * receive with a timeout of 0 until EAGAIN: a new edge is then certain for any later item.
 *
 * It is made on the first call, is close-on-exec, and lasts as long as the queue. Fails with
 * EMFILE or ENFILE if none is left, and for a timer with EAGAIN if no thread could be started.
 */
int weir_queue_fd(weir_queue_t *queue, int *fd);

/**
 * The mirror of weir_queue_fd, for senders: it is readable when there may be room, or the queue is
 * closed. Watch it while you hold an item that got EAGAIN. A new edge is then certain once there is
 * room, whoever else sends; if they take the room first you get EAGAIN again. Never close it.
 *
 * Each EAGAIN clears it. That stops once items of different weights have been refused, since one
 * may fit where another does not. A level-triggered poller must then read 8 bytes from it before
 * it tries again, which never blocks. Only one poller may do so.
 *
 * It is made on the first call, is close-on-exec, and lasts as long as the queue. Fails with
 * EMFILE or ENFILE if none is left, and for a timer with EINVAL.
 */
int weir_queue_room_fd(weir_queue_t *queue, int *fd);

/* ================================================================================================
 * Select
 * ============================================================================================= */

/** A case that sends its `item`. */
#define WEIR_SEND 1

/** A case that receives into its `item`. */
#define WEIR_RECV 2

/** One of the operations that a select chooses from. */
typedef struct weir_case_t {
    /** NULL disables the case. */
    weir_queue_t *queue;
    /** WEIR_SEND or WEIR_RECV. */
    int op;
    /**
     * Set in the chosen case: 0 if the item moved, or EPIPE if the queue is closed. A send can
     * also give EMSGSIZE, or EAGAIN inside the drop handler of its own full queue.
     */
    int result;
    void *item;
} weir_case_t;

/**
 * Waits until one of up to 65536 cases is ready, and takes it. On 0 exactly one was taken,
 * `cases[*chosen]`; otherwise nothing was sent or received. Ready cases have an equal chance.
 *
 * A send is always ready under a drop policy, and waits for room under WEIR_FAIL. With no
 * enabled case the call waits out its timeout, or gives EINVAL if that is WEIR_FOREVER.
 */
int weir_select(weir_case_t *cases, size_t count, int64_t timeout_ns, size_t *chosen);

/** Like weir_select, but of the cases that are ready it takes the first. */
int weir_select_biased(weir_case_t *cases, size_t count, int64_t timeout_ns, size_t *chosen);

/* ================================================================================================
 * Timers
 *
 * A timer is a queue that receives a NULL item when it is due. Receive from it, select on it or
 * watch its descriptor, and free it with weir_queue_free. It cannot be sent to. Closing it is
 * final: to start it again later, stop it instead.
 * ============================================================================================= */

/** Makes a timer that fires once, after `delay_ns`. */
int weir_timer_after(int64_t delay_ns, weir_queue_t **timer);

/** Makes a timer that fires once, when weir_now() reaches `time_ns`. */
int weir_timer_at(int64_t time_ns, weir_queue_t **timer);

/**
 * Makes a ticker, which fires every `period_ns` from now. It keeps to that grid: a receiver that
 * comes late gets one tick, and the others are skipped.
 */
int weir_timer_tick(int64_t period_ns, weir_queue_t **timer);

/**
 * Stops a timer. Nothing is received after this, not even a firing that was already due. Like
 * one that is spent, it is not closed: a receive waits until it is reset.
 */
int weir_timer_stop(weir_queue_t *timer);

/**
 * Starts a timer again, to fire after `delay_ns`, which for a ticker is also its new period. No
 * firing from before is received. Gives EPIPE if the timer was closed.
 */
int weir_timer_reset(weir_queue_t *timer, int64_t delay_ns);

/** Gives the number of ticks that were skipped, up to the last one received. */
int weir_timer_skipped(weir_queue_t *timer, uint64_t *skipped);

/* ================================================================================================
 * Streams
 *
 * A stream is a source, any number of stages and an end. Demand travels from the end to the source,
 * by the rules of Reactive Streams, so a slow consumer sets the pace. Make a source, add stages to
 * it in place, and give it to an end:
 *
 *     weir_stream_range(1, 100, &stream);
 *     weir_stream_par_map(stream, &pool, 16, square, NULL);
 *     weir_stream_for_each(stream, print, NULL, &error);
 *
 * A call that fails leaves the stream as it was, and calls none of its callbacks, not even
 * `release`. A stream has at most 256 stages. They run on the consumer's thread unless
 * weir_stream_publish_on moves them, and each stage's callback runs on one thread at a time, except
 * for those that a stage runs on a pool, `discard`, `copy` and a publisher's `weigh`.
 *
 * Each item is either consumed by a callback, or goes once to the `discard` of the stage that made
 * it. When all of a stream's other callbacks have returned, each `release` is called once, from the
 * source to the subscriber. A stream fails, after the items before the failure, with:
 *
 *     ECANCELED  a callback or a close gave an error code, which you also get
 *     EAGAIN     an item met a full buffer whose policy is WEIR_FAIL
 *     EMSGSIZE   an item weighs more than a buffer or a chunk may hold
 *     EPIPE      its pool was shut down, or its source went away
 *     EINVAL     the subscriber requested 0 items or fewer
 * ============================================================================================= */

/** A count without a limit. */
#define WEIR_UNLIMITED INT64_MAX

/** What a generator returns when it has no more items. */
#define WEIR_END (-2147483647 - 1)

/** Reason for a drop: a stream's filter did not keep the item. */
#define WEIR_FILTERED 4

/** A pipeline that is being built. Only one thread at a time may use it. */
typedef struct weir_stream_t weir_stream_t;

/** The last call with this context, which you may now free. */
typedef void (*weir_release_fn)(void *context);

/** Borrows an item, and returns one more like it: a copy, or the same with one more reference. */
typedef void *(*weir_copy_fn)(void *item, void *context);

/** What goes with a stage's callback. Every field may be NULL. */
typedef struct weir_stage_t {
    size_t size;
    /** Passed to each of the stage's callbacks. */
    void *context;
    /** Takes each item that this stage made and Weir does not deliver. A filter makes none. */
    weir_drop_fn discard;
    /** Called once, after the last of the whole stream's other callbacks. */
    weir_release_fn release;
    /** Called for each further subscriber when a publisher sends out this stage's item. */
    weir_copy_fn copy;
} weir_stage_t;

/** Frees a stream that was never run, and calls each stage's `release`. */
void weir_stream_free(weir_stream_t *stream);

/** Makes the next item and returns 0, or returns WEIR_END, or else an error code of your own. */
typedef int (*weir_generate_fn)(void **item, void *context);

/**
 * Makes a stream of the `count` numbers from `first` up, each cast to `void *`. With a count of
 * WEIR_UNLIMITED it goes on as far as INTPTR_MAX.
 */
int weir_stream_range(ptrdiff_t first, int64_t count, weir_stream_t **stream);

/**
 * Makes a stream of what `next` makes. It is called only on demand, and not again until its item
 * has been passed on. If it can wait for input, follow it with weir_stream_publish_on on a pool
 * of its own, or results that later stages have finished will wait with it.
 */
int weir_stream_generate(weir_generate_fn next, const weir_stage_t *stage, weir_stream_t **stream);

/**
 * Makes a stream of a queue's items, which completes when the queue is closed or freed, and
 * empty. An item leaves the queue only on demand, and `stage` then counts as its maker.
 */
int weir_stream_from_queue(weir_queue_t *queue, const weir_stage_t *stage, weir_stream_t **stream);

/**
 * Consumes `item`, also when it fails. Stores a result and returns 0, or returns an error code of
 * your own, which ends the stream.
 */
typedef int (*weir_map_fn)(void *item, void **result, void *context);

/** Borrows `item`, and returns its key. */
typedef uint64_t (*weir_key_fn)(void *item, void *context);

/** Replaces each item with what `map` makes of it. */
int weir_stream_map(weir_stream_t *stream, weir_map_fn map, const weir_stage_t *stage);

/**
 * Like weir_stream_map, on all the workers of `pool` at once, with the results in order. At most
 * `in_flight` items are in this stage, counting results that wait for their turn. After a failure
 * later items are not started, and in those that are running pool_is_cancelled is true.
 */
int weir_stream_par_map(weir_stream_t *stream,
                        pool_t *pool,
                        size_t in_flight,
                        weir_map_fn map,
                        const weir_stage_t *stage);

/**
 * Like weir_stream_par_map, but no result waits for an earlier one, and a failure cancels every
 * item that is not finished.
 */
int weir_stream_par_map_unordered(weir_stream_t *stream,
                                  pool_t *pool,
                                  size_t in_flight,
                                  weir_map_fn map,
                                  const weir_stage_t *stage);

/**
 * Like weir_stream_par_map_unordered, but the items that have the same key run one after another,
 * and their results come in that order. A slow key holds up no other until its items fill
 * `in_flight`. `key` runs on the consumer's thread, with the stage's context. For retries as well,
 * use weir_stream_retry with a `key`.
 */
int weir_stream_par_map_by_key(weir_stream_t *stream,
                               pool_t *pool,
                               size_t in_flight,
                               weir_key_fn key,
                               weir_map_fn map,
                               const weir_stage_t *stage);

/** Returns nonzero if an item that has failed with `error` is worth another attempt. */
typedef int (*weir_retry_if_fn)(int error, void *context);

/** Consumes an item whose last attempt has failed with `error`. */
typedef void (*weir_failure_fn)(void *item, int error, void *context);

/** How weir_stream_retry tries an item. The callbacks may be NULL, and get the stage's context. */
typedef struct weir_retry_t {
    size_t size;
    /** The most attempts for one item, counting the first. It must be above 0, as must the delays. */
    size_t attempts;
    /**
     * The delay after the first failure, which doubles with each further one. The wait is a random
     * time between half of the delay and all of it.
     */
    int64_t first_delay_ns;
    /** The longest delay. */
    int64_t max_delay_ns;
    /** Chooses the errors to retry. Without it, all are. */
    weir_retry_if_fn retry_if;
    /** Takes each item that still fails, and the stream goes on. Without it, that error ends the stream. */
    weir_failure_fn on_failure;
    /** Gives the order of weir_stream_par_map_by_key, and needs a pool. */
    weir_key_fn key;
} weir_retry_t;

/**
 * Like weir_stream_par_map, and tries an item that fails again, after a wait that holds no thread.
 * Here `map` consumes its item only when it succeeds: after a failure the item is still Weir's.
 *
 * An item that waits stays in flight and keeps its turn. If `pool` is NULL, every callback runs on
 * the consumer's thread; with an `in_flight` of 1, that is a sink that writes strictly in order.
 */
int weir_stream_retry(weir_stream_t *stream,
                      pool_t *pool,
                      size_t in_flight,
                      const weir_retry_t *retry,
                      weir_map_fn map,
                      const weir_stage_t *stage);

/** Borrows `item`, and returns nonzero to keep it. */
typedef int (*weir_filter_fn)(void *item, void *context);

/** Learns that a stream was cancelled, and so that no more items are wanted. */
typedef void (*weir_cancel_fn)(void *context);

/**
 * Keeps the items for which `keep` returns nonzero. The others go to their maker's `discard`, as
 * WEIR_FILTERED.
 */
int weir_stream_filter(weir_stream_t *stream, weir_filter_fn keep, const weir_stage_t *stage);

/** Completes the stream after `count` items, and cancels the stages before. */
int weir_stream_take(weir_stream_t *stream, int64_t count);

/**
 * Completes the stream when `signal` is closed, or when it can take an item from it, which it
 * ignores. Freeing a queue's last reference closes it. `signal` may be a timer, which goes on for
 * the stream when you free it.
 *
 * Later stages deliver what they hold, and what earlier stages hold is discarded. So for a stop that
 * drains, put it before whatever reads ahead. A client that prefetches, or
 * weir_stream_from_publisher, has a buffer that this would discard: close that source instead.
 */
int weir_stream_take_until(weir_stream_t *stream,
                           weir_queue_t *signal);

/**
 * Moves the stages so far onto `pool`, where they run up to `prefetch` items ahead of the
 * consumer. They hold no worker while they wait for demand.
 */
int weir_stream_publish_on(weir_stream_t *stream, pool_t *pool, size_t prefetch);

/**
 * Adds the items of `other` as they come, in turns of up to 32 while both have some. The stream
 * completes when both have, and fails when either does. If this succeeds `other` is part of
 * `stream`, and you must not use or free it.
 */
int weir_stream_merge(weir_stream_t *stream, weir_stream_t *other);

/**
 * Lets at most `per_second` items a second through, evenly spaced, by holding back demand. The rate
 * must be finite, and at least one item a year.
 */
int weir_stream_throttle(weir_stream_t *stream, double per_second);

/**
 * Calls `hook` once if the stages so far are cancelled before they end: because the stream is freed
 * or its subscription cancelled, or a later stage fails or has taken enough.
 *
 * It is called at once, on the thread that cancels, even while another is blocked in the generator.
 * So it can wake that generator, say by shutting its socket down. It must not block.
 */
int weir_stream_on_cancel(weir_stream_t *stream, weir_cancel_fn hook, const weir_stage_t *stage);

/**
 * A subscriber's hold on its stream. Any thread may use it, also inside callbacks and after the
 * stream is over, until you free it.
 */
typedef struct weir_subscription_t weir_subscription_t;

/**
 * Consumes `item`, also when it fails. Returns 0, or an error code of your own, which ends the
 * stream.
 */
typedef int (*weir_next_fn)(void *item, void *context);

/** Takes the subscription, which you must free some time. */
typedef void (*weir_subscribe_fn)(weir_subscription_t *subscription, void *context);

/** Learns why a stream failed. `error` is your own code if `result` is ECANCELED, and else 0. */
typedef void (*weir_error_fn)(int result, int error, void *context);

/** Learns that a stream ran to its end. */
typedef void (*weir_complete_fn)(void *context);

/** Receives a stream at its own pace, one call at a time. It needs on_subscribe and on_next. */
typedef struct weir_subscriber_t {
    size_t size;
    /** Passed to each callback. */
    void *context;
    /** Called first, inside weir_stream_subscribe. No item comes until one is requested. */
    weir_subscribe_fn on_subscribe;
    /** Called at most as often as was requested. */
    weir_next_fn on_next;
    /** Either this or on_complete follows the items, unless you cancel. Neither needs demand. */
    weir_error_fn on_error;
    /** See on_error. */
    weir_complete_fn on_complete;
    /** Called once, last: after the end or a cancel, every discard and every stage's `release`. */
    weir_release_fn release;
} weir_subscriber_t;

/**
 * Runs the stream on this thread, and frees it. Returns after every `release`, so it waits for
 * callbacks that are still running elsewhere; see weir_stream_on_cancel. `error` may be NULL. After
 * EINVAL the stream is still yours. Inside a task of a pool that the stream uses, it needs another
 * worker to be free.
 */
int weir_stream_for_each(weir_stream_t *stream, weir_next_fn on_next, void *context, int *error);

/**
 * Starts the stream for a subscriber, and frees it when it is over. If this fails, the stream is
 * still yours.
 *
 * The stream runs on `pool`. If that is NULL it runs on the pool of its last stage that has one,
 * unless a generator or an inlet has that pool's only worker. Otherwise it runs inside this call
 * and weir_subscription_request; an item that comes later, from another thread or a timer, then
 * gets the subscription a thread of its own until it ends, which blocks asynchronous signals.
 */
int weir_stream_subscribe(weir_stream_t *stream,
                          pool_t *pool,
                          const weir_subscriber_t *subscriber);

/**
 * Asks for `count` more items. Demand that adds up to WEIR_UNLIMITED is never used up. A count of
 * 0 or less ends the stream, and on_error gets EINVAL.
 */
int weir_subscription_request(weir_subscription_t *subscription, int64_t count);

/**
 * Stops the stream, without on_error or on_complete. An item that another thread is delivering
 * at that moment still arrives; `release` says when all is over.
 */
int weir_subscription_cancel(weir_subscription_t *subscription);

/** Frees the handle. The stream goes on, so cancel first one that is not going to end. */
void weir_subscription_free(weir_subscription_t *subscription);

/** Further limits on a batch. */
typedef struct weir_chunk_options_t {
    size_t size;
    /** A batch is complete this long after its first item came. Without demand it is then held. */
    int64_t timeout_ns;
    /** The most that a batch may weigh. An item that is heavier ends the stream with EMSGSIZE. */
    uint64_t max_weight;
    /** Borrows an item and returns its weight. Set it together with max_weight. */
    weir_weigh_fn weigh;
    /** Passed to `weigh` and `release`. */
    void *context;
    /** As in weir_stage_t. */
    weir_release_fn release;
} weir_chunk_options_t;

/**
 * A batch, which is never empty. Whoever consumes one owns its items and must weir_chunk_free it.
 * When Weir discards one, each item goes to its own maker's `discard`.
 */
typedef struct weir_chunk_t {
    void **items;
    size_t count;
} weir_chunk_t;

/**
 * Gathers items into batches of up to `count`; each new item is a `weir_chunk_t *`. A last,
 * partial batch comes before the stream's end or error.
 */
int weir_stream_chunks(weir_stream_t *stream,
                       size_t count,
                       const weir_chunk_options_t *options);

/** Frees a batch, but not its items. */
void weir_chunk_free(weir_chunk_t *chunk);

/** Reads the counters of one of a stream's buffers. It outlives the stream. */
typedef struct weir_monitor_t weir_monitor_t;

/** How a stream's buffer behaves. What it drops goes to the `discard` of the item's maker. */
typedef struct weir_buffer_options_t {
    size_t size;
    /** When full, WEIR_BLOCK pauses the source, and WEIR_FAIL ends the stream with EAGAIN. */
    int overflow;
    /** Nonzero: an error is delivered at once, and the buffered items before it are discarded. */
    int errors_first;
    /** As for a queue. */
    int64_t target_wait_ns;
    /** As for a queue. */
    int64_t max_wait_ns;
    /** As for a queue. An item that is heavier ends the stream with EMSGSIZE. */
    uint64_t max_weight;
    /** Borrows an item and returns its weight. Set it together with max_weight. */
    weir_weigh_fn weigh;
    /** Passed to `weigh` and `release`. */
    void *context;
    /** As in weir_stage_t. */
    weir_release_fn release;
    /** As for a queue. */
    size_t initial_limit;
} weir_buffer_options_t;

/**
 * Asks the stages before for everything, and keeps up to `capacity` items for which there is no
 * demand yet. This and the next three act only where demand is lacking. weir_stream_for_each runs
 * the source itself and so is never outrun: to let the source run ahead of it, put
 * weir_stream_publish_on after them.
 */
int weir_stream_on_backpressure_buffer(weir_stream_t *stream,
                                       size_t capacity,
                                       const weir_buffer_options_t *options);

/** Discards each item for which there is no demand. */
int weir_stream_on_backpressure_drop(weir_stream_t *stream);

/** Of the items for which there is no demand, keeps the last. */
int weir_stream_on_backpressure_latest(weir_stream_t *stream);

/** Ends the stream with EAGAIN at the first item for which there is no demand. */
int weir_stream_on_backpressure_error(weir_stream_t *stream);

/**
 * Makes a monitor for the stream's last buffer so far: that of an on_backpressure stage, of
 * weir_stream_publish_on or of weir_stream_from_publisher. Free it with weir_monitor_free.
 */
int weir_stream_monitor(weir_stream_t *stream, weir_monitor_t **monitor);

/** Reads the buffer's counters, during the stream or after. `queued` is the consumer's lag. */
int weir_monitor_stats(const weir_monitor_t *monitor, weir_queue_stats_t *stats);

/** Frees a monitor. The stream is not affected. */
void weir_monitor_free(weir_monitor_t *monitor);

/* ================================================================================================
 * Streams that are pushed to: the hot publisher, and publishers of your own
 * ============================================================================================= */

/** Sends each item to every current subscriber, through a buffer of that subscriber's own. */
typedef struct weir_publisher_t weir_publisher_t;

/** A publisher's counters. weir_stream_monitor gives each subscriber's. */
typedef struct weir_publisher_stats_t {
    size_t size;
    /** Items accepted. */
    uint64_t published;
    /** Those of them that were dropped because there was no subscriber. */
    uint64_t dropped;
    /** Subscribers now. */
    uint64_t subscribers;
} weir_publisher_stats_t;

/**
 * Makes a publisher. `stage` counts as the maker of its items, and is released when the publisher
 * has been freed and no stream holds one of them. With a `discard` and no `copy`, it can have
 * only one subscriber at a time; with neither, all get the same pointer.
 */
int weir_publisher_new(const weir_stage_t *stage, weir_publisher_t **publisher);

/**
 * Makes a publisher that `stream` feeds on `pool`, and frees the stream when it is over.
 *
 * Nothing runs until a stream from weir_stream_from_publisher does. `stream` then has no demand
 * until a subscriber first requests an item: it can end, and stages that work ahead of demand,
 * such as par_map and on_backpressure, do so. From that request on it keeps to the pace of the
 * slowest subscriber whose policy is WEIR_BLOCK. It is cancelled when the last leaves.
 */
int weir_stream_share(weir_stream_t *stream, pool_t *pool, weir_publisher_t **publisher);

/**
 * Subscribes now, and makes a stream of the items published from now on, with a buffer of exactly
 * `capacity`. After a close, the stream ends at once in the same way as the others.
 */
int weir_stream_from_publisher(weir_publisher_t *publisher,
                               size_t capacity,
                               const weir_buffer_options_t *options,
                               weir_stream_t **stream);

/**
 * Publishes an item, and waits until each subscriber whose policy is WEIR_BLOCK has room for it.
 * Gives EPIPE if the publisher is closed before any of them has taken it. Inside the publisher's
 * own `discard` it gives EAGAIN rather than have the item discarded in turn.
 */
int weir_publisher_submit(weir_publisher_t *publisher, void *item);

/**
 * Like weir_publisher_submit, but a subscriber that has no room within the timeout loses the item.
 * `dropped`, which may be NULL, gets the number of drops that the call caused: 1 if there is no
 * subscriber.
 */
int weir_publisher_offer(weir_publisher_t *publisher,
                         void *item,
                         int64_t timeout_ns,
                         size_t *dropped);

/**
 * Ends every subscriber's stream after its buffered items: complete if `error` is 0, or else with
 * that code. Producers get EPIPE, including those waiting now. Only the first close counts.
 */
int weir_publisher_close(weir_publisher_t *publisher, int error);

/** Reads the counters of a publisher that weir_publisher_new made. */
int weir_publisher_stats(weir_publisher_t *publisher, weir_publisher_stats_t *stats);

/**
 * Frees a publisher, once every other call on it has returned. One that producers feed is closed;
 * one that a stream feeds goes on for the subscribers that it has.
 */
void weir_publisher_free(weir_publisher_t *publisher);

/**
 * The Reactive Streams subscriber that feeds a stream. Its calls must not overlap, except that
 * they may be made from inside `request`, `cancel` and `release`.
 */
typedef struct weir_inlet_t weir_inlet_t;

/** Asks your publisher for `count` more items. */
typedef void (*weir_request_fn)(int64_t count, void *context);

/** Your publisher's side of a subscription. Its calls never overlap. Only `release` may be NULL. */
typedef struct weir_upstream_t {
    size_t size;
    /** Passed to each callback. */
    void *context;
    /** Called as the stream's consumer makes room. */
    weir_request_fn request;
    /** Called at most once. */
    weir_cancel_fn cancel;
    /** Called once, last. */
    weir_release_fn release;
} weir_upstream_t;

/**
 * Makes a stream of what is pushed into an inlet. Your publisher is asked for no more than the
 * consumer wants, and for at most `prefetch` items at a time. `stage` counts as the maker of the
 * items, and is released when the inlet has been freed and no stream holds one of them.
 */
int weir_stream_inlet(size_t prefetch,
                      const weir_stage_t *stage,
                      weir_inlet_t **inlet,
                      weir_stream_t **stream);

/** Connects your publisher. A second one, or one that comes after the stream is over, is cancelled. */
int weir_inlet_subscribe(weir_inlet_t *inlet, const weir_upstream_t *upstream);

/**
 * Pushes one item, which is discarded if the stream is over. An item that was not requested is
 * discarded too, and ends the stream with EAGAIN.
 */
int weir_inlet_next(weir_inlet_t *inlet, void *item);

/** Ends the stream after the items pushed so far: complete if `error` is 0, or else with that code. */
int weir_inlet_close(weir_inlet_t *inlet, int error);

/**
 * Frees an inlet. If it was not closed, its stream ends with EPIPE.
 *
 * After a close or a free, Weir begins no `request` or `cancel`, but one that another thread has
 * begun may still run. If they use the inlet, close it, and free it only after `release`.
 */
void weir_inlet_free(weir_inlet_t *inlet);

/* ================================================================================================
 * Metrics: the statistics of any pools, queues and streams, as Prometheus text
 *
 *     weir_named_t sources[] = {{.name = "jobs", .pool = &pool}, {.name = "log", .queue = queue}};
 *     weir_metrics_text(sources, 2, &text);
 *
 * gives lines such as
 *
 *     weir_pool_dropped_total{name="jobs",reason="expired"} 3
 *     weir_queue_wait_seconds{name="log",quantile="0.99"} 0.019922944
 *     weir_queue_wait_duration_seconds_bucket{name="log",le="0.025"} 1480
 * ============================================================================================= */

/** The Content-Type to serve the text with. */
#define WEIR_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/** Something to report on. Set `name` and exactly one other field. */
typedef struct weir_named_t {
    /** Any text but "". A byte that is not valid UTF-8 is reported as \xNN. */
    const char *name;
    pool_t *pool;
    weir_queue_t *queue;
    /** One of a stream's buffers. */
    const weir_monitor_t *monitor;
    /** One that weir_publisher_new made. */
    weir_publisher_t *publisher;
    /** Must be NULL. */
    void *reserved[3];
} weir_named_t;

/** A label of your own. */
typedef struct weir_label_t {
    /**
     * It matches `[a-zA-Z_][a-zA-Z0-9_]*`, does not start with two underscores, and is none of
     * Weir's own: name, reason, quantile, le, key and bound.
     */
    const char *name;
    /** Any text; "" leaves the label out. A byte that is not valid UTF-8 is reported as \xNN. */
    const char *value;
} weir_label_t;

/** Something to report on, and the labels to put on all its series, each with a different name. */
typedef struct weir_labelled_t {
    struct weir_named_t source;
    /** May be NULL if `label_count` is 0. */
    const weir_label_t *labels;
    size_t label_count;
} weir_labelled_t;

/**
 * Gives the statistics of `count` sources as a string for you to free(). Two sources of one kind
 * may not have the same name. A pool that has been shut down is left out. On Windows that free()
 * must belong to the C runtime that weir.dll was built with.
 */
int weir_metrics_text(const weir_named_t *sources, size_t count, char **text);

/**
 * Like weir_metrics_text, with labels of your own. Two sources of one kind may have the same name
 * if their labels differ.
 */
int weir_metrics_text_labelled(const weir_labelled_t *sources, size_t count, char **text);

/* ================================================================================================
 * Version
 * ============================================================================================= */

#define WEIR_VERSION "0.1.0"
#define WEIR_VERSION_MAJOR 0
#define WEIR_VERSION_MINOR 1
#define WEIR_VERSION_PATCH 0

/** The version of the library in use, as "major.minor.patch". WEIR_VERSION is the header's. */
const char *weir_version(void);

#ifdef __cplusplus
}
#endif

#endif /* WEIR_H */
