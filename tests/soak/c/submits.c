#include "submits.h"

#include <sched.h>

#include "check.h"

/* What the failing job of a group returns. */
enum { PLANNED_ERROR = 7777 };

pool_t *the_pool;
pool_options_t the_options;
atomic_long releases_owed, ran_in_forks;

static void run_task(void *record) { end_record(record, RAN); }

/* A task that checks its key's limit. It ends its record last, which may then be reused. */
static void run_keyed_task(void *arg) {
    static atomic_int running[COMMON_KEYS];
    record_t *record = arg;
    if (the_options.key_limit > 0 && record->key != 0 && record->key < COMMON_KEYS) {
        CHECK(++running[record->key] <= the_options.key_limit);
        sched_yield();
        running[record->key]--;
    }
    run_task(record);
}

static uint64_t any_key(dice_t *dice) {
    if (!the_options.fair) return 0;
    return one_in(dice, 5) ? roll(dice) : below(dice, COMMON_KEYS);
}

void drop_task(pool_task_fn task, void *record, int reason, void *context) {
    (void)task, (void)context;
    end_record(record, fate_for(reason));
}

static void plain_tasks(dice_t *dice, run_t run) {
    int64_t timeout = any_timeout(dice);
    for (record_t *record = run.records; record < run.records + run.count; record++) {
        open_record(record);
        note_result(record, timeout == WEIR_FOREVER
                                ? pool_submit(the_pool, run_task, record)
                                : pool_submit_timeout(the_pool, run_task, record, timeout));
    }
}

static void keyed_tasks(dice_t *dice, run_t run) {
    pool_submit_options_t options = {.size = sizeof options};
    for (record_t *record = run.records; record < run.records + run.count; record++) {
        if (one_in(dice, 4)) options.key = any_key(dice);
        record->key = options.key;
        note_result(record, pool_submit_with(the_pool, run_keyed_task, open_record(record),
                                             &options, any_timeout(dice)));
    }
}

static void batch(dice_t *dice, run_t run) {
    void *args[MOST_AT_ONCE];
    size_t accepted;
    open_batch(run, args);
    int result =
        pool_submit_batch(the_pool, run_task, args, run.count, any_timeout(dice), &accepted);
    note_batch_result(run, result, accepted);
}

static void release(void *record) {
    CHECK(fate_of(record) != OPEN && fate_of(record) != REFUSED);
    releases_owed--;
}

/* Submits one task, and returns its handle, or NULL if it was refused. */
static pool_handle_t *spawn(record_t *record, pool_submit_options_t options, int64_t timeout) {
    pool_handle_t *handle;
    options.size = sizeof options;
    options.handle = &handle;
    options.release = release;
    record->key = options.key;
    int result = pool_submit_with(the_pool, run_keyed_task, open_record(record), &options, timeout);
    note_result(record, result);
    CHECK_EQ(handle != NULL, result == 0);
    if (handle) releases_owed++;
    return handle;
}

/* A finished handle must tell the same story as its task's record. */
static void wait_and_free(pool_handle_t *handle, record_t *record, int64_t timeout) {
    int reason, result = pool_handle_wait(handle, timeout, &reason);
    if (result == 0) CHECK_EQ(fate_of(record), reason ? fate_for(reason) : RAN);
    else CHECK(timeout != WEIR_FOREVER && result == (timeout > 0 ? ETIMEDOUT : EAGAIN));
    pool_handle_free(handle);
}

static void handles_and_a_token(dice_t *dice, run_t run) {
    pool_handle_t *handles[MOST_AT_ONCE];
    pool_token_t *token;
    OK(pool_token_new(&token));
    for (size_t i = 0; i < run.count; i++) {
        pool_submit_options_t options = {.token = one_in(dice, 3) ? token : NULL};
        options.key = any_key(dice);
        if (one_in(dice, 6)) options.deadline_ns = weir_now() + moment(dice);
        else if (one_in(dice, 6)) options.delay_ns = moment(dice);
        handles[i] = spawn(&run.records[i], options, any_timeout(dice));
    }
    if (one_in(dice, 3)) OK(pool_token_cancel(token));
    pool_token_free(token);
    for (size_t i = 0; i < run.count; i++) {
        if (!handles[i]) continue;
        if (one_in(dice, 4)) OK(pool_handle_cancel(handles[i]));
        wait_and_free(handles[i], &run.records[i], any_timeout(dice));
    }
}

/* A task that submits each of its children to its own pool, and waits for it. */
static void run_parent(void *arg) {
    record_t *parent = arg;
    end_record(parent, RAN);
    for (record_t *child = parent + 1; child <= parent + parent->children; child++) {
        pool_handle_t *handle = spawn(child, (pool_submit_options_t){.key = child->key}, WEIR_FOREVER);
        if (handle) wait_and_free(handle, child, WEIR_FOREVER);
    }
}

static void from_a_task(dice_t *dice, run_t run) {
    for (size_t i = 1; i < run.count; i++) run.records[i].key = any_key(dice);
    run.records->children = run.count - 1;
    note_result(run.records, pool_submit(the_pool, run_parent, open_record(run.records)));
}

static int succeed(void *record) {
    end_record(record, RAN);
    return 0;
}

static int give_an_error(void *record) {
    end_record(record, RAN);
    return PLANNED_ERROR;
}

static void drop_job(pool_job_fn job, void *record, int reason, void *context) {
    (void)job, (void)context;
    end_record(record, fate_for(reason));
}

