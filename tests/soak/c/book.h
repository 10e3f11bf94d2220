/*
 * One record for each item, which is written when the item is made and when it ends. A task's
 * argument and a queue's item are pointers to their records.
 *
 * The records are relaxed on purpose. Whoever reads one has learned from Weir that the item is
 * over, and Weir's own ordering has to make that true.
 */

#ifndef BOOK_H
#define BOOK_H

#include <stdatomic.h>

#include <weir.h>

/* Where an item stands. */
typedef enum fate_t { BLANK, OPEN, RAN, REFUSED, OVERFLOWED, EXPIRED, CANCELLED, FATES } fate_t;

typedef struct record_t {
    _Atomic fate_t fate;
    /* For a task that submits others: how many of the following records are theirs. */
    size_t children;
    /* For a task of a fair pool. */
    uint64_t key;
} record_t;

/* Neighbouring records, which one thread or one call may use. */
typedef struct run_t {
    record_t *records;
    size_t count;
} run_t;

/* How many items met each fate. */
typedef struct totals_t {
    uint64_t of[FATES];
} totals_t;

/* Starts a record, and returns it as an item. */
void *open_record(record_t *record);

/* Fails unless the item is under way. */
void end_record(record_t *record, fate_t fate);

/* Ends the record as refused if `result`, which a submit or a send gave, is not 0. */
void note_result(record_t *record, int result);

/* Starts each record of `run`, and stores the items in `items`. */
void open_batch(run_t run, void **items);

/* Ends as refused what a batch call did not accept. */
void note_batch_result(run_t run, int result, size_t accepted);

fate_t fate_of(record_t *record);

/* The fate of an item that was dropped for this reason. */
fate_t fate_for(int reason);

/* Splits the first `most` records off `rest`, or all of them if there are fewer. */
run_t take(run_t *rest, size_t most);

/* Counts the records, and fails unless all their items are over. */
totals_t audit(run_t run);

/* The items that reached a drop handler. */
uint64_t dropped(const totals_t *totals);

#endif /* BOOK_H */
