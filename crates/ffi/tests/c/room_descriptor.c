/* The descriptors that tell an event loop of room. Needs Linux. */

#include "pool_fixtures.h"

#include <fcntl.h>

static pool_t pool;

static void a_queues_is_readable_for_room_or_a_close(void) {
    int before = open_descriptors(), fd, again;
    weir_queue_t *queue = new_queue(1, NULL);
    OK(weir_queue_send(queue, ITEM(1), 0));
    CHECK_EQ(weir_queue_send(queue, ITEM(2), 0), EAGAIN);
    CHECK_EQ(open_descriptors(), before);
    OK(weir_queue_room_fd(queue, &fd));
    OK(weir_queue_room_fd(queue, &again));
    CHECK(fd == again && (fcntl(fd, F_GETFD) & FD_CLOEXEC));
    CHECK_EQ(readable(fd, 0), 0);
    CHECK_EQ(take(queue), 1);
    CHECK_EQ(readable(fd, 0), 1);
    OK(weir_queue_send(queue, ITEM(2), 0));
    CHECK_EQ(weir_queue_send(queue, ITEM(3), 0), EAGAIN);
    CHECK(!readable(fd, 0) && !weir_queue_is_closed(queue));
    OK(weir_queue_close(queue));
    CHECK(readable(fd, 0) && weir_queue_is_closed(queue));
    weir_queue_free(queue);
    CHECK_EQ(open_descriptors(), before);
}

static void a_pools_is_readable_for_room_or_a_shutdown(void) {
    int before = open_descriptors(), fd;
    hold_t first = HOLD_INIT, second = HOLD_INIT;
    OK(pool_init_with(&pool, &(pool_options_t){.size = sizeof(pool_options_t), .workers = 1, .capacity = 1}));
    hold_workers(&pool, &first, 1);
    OK(pool_room_fd(&pool, &fd));
    CHECK_EQ(readable(fd, 0), 1);
    OK(pool_submit(&pool, be_held, &second));
    CHECK_EQ(pool_submit_timeout(&pool, log_run, ITEM(1), 0), EAGAIN);
    CHECK_EQ(readable(fd, 0), 0);
    let_go(&first);
    CHECK_EQ(readable(fd, -1), 1);
    OK(pool_submit_timeout(&pool, log_run, ITEM(1), 0));
    CHECK_EQ(pool_submit_timeout(&pool, log_run, ITEM(2), 0), EAGAIN);
    CHECK_EQ(readable(fd, 0), 0);
    CHECK_EQ(pool_shutdown_timeout(&pool, 0), EAGAIN);
    CHECK_EQ(readable(fd, 0), 1);
    let_go(&second);
    OK(pool_shutdown(&pool));
    LOGGED(ran, "1");
    CHECK_EQ(open_descriptors(), before);
}

static void an_inherited_pool_has_none(void) {
    int fd;
    CHECK_EQ(pool_room_fd(&pool, &fd), ECHILD);
}

static void bad_input_is_reported(void) {
    weir_queue_t *timer;
    int fd;
    OK(weir_timer_after(AGES, &timer));
    INVALID(weir_queue_room_fd(timer, &fd), "timer");
    INVALID(weir_queue_room_fd(NULL, &fd), "queue");
    INVALID(weir_queue_room_fd(timer, NULL), "fd");
    CHECK(!weir_queue_is_closed(timer) && !weir_queue_is_closed(NULL));
    weir_queue_free(timer);
    INVALID(pool_room_fd(NULL, &fd), "pool");
    OK(pool_init(&pool, 1));
    INVALID(pool_room_fd(&pool, NULL), "fd");
    in_a_child(an_inherited_pool_has_none);
    OK(pool_shutdown(&pool));
    CHECK_EQ(pool_room_fd(&pool, &fd), EPIPE);
}

int main(void) {
    RUN(a_queues_is_readable_for_room_or_a_close);
    RUN(a_pools_is_readable_for_room_or_a_shutdown);
    RUN(bad_input_is_reported);
    return 0;
}
