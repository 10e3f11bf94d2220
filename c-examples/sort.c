/* A parallel merge sort: sort the two halves in a fork, and merge them. It always splits in the
 * middle, so the depth is logarithmic whatever the input. */

#include <string.h>

#include "must.h"

/* One thread sorts CUT_OFF numbers too quickly for a second to help. */
enum { COUNT = 100000, CUT_OFF = 2000 };

static pool_t pool;

/* Numbers to sort, and as much spare room for merging them. */
typedef struct span_t {
    int *numbers, *spare;
    size_t count;
} span_t;

static int compare(const void *left, const void *right) {
    int a = *(const int *)left, b = *(const int *)right;
    return (a > b) - (a < b);
}

/* `high` lies right after `low`, so whatever is left of it at the end is already in place. */
static void merge(span_t low, span_t high) {
    memcpy(low.spare, low.numbers, low.count * sizeof *low.numbers);
    for (size_t l = 0, h = 0; l < low.count;) {
        int *next = &low.numbers[l + h];
        if (h < high.count && high.numbers[h] < low.spare[l]) *next = high.numbers[h++];
        else *next = low.spare[l++];
    }
}

static void sort(void *arg) {
    span_t all = *(span_t *)arg;
    if (all.count <= CUT_OFF) {
        qsort(all.numbers, all.count, sizeof *all.numbers, compare);
        return;
    }
    size_t half = all.count / 2;
    span_t low = {all.numbers, all.spare, half};
    span_t high = {all.numbers + half, all.spare + half, all.count - half};
    MUST(pool_fork_join(&pool, sort, &low, sort, &high));
    merge(low, high);
}

int main(void) {
    static int numbers[COUNT], spare[COUNT], expected[COUNT];
    for (size_t i = 0; i < COUNT; i++) numbers[i] = expected[i] = rand();

    MUST(pool_init(&pool, 0));
    sort(&(span_t){numbers, spare, COUNT});
    MUST(pool_shutdown(&pool));

    qsort(expected, COUNT, sizeof *expected, compare);
    if (memcmp(numbers, expected, sizeof numbers) != 0) {
        fputs("the numbers are out of order\n", stderr);
        return 1;
    }
    printf("sorted %d numbers\n", COUNT);
    return 0;
}
