// moodycamel's blocking queue, unbounded, with the tokens that its manual recommends for speed.
#include "peer.h"

#include <concurrentqueue/blockingconcurrentqueue.h>

#include <optional>
#include <thread>
#include <vector>

namespace {

// A task without a function tells a worker to stop.
struct task {
    peer_task_fn function;
    void *arg;
};

// A token must not outlive its queue. A submitter's ends in peer_finish, and a worker's with its thread.
thread_local std::optional<moodycamel::ProducerToken> producer;

} // namespace

struct peer {
    moodycamel::BlockingConcurrentQueue<task> queue;
    std::vector<std::thread> workers;
};

static void work(peer *pool)
{
    moodycamel::ConsumerToken consumer(pool->queue);
    for (;;) {
        task next{};
        pool->queue.wait_dequeue(consumer, next);
        if (!next.function)
            return;
        next.function(next.arg);
    }
}

peer *peer_start(int workers, size_t)
{
    peer *pool = new peer;
    for (int i = 0; i < workers; i++)
        pool->workers.emplace_back(work, pool);
    return pool;
}

void peer_submit(peer *pool, peer_task_fn function, void *arg)
{
    if (!producer)
        producer.emplace(pool->queue);
    peer_require(pool->queue.enqueue(*producer, task{function, arg}), "enqueue");
}

void peer_finish(peer *)
{
    producer.reset();
}

// The queue keeps no order between producers, so a worker may stop before every task has run.
void peer_stop(peer *pool)
{
    for (size_t i = 0; i < pool->workers.size(); i++)
        peer_require(pool->queue.enqueue(task{}), "enqueue");
    for (std::thread &worker : pool->workers)
        worker.join();
    delete pool;
}
