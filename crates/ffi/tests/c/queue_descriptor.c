/* The descriptor that poll and epoll watch. Needs Linux. */

#include "fixtures.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>

static int descriptor_of(weir_queue_t *queue) {
    int fd;
    OK(weir_queue_fd(queue, &fd));
    return fd;
}

static void it_is_readable_for_an_item_or_a_close(void) {
    int before = open_descriptors();
    weir_queue_t *queue = new_queue(4, NULL);
    OK(weir_queue_send(queue, ITEM(1), 0));
    CHECK_EQ(open_descriptors(), before);
    int fd = descriptor_of(queue);
    CHECK_EQ(descriptor_of(queue), fd);
    CHECK(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    CHECK_EQ(readable(fd, 0), 1);
    CHECK_EQ(take(queue), 1);
    CHECK_EQ(try_take(queue, 0), EAGAIN);
    CHECK_EQ(readable(fd, 0), 0);
    OK(weir_queue_close(queue));
    CHECK_EQ(readable(fd, 0), 1);
    weir_queue_free(queue);
    CHECK_EQ(open_descriptors(), before);
}

static void *send_many_and_close(void *queue) {
    for (int i = 0; i < 2000; i++) OK(weir_queue_send(queue, ITEM(i), WEIR_FOREVER));
    OK(weir_queue_close(queue));
    return NULL;
}

static void an_edge_follows_every_eagain(void) {
    const size_t flavours[] = {0, 1, 16, WEIR_UNBOUNDED};
    for (int i = 0; i < 4; i++) {
        weir_queue_t *queue = new_queue(flavours[i], NULL);
        struct epoll_event event = {.events = EPOLLIN | EPOLLET};
        int epoll = epoll_create1(0), next = 0, result = EAGAIN;
        OK(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor_of(queue), &event));
        pthread_t sender = start_thread(send_many_and_close, queue);
        while (result == EAGAIN) {
            CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
            for (void *item; (result = weir_queue_recv(queue, &item, 0)) == 0;)
                CHECK_EQ(NUMBER(item), next++);
        }
        CHECK_EQ(result, EPIPE);
        CHECK_EQ(next, 2000);
        join_thread(sender);
        close(epoll);
        weir_queue_free(queue);
    }
}

static void a_timer_has_one_too(void) {
    weir_queue_t *timer;
    OK(weir_timer_after(BRIEFLY, &timer));
    CHECK_EQ(readable(descriptor_of(timer), -1), 1);
    OK(try_take(timer, 0));
    weir_queue_free(timer);
}

static void running_out_of_descriptors_is_reported(void) {
    weir_queue_t *queue = new_queue(1, NULL);
    struct rlimit usual;
    int fd;
    OK(getrlimit(RLIMIT_NOFILE, &usual));
    OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}));
    CHECK_EQ(weir_queue_fd(queue, &fd), EMFILE);
    OK(setrlimit(RLIMIT_NOFILE, &usual));
    CHECK_EQ(readable(descriptor_of(queue), 0), 0);
    weir_queue_free(queue);
}

int main(void) {
    RUN(it_is_readable_for_an_item_or_a_close);
    RUN(an_edge_follows_every_eagain);
    RUN(a_timer_has_one_too);
    RUN(running_out_of_descriptors_is_reported);
    return 0;
}
