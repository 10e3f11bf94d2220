/* A user's program, for the packaging checks. */

#include <stdio.h>
#include <weir.h>

enum { TASKS = 100 };

static void mark(void *slot)
{
    ++*(int *)slot;
}

int main(void)
{
    int runs[TASKS] = {0};
    int once = 0;
    pool_t pool;

    if (pool_init(&pool, 2) != 0)
        return 1;
    for (int i = 0; i < TASKS; i++)
        pool_submit(&pool, mark, &runs[i]);
    if (pool_shutdown(&pool) != 0)
        return 1;
    for (int i = 0; i < TASKS; i++)
        once += runs[i] == 1;

    printf("header %d.%d.%d, library %s, %d tasks\n", WEIR_VERSION_MAJOR, WEIR_VERSION_MINOR,
           WEIR_VERSION_PATCH, weir_version(), once);
    return 0;
}
