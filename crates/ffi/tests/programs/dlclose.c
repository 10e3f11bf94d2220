/* Loads the library, uses it from a thread, and unloads it before that thread exits. */

#include "../c/harness.h"

#include <dlfcn.h>
#include <sys/wait.h>

static const char *path;

static void find(void *library, const char *name, void *function) {
    void *found = dlsym(library, name);
    CHECK(found);
    memcpy(function, &found, sizeof found);
}

static void count(void *counter) { counter_add(counter, 1); }

static void *load_use_and_unload(void *done) {
    int (*init)(pool_t *, int), (*submit)(pool_t *, pool_task_fn, void *), (*shutdown)(pool_t *);
    pool_t pool;
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    find(library, "pool_init", &init);
    find(library, "pool_submit", &submit);
    find(library, "pool_shutdown", &shutdown);
    CHECK_EQ(init(&pool, -1), EINVAL); /* touches this thread's last error */
    OK(init(&pool, 2));
    OK(submit(&pool, count, done));
    OK(shutdown(&pool));
    OK(dlclose(library));
    return NULL;
}

static void many_times_over(void) {
    counter_t done = COUNTER_INIT;
    for (int i = 0; i < 50; i++) join_thread(start_thread(load_use_and_unload, &done));
    CHECK_EQ(counter_get(&done), 50);
    pid_t child = fork(); /* runs whatever fork handler the library left behind */
    if (child == 0) _exit(0);
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

/* First, while no thread-local destructor could be what keeps it. */
static void the_library_stays_mapped(void) {
    CHECK(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    OK(dlclose(library));
    CHECK(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    path = argv[1];
    RUN(the_library_stays_mapped);
    RUN(many_times_over);
    return 0;
}
