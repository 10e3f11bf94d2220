/* The random choices that the rounds share. Each thread has dice of its own. */

#ifndef DICE_H
#define DICE_H

#include <stdbool.h>
#include <time.h>

#include <weir.h>

typedef struct dice_t {
    uint64_t state;
} dice_t;

/* A counter, scrambled so that neighbouring seeds give unrelated rounds. */
static inline uint64_t roll(dice_t *dice) {
    uint64_t bits = ++dice->state;
    for (int i = 0; i < 3; i++) bits = (bits ^ bits >> 29) * UINT64_C(0x9e3779b97f4a7c15);
    return bits ^ bits >> 32;
}

/* Dice for another thread. */
static inline dice_t fork_dice(dice_t *dice) { return (dice_t){roll(dice)}; }

static inline size_t below(dice_t *dice, size_t bound) { return roll(dice) % bound; }

static inline size_t up_to(dice_t *dice, size_t most) { return 1 + below(dice, most); }

static inline bool one_in(dice_t *dice, size_t chances) { return below(dice, chances) == 0; }

/* From 1 to `most`, with small numbers far more likely than large ones. */
static inline size_t any_size(dice_t *dice, size_t most) { return up_to(dice, up_to(dice, most)); }

/* A time short enough to run out just as something else happens. */
static inline int64_t moment(dice_t *dice) {
    return (int64_t)any_size(dice, 300) * WEIR_MICROSECOND;
}

/* No time, a moment, or for ever. */
static inline int64_t any_timeout(dice_t *dice) {
    if (one_in(dice, 2)) return WEIR_FOREVER;
    return one_in(dice, 2) ? 0 : moment(dice);
}

static inline void sleep_a_moment(dice_t *dice) {
    nanosleep(&(struct timespec){.tv_nsec = moment(dice)}, NULL);
}

#endif /* DICE_H */
