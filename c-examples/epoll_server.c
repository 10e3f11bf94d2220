/*
 * Backpressure in an event loop: one thread serves every connection with epoll, a bounded pool does
 * the work, and while the pool is full the loop reads nothing, so TCP slows the clients. Linux only.
 *
 * Usage: epoll_server [PORT]   on 127.0.0.1; the default is 7070, and 0 takes any free port
 *
 * Each line is a request and gets one line back, in order: "100" gets "25 primes below 100".
 *
 * A connection has one request in progress at most, so its memory is fixed, and one that does not
 * read its answers holds up only itself. It is always at exactly one step of this cycle:
 *
 *   awaits input -> awaits its turn -> is in the pool -> writes the answer -> awaits its turn ...
 *
 * Sockets are watched with EPOLLONESHOT, so at the middle steps epoll says nothing of them, not even
 * that the client has gone. Thus the loop never frees a connection that a worker is using.
 *
 * SIGTERM or SIGINT drains: no more requests are read, and those that have been are answered.
 * The server exits when every client has closed, or CLIENT_GRACE is over.
 *
 * A real server would have a larger pool, and would close connections that stay idle.
 */

#define _GNU_SOURCE /* for accept4 */

#include <arpa/inet.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "must.h"

enum { WORKERS = 2, CAPACITY = 4, MAX_CLIENTS = 512, MAX_NUMBER = 1000000, TICK_MS = 100 };

/* From the signal: when requests get an error in place of work, and when slow clients are cut off. */
#define WORK_GRACE (3 * WEIR_SECOND)
#define CLIENT_GRACE (5 * WEIR_SECOND)

/* MUST for a system call, which gives -1 and sets errno. */
#define MUST_SYS(call) ((call) < 0 ? (perror(#call), exit(1)) : (void)0)

typedef struct client_t {
    LIST_ENTRY(client_t) in_clients;
    STAILQ_ENTRY(client_t) in_turns;
    int fd;
    uint32_t awaits; /* EPOLLIN, EPOLLOUT, or 0 if it is not watched */
    bool ended;      /* the client will send no more */
    bool too_long;   /* the start of the first line has been thrown away */
    bool too_late;   /* WORK_GRACE is over */
    char input[128], answer[64];
    size_t received, sent;
} client_t;

static pool_t pool;
static weir_queue_t *results;

/* Only the loop uses these. */
static LIST_HEAD(, client_t) clients = LIST_HEAD_INITIALIZER(clients);
static STAILQ_HEAD(, client_t) turns = STAILQ_HEAD_INITIALIZER(turns);
static int epoll_fd, listen_fd, signal_fd, results_fd, room_fd;
static int client_count, in_pool;
static bool pool_full, stopping;
static int64_t stopped_at;
static uint64_t answered, resumed;

/* Returns the number, or -1 unless the text is one from 0 to `max`. */
static long parse_number(const char *text, size_t length, long max) {
    long number = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9') return -1;
        number = number * 10 + (text[i] - '0');
        if (number > max) return -1;
    }
    return length > 0 ? number : -1;
}

/* The pool's side ------------------------------------------------------------------------------ */

static int count_primes(int limit) {
    int primes = 0;
    for (int n = 2; n < limit; n++) {
        int divisor = 2;
        while (divisor * divisor <= n && n % divisor != 0) divisor++;
        primes += divisor * divisor > n;
    }
    return primes;
}

/* Replaces the client's first line with an answer, and hands the client back to the loop. */
static void serve(void *arg) {
    client_t *client = arg;
    char *newline = memchr(client->input, '\n', client->received);
    size_t length = newline - client->input;
    bool crlf = length > 0 && newline[-1] == '\r';
    int limit = parse_number(client->input, length - crlf, MAX_NUMBER);

    if (client->too_late) {
        strcpy(client->answer, "error: the server is stopping\n");
    } else if (client->too_long) {
        strcpy(client->answer, "error: the line is too long\n");
    } else if (limit < 0) {
        sprintf(client->answer, "error: expected a number from 0 to %d\n", MAX_NUMBER);
    } else {
        sprintf(client->answer, "%d primes below %d\n", count_primes(limit), limit);
    }
    client->sent = 0;
    client->too_long = false;
    client->received -= length + 1;
    memmove(client->input, newline + 1, client->received);
    MUST(weir_queue_send(results, client, 0)); /* there is room for every client */
}

