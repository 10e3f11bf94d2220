/* The kinds of round. Each makes its choices with `dice`, and ends every item that it starts. */

#ifndef ROUNDS_H
#define ROUNDS_H

#include "book.h"
#include "dice.h"

/* The most threads that submit, send or receive, and the most items in one step of theirs. */
enum { MOST_THREADS = 4, MOST_AT_ONCE = 64 };

void pool_round(dice_t *dice, run_t all);
void queue_round(dice_t *dice, run_t all);

#endif /* ROUNDS_H */
