/*
 * Linked into the epoll example with --wrap=weir_queue_send, this lets a test hold the workers. Each
 * result waits for one byte of standard input, and none waits once that input has ended.
 */

#include <unistd.h>
#include <weir.h>

int __real_weir_queue_send(weir_queue_t *queue, void *item, int64_t timeout_ns);

int __wrap_weir_queue_send(weir_queue_t *queue, void *item, int64_t timeout_ns) {
    char byte;
    if (read(STDIN_FILENO, &byte, 1) < 0) return errno;
    return __real_weir_queue_send(queue, item, timeout_ns);
}