/* The loop's side ------------------------------------------------------------------------------ */

static void watch(int operation, int fd, uint32_t events, void *tag) {
    struct epoll_event event = {.events = events, .data.ptr = tag};
    MUST_SYS(epoll_ctl(epoll_fd, operation, fd, &event));
}

static void await(client_t *client, uint32_t event) {
    client->awaits = event;
    watch(EPOLL_CTL_MOD, client->fd, event | EPOLLONESHOT, client);
}

static void close_client(client_t *client) {
    LIST_REMOVE(client, in_clients);
    client_count--;
    close(client->fd);
    free(client);
}

/* Returns false if it has run out of something, such as descriptors, and must be called again. */
static bool accept_client(void) {
    client_t *client = client_count < MAX_CLIENTS ? calloc(1, sizeof *client) : NULL;
    if (!client) return false;
    client->fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client->fd >= 0) {
        LIST_INSERT_HEAD(&clients, client, in_clients);
        client_count++;
        client->awaits = EPOLLIN;
        watch(EPOLL_CTL_ADD, client->fd, EPOLLIN | EPOLLONESHOT, client);
    } else {
        bool none_waiting = errno == EAGAIN;
        free(client);
        if (!none_waiting) return false;
    }
    watch(EPOLL_CTL_MOD, listen_fd, EPOLLIN | EPOLLONESHOT, &listen_fd);
    return true;
}

static bool has_request(client_t *client) { return memchr(client->input, '\n', client->received); }

/* Reads once, so that a fast sender cannot hold the loop. */
static void read_input(client_t *client) {
    if (stopping) {
        /* All is answered. To close with input unread would reset the connection and could lose
         * those answers. So end the output, and throw input away until the client closes. */
        char unwanted[4096];
        shutdown(client->fd, SHUT_WR);
        ssize_t count = recv(client->fd, unwanted, sizeof unwanted, 0);
        client->ended = count == 0 || (count < 0 && errno != EAGAIN);
        return;
    }
    if (client->received == sizeof client->input) {
        client->too_long = true;
        client->received = 0;
    }
    size_t space = sizeof client->input - client->received;
    ssize_t count = recv(client->fd, client->input + client->received, space, 0);
    client->ended = count == 0 || (count < 0 && errno != EAGAIN);
    if (count > 0) client->received += count;
    if (count == 0 && (client->received > 0 || client->too_long)) {
        client->input[client->received++] = '\n'; /* the last line had none */
    }
}

/* Submits one request of each waiting client, first come first served, until the pool is full.
 * Sockets are read nowhere else, and that is the backpressure. */
static void take_turns(void) {
    while (!pool_full && !STAILQ_EMPTY(&turns)) {
        client_t *client = STAILQ_FIRST(&turns);
        if (!has_request(client) && !client->ended) read_input(client);
        if (!has_request(client)) {
            STAILQ_REMOVE_HEAD(&turns, in_turns);
            if (client->ended) close_client(client);
            else await(client, EPOLLIN);
            continue;
        }
        client->too_late = stopping && weir_now() - stopped_at > WORK_GRACE;
        int result = pool_submit_timeout(&pool, serve, client, 0);
        if (result == EAGAIN) {
            /* The client stays first. The refusal has cleared room_fd, so there is no need to read it. */
            pool_full = true;
            watch(EPOLL_CTL_MOD, room_fd, EPOLLIN | EPOLLONESHOT, &room_fd);
            return;
        }
        MUST(result);
        STAILQ_REMOVE_HEAD(&turns, in_turns); /* a worker has the client, but never touches its links */
        in_pool++;
    }
}

static void write_answer(client_t *client) {
    size_t left = strlen(client->answer) - client->sent;
    ssize_t count = send(client->fd, client->answer + client->sent, left, MSG_NOSIGNAL);
    if (count == (ssize_t)left) {
        answered++;
        STAILQ_INSERT_TAIL(&turns, client, in_turns);
    } else if (count >= 0 || errno == EAGAIN) {
        if (count > 0) client->sent += count;
        await(client, EPOLLOUT);
    } else {
        close_client(client);
    }
}

static void on_client(client_t *client) {
    bool writing = client->awaits == EPOLLOUT;
    client->awaits = 0;
    if (writing) write_answer(client);
    else STAILQ_INSERT_TAIL(&turns, client, in_turns);
}