/* The wait must tell the same story as the records. `failing` may be past the end of `run`. */
static void wait_for_group(pool_group_t *group, run_t run, size_t failing) {
    int first_error;
    OK(pool_group_wait(group, WEIR_FOREVER, &first_error));
    totals_t totals = audit(run);
    if (failing < run.count && fate_of(&run.records[failing]) == RAN)
        CHECK_EQ(first_error, PLANNED_ERROR);
    else CHECK_EQ(first_error, dropped(&totals) ? ECANCELED : 0);
}

static void group_of_jobs(dice_t *dice, run_t run) {
    pool_group_options_t options = {.size = sizeof options, .on_drop = drop_job};
    options.limit = one_in(dice, 2) ? (int)up_to(dice, 3) : 0;
    options.collect_all = one_in(dice, 2);
    OK(pool_token_new(&options.token));
    pool_group_t *group;
    int result = pool_group_new(the_pool, &options, &group);
    if (result == 0) {
        size_t failing = below(dice, 4 * run.count);
        for (size_t i = 0; i < run.count; i++) {
            pool_job_fn job = i == failing ? give_an_error : succeed;
            record_t *record = open_record(&run.records[i]);
            note_result(record, pool_group_submit(group, job, record, any_timeout(dice)));
        }
        if (one_in(dice, 8)) OK(pool_group_cancel(group));
        if (one_in(dice, 8)) OK(pool_token_cancel(options.token));
        if (!one_in(dice, 8)) wait_for_group(group, run, failing);
        pool_group_free(group);
    } else {
        CHECK_EQ(result, EPIPE);
    }
    pool_token_free(options.token);
}

static void run_range(size_t begin, size_t end, void *records) {
    for (size_t i = begin; i < end; i++) end_record((record_t *)records + i, RAN);
}

static void parallel_for(dice_t *dice, run_t run) {
    for (size_t i = 0; i < run.count; i++) open_record(&run.records[i]);
    int result = pool_parallel_for(the_pool, 0, run.count, below(dice, 4), run_range, run.records);
    if (result != 0) CHECK_EQ(result, EPIPE);
    /* Only a shutdown may keep chunks from running, and none may start after this. */
    for (size_t i = 0; i < run.count; i++) {
        if (fate_of(&run.records[i]) == OPEN) note_result(&run.records[i], result);
    }
    audit(run);
}

/* A part of a fork: the records that it must end, and the dice that say how. */
typedef struct part_t {
    dice_t dice;
    run_t run;
} part_t;

/* Mostly ends the record itself, and sometimes waits for a task to. */
static void end_in_a_fork(dice_t *dice, record_t *record) {
    if (one_in(dice, 16)) {
        pool_handle_t *handle = spawn(record, (pool_submit_options_t){0}, WEIR_FOREVER);
        if (handle) wait_and_free(handle, record, WEIR_FOREVER);
        return;
    }
    /* This gives thieves time to come. */
    if (one_in(dice, 4)) sched_yield();
    end_record(open_record(record), RAN);
    ran_in_forks++;
}

static int fork_somehow(part_t part);

/* No shutdown refuses a fork inside another. */
static void run_part(void *arg) {
    part_t *part = arg;
    if (part->run.count > 1) OK(fork_somehow(*part));
    else if (part->run.count == 1) end_in_a_fork(&part->dice, part->run.records);
}

static void run_chunk(size_t begin, size_t end, void *arg) {
    const part_t *whole = arg;
    dice_t dice = {whole->dice.state + begin};
    run_part(&(part_t){fork_dice(&dice), {whole->run.records + begin, end - begin}});
}

/* A loop, or a join that splits anywhere. A fork has ended all its records, or begun none. */
static int fork_somehow(part_t part) {
    dice_t *dice = &part.dice;
    int result;
    if (one_in(dice, 3)) {
        size_t chunk = below(dice, part.run.count);
        result = pool_fork_for(the_pool, 0, part.run.count, chunk, run_chunk, &part);
    } else {
        part_t b = {fork_dice(dice), part.run}, a = {.dice = fork_dice(dice)};
        a.run = take(&b.run, below(dice, part.run.count));
        result = pool_fork_join(the_pool, run_part, &a, run_part, &b);
    }
    if (result != 0) CHECK_EQ(result, EPIPE);
    CHECK_EQ(audit(part.run).of[BLANK], result == 0 ? 0 : part.run.count);
    return result;
}

static void fork_from_outside(dice_t *dice, run_t run) {
    int result = fork_somehow((part_t){fork_dice(dice), run});
    for (size_t i = 0; result != 0 && i < run.count; i++)
        note_result(open_record(&run.records[i]), result);
}

/* A task that forks over its children. Its record's key seeds the dice. */
static void run_forking_parent(void *arg) {
    record_t *parent = arg;
    end_record(parent, RAN);
    run_part(&(part_t){{parent->key}, {parent + 1, parent->children}});
}

static void fork_from_a_task(dice_t *dice, run_t run) {
    run.records->children = run.count - 1;
    run.records->key = roll(dice);
    note_result(run.records, pool_submit(the_pool, run_forking_parent, open_record(run.records)));
}

void submit_somehow(dice_t *dice, run_t run, bool only_items) {
    switch (below(dice, only_items ? 8 : 9)) {
    case 0: plain_tasks(dice, run); break;
    case 1: batch(dice, run); break;
    case 2: handles_and_a_token(dice, run); break;
    case 3: from_a_task(dice, run); break;
    case 4: group_of_jobs(dice, run); break;
    case 5: keyed_tasks(dice, run); break;
    case 6: fork_from_outside(dice, run); break;
    case 7: fork_from_a_task(dice, run); break;
    default: parallel_for(dice, run);
    }
}
