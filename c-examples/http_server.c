/*
 * A job server that says "not now" at once rather than let a backlog grow. It uses libmicrohttpd.
 *
 * Usage: http_server [PORT]   on 127.0.0.1; the default is 8080, and 0 takes any free port
 *
 *   /jobs?ms=N&tenant=NAME   does N ms of work: 200, or 503 with Retry-After under overload
 *   /metrics                 the pool's statistics, for Prometheus
 *
 * Tenants share the workers equally, and one that sends too much is the only one to get 503. Requests
 * that name none count as one tenant. A real server would take the tenant from a client's credentials.
 *
 * SIGTERM or SIGINT drains: new jobs get 503, and accepted ones are run and answered.
 *
 * One thread serves every connection, and never waits for the pool. It suspends a job's connection,
 * and whoever settles the job resumes it. Weir either refuses, runs or drops each job, exactly
 * once, and so each request gets exactly one answer.
 */

#include <arpa/inet.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "must.h"

enum { WORKERS = 4, FIRST_BURST = 32, DEFAULT_MS = 10, MAX_MS = 5000, IDLE_CONNECTION_SECONDS = 30 };

/* After the drain, how long clients that are slow to read may keep the server up. */
#define GRACE (5 * WEIR_SECOND)

typedef struct job_t {
    struct MHD_Connection *connection;
    long ms;
    enum { READING, RAN, DROPPED } state;
    /* How many of two things have happened: the connection is suspended; the job is settled. */
    atomic_int steps;
} job_t;

static pool_t pool;
/* Requests for jobs whose answers have not been sent yet. */
static atomic_long unanswered;

static void sleep_ms(long ms) {
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * WEIR_MILLISECOND}, NULL);
}

/* Returns the number, or -1 unless the text is one from 0 to `max`. */
static long parse_number(const char *text, long max) {
    char *rest;
    long number = strtol(text, &rest, 10);
    return *text >= '0' && *text <= '9' && !*rest && number <= max ? number : -1;
}

/* FNV-1a. Two tenants with the same hash would share one key's part of the workers. */
static uint64_t key_of(const char *tenant, size_t length) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ (unsigned char)tenant[i]) * UINT64_C(0x100000001b3);
    }
    return hash;
}

/* The pool's side ------------------------------------------------------------------------------ */

/* The two steps race, and the second resumes the connection. After that the job may be freed. */
static void step(job_t *job) {
    if (atomic_fetch_add(&job->steps, 1) == 1) MHD_resume_connection(job->connection);
}

static void run_job(void *arg) {
    job_t *job = arg;
    sleep_ms(job->ms); /* stands for a database query or the like */
    job->state = RAN;
    step(job);
}

static void drop_job(pool_task_fn task, void *arg, int reason, void *context) {
    (void)task, (void)reason, (void)context;
    job_t *job = arg;
    job->state = DROPPED;
    step(job);
}

/* The connections' side ------------------------------------------------------------------------ */

static enum MHD_Result answer(struct MHD_Connection *connection, unsigned status, char *body,
                              const char *header, const char *value) {
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_COPY);
    if (!response) return MHD_NO;
    enum MHD_Result result = MHD_add_response_header(response, header, value);
    if (result == MHD_YES) result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result say(struct MHD_Connection *connection, unsigned status, char *body) {
    return answer(connection, status, body, "Content-Type", "text/plain");
}

static enum MHD_Result not_now(struct MHD_Connection *connection, char *why) {
    return answer(connection, MHD_HTTP_SERVICE_UNAVAILABLE, why, "Retry-After", "1");
}

static enum MHD_Result serve_metrics(struct MHD_Connection *connection) {
    char *text;
    if (weir_metrics_text(&(weir_named_t){.name = "jobs", .pool = &pool}, 1, &text) != 0) {
        return say(connection, MHD_HTTP_INTERNAL_SERVER_ERROR, "no metrics\n");
    }
    enum MHD_Result result =
        answer(connection, MHD_HTTP_OK, text, "Content-Type", WEIR_METRICS_CONTENT_TYPE);
    free(text);
    return result;
}

static enum MHD_Result submit(job_t *job) {
    const char *ms = MHD_lookup_connection_value(job->connection, MHD_GET_ARGUMENT_KIND, "ms");
    job->ms = ms ? parse_number(ms, MAX_MS) : DEFAULT_MS;
    if (job->ms < 0) return say(job->connection, MHD_HTTP_BAD_REQUEST, "ms must be 0 to 5000\n");

