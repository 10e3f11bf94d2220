/* What has no meaning on Windows gives ENOTSUP, and changes nothing. */

#include "../c/pool_fixtures.h"

static void descriptors_and_signal_masks_are_refused(void) {
    pool_t pool;
    int fd = -1;
    weir_queue_t *queue = new_queue(1, NULL);
    CHECK_EQ(weir_queue_fd(queue, &fd), ENOTSUP);
    CHECK_EQ(weir_queue_room_fd(queue, &fd), ENOTSUP);
    weir_queue_free(queue);

    pool_options_t options = {.size = sizeof options, .block_signals = 1};
    CHECK_EQ(pool_init_with(&pool, &options), ENOTSUP);
    CHECK_EQ(live_threads(), 1);
    OK(pool_init(&pool, 1));
    CHECK_EQ(pool_room_fd(&pool, &fd), ENOTSUP);
    OK(pool_shutdown(&pool));
    CHECK_EQ(fd, -1);
    CHECK(strstr(weir_strerror(ENOTSUP), "not supported"));
}

int main(void) {
    RUN(descriptors_and_signal_masks_are_refused);
    return 0;
}