/* Receives until EAGAIN, which clears results_fd. */
static void on_results(void) {
    for (void *client; weir_queue_recv(results, &client, 0) == 0; in_pool--) write_answer(client);
}

static void on_signal(void) {
    stopping = true;
    stopped_at = weir_now();
    close(listen_fd);
    client_t *client;
    LIST_FOREACH(client, &clients, in_clients) {
        if (client->awaits == EPOLLIN) shutdown(client->fd, SHUT_WR); /* it is owed nothing */
    }
}

static bool drained(void) {
    if (!stopping || in_pool > 0 || pool_full) return false;
    return client_count == 0 || weir_now() - stopped_at > CLIENT_GRACE;
}

static void run_loop(void) {
    bool must_accept = false;
    while (!drained()) {
        struct epoll_event events[64];
        /* Nothing signals a free descriptor or the end of the grace, so those are polled for. */
        int count = epoll_wait(epoll_fd, events, 64, must_accept || stopping ? TICK_MS : -1);
        if (count < 0 && errno != EINTR) MUST(errno);
        for (int i = 0; i < count; i++) {
            void *tag = events[i].data.ptr;
            if (tag == &listen_fd) must_accept = true;
            else if (tag == &signal_fd) on_signal();
            else if (tag == &results_fd) on_results();
            else if (tag == &room_fd) pool_full = false, resumed++;
            else on_client(tag);
        }
        take_turns();
        if (must_accept && !stopping) must_accept = !accept_client();
    }
}

static void listen_on(uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int on = 1, unsent_bytes = 16384; /* or the kernel may hold megabytes for each client */
    MUST_SYS(listen_fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    MUST_SYS(setsockopt(listen_fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on));
    MUST_SYS(setsockopt(listen_fd, SOL_SOCKET, SO_SNDBUF, &unsent_bytes, sizeof unsent_bytes));
    MUST_SYS(bind(listen_fd, (struct sockaddr *)&address, size));
    MUST_SYS(listen(listen_fd, SOMAXCONN));
    MUST_SYS(getsockname(listen_fd, (struct sockaddr *)&address, &size));
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    fflush(stdout);
}

int main(int argc, char **argv) {
    long port = argc > 1 ? parse_number(argv[1], strlen(argv[1]), UINT16_MAX) : 7070;
    if (argc > 2 || port < 0) {
        fprintf(stderr, "usage: epoll_server [PORT], from 0 to 65535\n");
        return 2;
    }

    /* Blocked before any thread starts, so that only signal_fd gets them. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    MUST(pthread_sigmask(SIG_BLOCK, &stop, NULL));
    MUST_SYS(signal_fd = signalfd(-1, &stop, SFD_CLOEXEC));
    listen_on((uint16_t)port);

    /* Weir makes its descriptors when first asked, so ask before clients can use them all up. */
    pool_options_t options = {.size = sizeof options, .workers = WORKERS, .capacity = CAPACITY};
    MUST(pool_init_with(&pool, &options));
    MUST(pool_room_fd(&pool, &room_fd));
    MUST(weir_queue_new(MAX_CLIENTS, NULL, &results));
    MUST(weir_queue_fd(results, &results_fd));

    MUST_SYS(epoll_fd = epoll_create1(EPOLL_CLOEXEC));
    watch(EPOLL_CTL_ADD, listen_fd, EPOLLIN | EPOLLONESHOT, &listen_fd);
    watch(EPOLL_CTL_ADD, signal_fd, EPOLLIN | EPOLLONESHOT, &signal_fd);
    watch(EPOLL_CTL_ADD, results_fd, EPOLLIN, &results_fd);
    watch(EPOLL_CTL_ADD, room_fd, 0, &room_fd); /* silent until a submit is refused */
    run_loop();

    close(epoll_fd); /* first, since the shutdown closes room_fd */
    close(signal_fd);
    MUST(pool_shutdown(&pool));
    weir_queue_free(results); /* only now is no worker still inside a send */
    while (!LIST_EMPTY(&clients)) close_client(LIST_FIRST(&clients));

    pool_stats_t stats = {.size = sizeof stats};
    MUST(pool_stats(&pool, &stats));
    printf("%" PRIu64 " served, %" PRIu64 " answered, %" PRIu64 " refused, %" PRIu64 " resumed, "
           "at most %" PRIu64 " queued\n",
           stats.completed, answered, stats.rejected, resumed, stats.peak);
    return 0;
}
