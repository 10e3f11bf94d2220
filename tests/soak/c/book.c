#include "book.h"

#include "check.h"

void *open_record(record_t *record) {
    atomic_store_explicit(&record->fate, OPEN, memory_order_relaxed);
    return record;
}

void end_record(record_t *record, fate_t fate) {
    fate_t fate_before_this_end =
        atomic_exchange_explicit(&record->fate, fate, memory_order_relaxed);
    CHECK_EQ(fate_before_this_end, OPEN);
}

void note_result(record_t *record, int result) {
    if (result == 0) return;
    CHECK(result == EAGAIN || result == ETIMEDOUT || result == EPIPE);
    end_record(record, REFUSED);
}

void open_batch(run_t run, void **items) {
    for (size_t i = 0; i < run.count; i++) items[i] = open_record(&run.records[i]);
}

void note_batch_result(run_t run, int result, size_t accepted) {
    CHECK(result == 0 ? accepted == run.count : accepted < run.count);
    for (size_t i = accepted; i < run.count; i++) note_result(&run.records[i], result);
}

fate_t fate_of(record_t *record) {
    return atomic_load_explicit(&record->fate, memory_order_relaxed);
}

fate_t fate_for(int reason) {
    if (reason == WEIR_OVERFLOW) return OVERFLOWED;
    if (reason == WEIR_EXPIRED) return EXPIRED;
    CHECK_EQ(reason, WEIR_CANCELLED);
    return CANCELLED;
}

run_t take(run_t *rest, size_t most) {
    run_t run = {rest->records, most < rest->count ? most : rest->count};
    rest->records += run.count;
    rest->count -= run.count;
    return run;
}

totals_t audit(run_t run) {
    totals_t totals = {0};
    for (size_t i = 0; i < run.count; i++) totals.of[fate_of(&run.records[i])]++;
    uint64_t lost_items = totals.of[OPEN];
    CHECK_EQ(lost_items, 0);
    return totals;
}

uint64_t dropped(const totals_t *totals) {
    return totals->of[OVERFLOWED] + totals->of[EXPIRED] + totals->of[CANCELLED];
}
