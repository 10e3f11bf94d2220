/*
 * Runs a seeded random mix of the C API from many threads, and accounts for every item.
 *
 * A round builds a pool or a queue from one seed, runs items through it, ends it and audits the
 * records. The run has ten laps, and after each the process must be back to the memory, threads and
 * descriptors that it started with.
 */

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"
#include "footprint.h"
#include "rounds.h"

static const char usage[] =
    "Usage: soak [OPTION NUMBER]...\n"
    "  --seconds N   run this long (5)\n"
    "  --seed N      the first round's seed; the next have N + 1 and so on (from the clock)\n"
    "  --round N     repeat the round with this seed. Its choices repeat; its timing does not\n";

/* PATIENCE is the seconds after which a round counts as hung, or what is still held as leaked. */
enum { LAPS = 10, MOST_ITEMS = 4096, PATIENCE = 120 };

static struct {
    const char *name;
    void (*run)(dice_t *dice, run_t all);
    totals_t totals;
} kinds[] = {{.name = "C pools", .run = pool_round}, {.name = "C queues", .run = queue_round}};

static uint64_t seconds = 5, first_seed, rounds;
static bool repeats;

/* How to repeat the current round. It is written beforehand, since a signal handler prints it. */
static char advice[128];

static _Noreturn void give_up(const char *why) {
    if (write(STDERR_FILENO, why, strlen(why)) < 0 ||
        write(STDERR_FILENO, advice, strlen(advice)) < 0)
        _exit(1);
    abort();
}

_Noreturn void fail(const char *file, int line, const char *text, long long value) {
    fprintf(stderr, "%s:%d: %s is %lld\n", file, line, text, value);
    give_up("The soak FAILED.\n");
}

static void on_alarm(int signal_number) {
    (void)signal_number;
    give_up("HANG: the soak FAILED.\n");
}

static void run_round(void) {
    static record_t book[MOST_ITEMS];
    dice_t dice = {first_seed + (repeats ? 0 : rounds)};
    snprintf(advice, sizeof advice, "  make soak-c SOAK_C='--round %" PRIu64 "'\n", dice.state);
    dice = fork_dice(&dice);
    size_t kind = one_in(&dice, 3);
    run_t all = {book, any_size(&dice, MOST_ITEMS)};
    memset(book, 0, all.count * sizeof *book);

    alarm(PATIENCE);
    kinds[kind].run(&dice, all);
    alarm(0);
    totals_t totals = audit(all);
    for (int fate = 0; fate < FATES; fate++) kinds[kind].totals.of[fate] += totals.of[fate];
    rounds++;
}

/* A lap has a thread of its own, so that the memory cached for that thread is freed at its end. */
static void *run_lap(void *unused) {
    int64_t end = weir_now() + (int64_t)seconds * (WEIR_SECOND / LAPS);
    while (weir_now() < end) run_round();
    return unused;
}

/* Threads that nobody joins, such as the timer's, need a moment to go. */
static footprint_t settle(footprint_t start) {
    int64_t end = weir_now() + PATIENCE * WEIR_SECOND;
    footprint_t now;
    while (exceeds(now = footprint_now(), start)) {
        if (weir_now() > end) {
            fprintf(stderr,
                    "LEAK: from %zu to %zu bytes, %zu to %zu threads and %zu to %zu descriptors\n",
                    start.heap, now.heap, start.threads, now.threads, start.descriptors,
                    now.descriptors);
            exit(1);
        }
        usleep(1000);
    }
    return now;
}

static bool parse_options(char **args) {
    first_seed = (uint64_t)weir_now();
    for (; args[0]; args += 2) {
        if (!args[1] || args[1][0] < '0' || args[1][0] > '9') return false;
        char *end;
        errno = 0;
        uint64_t number = strtoull(args[1], &end, 10);
        if (*end || errno) return false;
        if (!strcmp(args[0], "--seconds") && number > 0 && number <= INT32_MAX) seconds = number;
        else if (!strcmp(args[0], "--seed")) first_seed = number, repeats = false;
        else if (!strcmp(args[0], "--round")) first_seed = number, repeats = true;
        else return false;
    }
    return true;
}

static void report(void) {
    printf("\n%-16s%12s%12s%12s%12s%12s\n", "", "ran", "refused", "overflow", "expired",
           "cancelled");
    for (size_t kind = 0; kind < sizeof kinds / sizeof *kinds; kind++) {
        printf("%-16s", kinds[kind].name);
        for (int fate = RAN; fate < FATES; fate++)
            printf("%12" PRIu64, kinds[kind].totals.of[fate]);
        printf("\n");
    }
    printf("None lost, none twice, no hang, no leak.\n");
}

int main(int argc, char **argv) {
    if (argc < 1 || !parse_options(argv + 1)) {
        fputs(usage, stderr);
        return 2;
    }
    signal(SIGALRM, on_alarm);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("Seed %" PRIu64 "\n", first_seed);
    footprint_t start = footprint_now();
    for (int lap = 0; lap < LAPS; lap++) {
        pthread_t thread;
        OK(pthread_create(&thread, NULL, run_lap, NULL));
        OK(pthread_join(thread, NULL));
        printf("%8" PRIu64 " rounds of the C API   heap %6zu KiB\n", rounds,
               settle(start).heap >> 10);
    }
    report();
    return 0;
}