    pool_submit_options_t options = {.size = sizeof options};
    const char *tenant;
    size_t length;
    if (MHD_lookup_connection_value_n(job->connection, MHD_GET_ARGUMENT_KIND, "tenant",
                                      strlen("tenant"), &tenant, &length) == MHD_YES) {
        if (length == 0) return say(job->connection, MHD_HTTP_BAD_REQUEST, "tenant is empty\n");
        options.key = key_of(tenant, length);
    }

    int result = pool_submit_with(&pool, run_job, job, &options, 0);
    if (result != 0) return not_now(job->connection, result == EPIPE ? "stopping\n" : "busy\n");
    MHD_suspend_connection(job->connection);
    step(job);
    return MHD_YES;
}

/* Called with the headers, with each piece of the body, at its end, and again after a resume. */
static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body,
                                  size_t *body_size, void **request) {
    (void)unused, (void)version, (void)body;
    job_t *job = *request;
    if (!job) {
        if (strcmp(method, "GET") != 0 && strcmp(method, "POST") != 0) {
            return answer(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "", "Allow", "GET, POST");
        }
        if (strcmp(path, "/metrics") == 0) return serve_metrics(connection);
        if (strcmp(path, "/jobs") != 0) return say(connection, MHD_HTTP_NOT_FOUND, "not found\n");
        *request = job = calloc(1, sizeof *job);
        if (!job) return not_now(connection, "out of memory\n");
        job->connection = connection;
        unanswered++;
        return MHD_YES;
    }
    if (*body_size > 0) {
        *body_size = 0; /* these jobs take no input */
        return MHD_YES;
    }
    if (job->state == READING) return submit(job);
    if (job->state == DROPPED) return not_now(connection, "waited too long\n");
    return say(connection, MHD_HTTP_OK, "done\n");
}

/* Never called while a connection is suspended, so the pool no longer has the job. */
static void on_finished(void *unused, struct MHD_Connection *connection, void **request,
                        enum MHD_RequestTerminationCode how) {
    (void)unused, (void)connection, (void)how;
    if (!*request) return;
    free(*request);
    *request = NULL;
    unanswered--;
}

static struct MHD_Daemon *listen_on(uint16_t port) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG, port, NULL, NULL,
        on_request, NULL,
        MHD_OPTION_SOCK_ADDR, &address,
        MHD_OPTION_NOTIFY_COMPLETED, on_finished, NULL,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_CONNECTION_SECONDS,
        MHD_OPTION_END);
}

int main(int argc, char **argv) {
    long port = argc > 1 ? parse_number(argv[1], UINT16_MAX) : 8080;
    if (argc > 2 || port < 0) {
        fprintf(stderr, "usage: http_server [PORT], from 0 to 65535\n");
        return 2;
    }

    /* Blocked before any thread starts, so that only sigwait gets them. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    MUST(pthread_sigmask(SIG_BLOCK, &stop, NULL));

    pool_options_t options = {
        .size = sizeof options,
        .workers = WORKERS,
        .overflow = WEIR_FAIL,
        .target_wait_ns = 100 * WEIR_MILLISECOND, /* accept what can start in about this time */
        .max_wait_ns = 2 * WEIR_SECOND,           /* and if jobs turn slow, give up after this */
        .initial_limit = FIRST_BURST,             /* until the first jobs have been timed */
        .fair = 1,                                /* each tenant has a limit of its own */
        .on_drop = drop_job,
    };
    MUST(pool_init_with(&pool, &options));
    struct MHD_Daemon *daemon = listen_on((uint16_t)port);
    if (!daemon) {
        fprintf(stderr, "http_server: cannot listen on 127.0.0.1:%ld\n", port);
        MUST(pool_shutdown(&pool));
        return 1;
    }
    printf("listening on http://127.0.0.1:%d\n",
           MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);

    int signal_number;
    MUST(sigwait(&stop, &signal_number));
    MUST(pool_shutdown(&pool));
    for (int64_t end = weir_now() + GRACE; unanswered > 0 && weir_now() < end;) sleep_ms(1);
    MHD_stop_daemon(daemon);

    pool_stats_t stats = {.size = sizeof stats};
    MUST(pool_stats(&pool, &stats));
    printf("%" PRIu64 " accepted, %" PRIu64 " completed, %" PRIu64 " dropped\n", stats.accepted,
           stats.completed, stats.dropped);
    return 0;
}
