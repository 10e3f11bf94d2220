/* The ways to give a pool work. A process has one pool at a time, so that tasks can find it. */

#ifndef SUBMITS_H
#define SUBMITS_H

#include "rounds.h"

extern pool_t *the_pool;

/* What the pool was made with. */
extern pool_options_t the_options;

/* Most tasks of a fair pool have a key below this. Those can have weights and names. */
enum { COMMON_KEYS = 5 };

/* How many calls of `release` the accepted tasks are still owed. */
extern atomic_long releases_owed;

/* How many items of this round ran as parts of forks, which the pool does not count. */
extern atomic_long ran_in_forks;

/* The pool's drop handler. */
void drop_task(pool_task_fn task, void *record, int reason, void *context);

/* Submits the records of `run` in any one way. With `only_items`, each job is one item. */
void submit_somehow(dice_t *dice, run_t run, bool only_items);

#endif /* SUBMITS_H */
