/*
 * Starts the epoll example afresh for each test, and is its clients.
 *
 * Usage: epoll_client SERVER GATED_SERVER [valgrind OPTION...]
 *
 * GATED_SERVER is the example linked with epoll_gate.c. What the server has left unread, and whether
 * it sleeps, come from /proc. A server that spins never sleeps, and so meets the watchdog.
 */

#include "../c/harness.h"

#ifdef __linux__

#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* The example's settings. When it is full it holds a request from each of HELD clients. */
enum { WORKERS = 2, CAPACITY = 4, HELD = WORKERS + CAPACITY + 1, MAX_CLIENTS = 512 };
#define WORK_GRACE (3 * WEIR_SECOND)
#define CLIENT_GRACE (5 * WEIR_SECOND)

#define MALFORMED "error: expected a number from 0 to 1000000"
#define TOO_LONG "error: the line is too long"
#define STOPPING "error: the server is stopping"

enum { LATECOMERS = 5, CROWD = HELD + LATECOMERS };

static char *plain, *gated, **wrapper;

static struct {
    pid_t pid;
    int port, gate;
    FILE *output;
    int64_t signalled_at;
    long served, answered, refused, resumed, peak;
} server;

/* The server, from outside --------------------------------------------------------------------- */

static size_t list_proc(const char *pattern, glob_t *paths) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", server.pid, pattern);
    OK(glob(path, 0, NULL, paths));
    return paths->gl_pathc;
}

static int open_descriptors(void) {
    glob_t paths;
    int count = list_proc("fd/*", &paths);
    globfree(&paths);
    return count;
}

/* The sum of the threads' context switches, or -1 if one of them is awake. */
static long switches(void) {
    glob_t paths;
    long sum = 0, count;
    bool awake = false;
    for (size_t i = 0, threads = list_proc("task/*/status", &paths); i < threads; i++) {
        char line[256], state;
        FILE *status = fopen(paths.gl_pathv[i], "r");
        CHECK(status);
        while (fgets(line, sizeof line, status)) {
            if (sscanf(line, "State: %c", &state) == 1) {
                CHECK(state != 'Z');
                awake |= state != 'S';
            }
            if (sscanf(line, "voluntary_ctxt_switches: %ld", &count) == 1) sum += count;
        }
        fclose(status);
    }
    globfree(&paths);
    return awake ? -1 : sum;
}

/* Threads are looked at one by one, so it takes several looks to show that all slept at once. */
static bool asleep(void) {
    long first = switches();
    return first >= 0 && switches() == first && switches() == first;
}

/* The receive queue of the server's socket for that port, or with 0 of its listener; -1 if none. */
static long receive_queue(int client_port) {
    char line[256];
    unsigned address, local, remote, queued;
    long found = -1;
    FILE *table = fopen("/proc/net/tcp", "r");
    CHECK(table);
    while (found < 0 && fgets(line, sizeof line, table)) {
        unsigned state;
        if (sscanf(line, "%*d: %x:%x %*x:%x %x %*x:%x", &address, &local, &remote, &state, &queued) == 5 &&
            address == htonl(INADDR_LOOPBACK) && (int)local == server.port &&
            (int)remote == client_port && state != 6 /* TIME_WAIT */) {
            found = queued;
        }
    }
    fclose(table);
    return found;
}

/* How many bytes have reached the server from this client, and have not been read. */
static long unread(int fd) {
    struct sockaddr_in address;
    long bytes;
    OK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    AWAIT((bytes = receive_queue(ntohs(address.sin_port))) >= 0); /* a changing table may skip a row */
    return bytes;
}

static void start(char *program) {
    int input[2], output[2];
    char line[128];
    OK(pipe2(input, O_CLOEXEC));
    OK(pipe2(output, O_CLOEXEC));
    CHECK((server.pid = fork()) >= 0);
    if (server.pid == 0) {
        char *command[32] = {NULL};
        int words = 0;
        for (; wrapper[words] && words < 29; words++) command[words] = wrapper[words];
        command[words] = program, command[words + 1] = "0";
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* a failed test leaves no server behind */
        signal(SIGPIPE, SIG_DFL);
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execvp(command[0], command);
        _exit(127);
    }
    close(input[0]);
    close(output[1]);
    server.gate = input[1];
    server.signalled_at = 0;
    CHECK(server.output = fdopen(output[0], "r"));
    CHECK(fgets(line, sizeof line, server.output));
    CHECK_EQ(sscanf(line, "listening on 127.0.0.1:%d", &server.port), 1);
    AWAIT(receive_queue(0) >= 0 && asleep()); /* on that address, and not on all of them */
}

static void open_gate(void) {
    if (server.gate >= 0) OK(close(server.gate));
    server.gate = -1;
}

static void signal_server(int signal_number) {
    server.signalled_at = weir_now();
    OK(kill(server.pid, signal_number));
}

static bool past(int64_t grace) { return server.signalled_at && weir_now() - server.signalled_at > grace; }

/* Stops the server unless the test has, and reads its counts. */
static void finish(void) {
    int status;
    open_gate();
    if (!server.signalled_at) signal_server(SIGTERM);
    CHECK_EQ(waitpid(server.pid, &status, 0), server.pid);
    CHECK_EQ(status, 0);
    CHECK_EQ(fscanf(server.output, "%ld served, %ld answered, %ld refused, %ld resumed, at most %ld queued",
                    &server.served, &server.answered, &server.refused, &server.resumed, &server.peak), 5);
    fclose(server.output);
    CHECK(server.peak <= CAPACITY);
    CHECK_EQ(server.resumed, server.refused);
}

/* A client ------------------------------------------------------------------------------------- */

static int dial(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(server.port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(fd >= 0);
    OK(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){16384}, sizeof(int)));
    OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    return fd;
}

static void say_bytes(int fd, const char *bytes, size_t count) {
    CHECK_EQ(send(fd, bytes, count, MSG_NOSIGNAL), count);
}

static void say(int fd, const char *text) { say_bytes(fd, text, strlen(text)); }

static void say_many(int fd, char byte, size_t count) {
    char *bytes = malloc(count);
    CHECK(bytes);
    say_bytes(fd, memset(bytes, byte, count), count);
    free(bytes);
}

/* Sends the requests from `first` on, in one piece. */
static void ask(int fd, int first, int count) {
    char text[4096] = "";
    for (int i = 0, length = 0; i < count; i++) length += sprintf(text + length, "%d\n", first + i);
    say(fd, text);
}

/* Waits until all that was said has reached the server, and it has done all that it will. */
static void settle(int fd) {
    int unacknowledged;
    AWAIT(ioctl(fd, TIOCOUTQ, &unacknowledged) == 0 && unacknowledged == 0);
    AWAIT(asleep());
}

static void expect(int fd, const char *wanted) {
    char line[128];
    size_t length = 0;
    for (;; length++) {
        CHECK(length < sizeof line);
        CHECK_EQ(recv(fd, &line[length], 1, 0), 1);
        if (line[length] == '\n') break;
    }
    line[length] = '\0';
    if (strcmp(line, wanted) == 0 || (past(WORK_GRACE) && strcmp(line, STOPPING) == 0)) return;
    fprintf(stderr, "%s: got \"%s\", not \"%s\"\n", current_test, line, wanted);
    _exit(1);
}

/* Expects the answers to ask(), which it finds with a sieve. */
static void expect_answers(int fd, int first, int count) {
    char wanted[64], *composite = calloc(first + count, 1);
    CHECK(composite);
    for (int n = 0, primes = 0; n < first + count; n++) {
        if (n >= first) {
            sprintf(wanted, "%d primes below %d", primes, n);
            expect(fd, wanted);
        }
        if (n < 2 || composite[n]) continue;
        primes++;
        for (int multiple = 2 * n; multiple < first + count; multiple += n) composite[multiple] = 1;
    }
    free(composite);
}

/* Nothing more comes, and the connection is not reset before the grace is over. */
static void expect_end(int fd) {
    char byte;
    ssize_t count = recv(fd, &byte, 1, 0);
    CHECK(count == 0 || (count < 0 && errno == ECONNRESET && past(CLIENT_GRACE)));
    close(fd);
}

static void hang_up(int fd) {
    OK(shutdown(fd, SHUT_WR));
    expect_end(fd);
}

/* Fills a gated server with HELD clients. The latecomers that follow must not be read. */
static void overfill(int fds[CROWD], int requests) {
    for (int i = 0; i < CROWD; i++) {
        fds[i] = dial();
        ask(fds[i], 100 + 20 * i, requests);
        settle(fds[i]);
        CHECK_EQ(unread(fds[i]), i < HELD ? 0 : 4 * requests);
    }
}

/* The tests ------------------------------------------------------------------------------------ */

static void answers_every_request_once(void) {
    enum { CLIENTS = 24, REQUESTS = 100 };
    int fds[CLIENTS];
    start(plain);
    for (int i = 0; i < CLIENTS; i++) fds[i] = dial();
    for (int i = 0; i < CLIENTS; i++) ask(fds[i], i * REQUESTS, REQUESTS);
    for (int i = 0; i < CLIENTS; i++) expect_answers(fds[i], i * REQUESTS, REQUESTS);
    for (int i = 0; i < CLIENTS; i++) hang_up(fds[i]);
    finish();
    CHECK_EQ(server.served, CLIENTS * REQUESTS);
    CHECK_EQ(server.answered, CLIENTS * REQUESTS);
}

static void stops_reading_and_resumes_in_turn(void) {
    enum { REQUESTS = 20 };
    int fds[CROWD];
    start(gated);
    overfill(fds, REQUESTS);
    /* Each result makes room for one request. The first clients have more, but must queue again. */
    for (int next = HELD; next < CROWD; next++) {
        CHECK_EQ(write(server.gate, "", 1), 1);
        AWAIT(asleep());
        for (int i = HELD; i < CROWD; i++) CHECK_EQ(unread(fds[i]), i <= next ? 0 : 4 * REQUESTS);
    }
    open_gate();
    for (int i = 0; i < CROWD; i++) expect_answers(fds[i], 100 + 20 * i, REQUESTS);
    AWAIT(asleep()); /* although room_fd is readable now */
    for (int i = 0; i < CROWD; i++) hang_up(fds[i]);
    finish();
    CHECK_EQ(server.answered, CROWD * REQUESTS);
    CHECK(server.refused > LATECOMERS);
    CHECK_EQ(server.peak, CAPACITY);
}

static void takes_bad_and_odd_input(void) {
    const char *malformed[] = {"\n",   "\r\n",    "ten\n",     "-1\n",       "1 2\n",
                               "1x\n", "1\r\r\n", "1000001\n", "\377\376\n", "99999999999999999999999\n"};
    start(plain);
    int fd = dial();
    for (size_t i = 0; i < sizeof malformed / sizeof *malformed; i++) {
        say(fd, malformed[i]);
        expect(fd, MALFORMED);
    }
    say_bytes(fd, "1\0002\n", 4);
    expect(fd, MALFORMED);
    say(fd, "1000000\r\n1");
    expect(fd, "78498 primes below 1000000");
    settle(fd);
    say(fd, "00\n"); /* the rest of a line */
    expect(fd, "25 primes below 100");

    size_t lengths[] = {127, 128, 129, 256, 100000};
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        say_many(fd, '0', lengths[i]);
        say(fd, "\n10\n");
        expect(fd, lengths[i] < 128 ? "0 primes below 0" : TOO_LONG);
        expect(fd, "4 primes below 10");
    }
    hang_up(fd);

    /* Last lines with no newline. */
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++) {
        say_many(fd = dial(), '0', lengths[i]);
        OK(shutdown(fd, SHUT_WR));
        expect(fd, lengths[i] < 128 ? "0 primes below 0" : TOO_LONG);
        expect_end(fd);
    }
    finish();
}

/* Clients close, reset and half-close at each step: running, queued, refused and not yet read. */
static void outlives_clients_that_leave(void) {
    for (int way = 0; way < 3; way++) {
        int fds[CROWD];
        start(gated);
        int descriptors = open_descriptors();
        overfill(fds, 5);
        for (int i = 0; i < CROWD; i++) {
            struct linger reset = {.l_onoff = way == 1};
            OK(setsockopt(fds[i], SOL_SOCKET, SO_LINGER, &reset, sizeof reset));
            OK(way == 2 ? shutdown(fds[i], SHUT_WR) : close(fds[i]));
        }
        AWAIT(asleep());
        open_gate();
        for (int i = 0; way == 2 && i < CROWD; i++) {
            expect_answers(fds[i], 100 + 20 * i, 5);
            expect_end(fds[i]);
        }
        AWAIT(open_descriptors() == descriptors);
        finish();
    }
}

static void drains_on_sigterm(void) {
    int fds[CROWD];
    start(gated);
    int idle = dial();
    say(idle, "12"); /* half a line is no request */
    settle(idle);
    overfill(fds, 5);
    for (int i = 0; i < CROWD; i++) say_many(fds[i], '\n', 10000); /* never read as requests */
    signal_server(SIGTERM);
    expect_end(idle);
    CHECK_EQ(receive_queue(0), -1);  /* the listener has gone */
    OK(kill(server.pid, SIGINT));    /* a second signal changes nothing */
    open_gate();
    for (int i = 0; i < CROWD; i++) {
        if (i < HELD) expect_answers(fds[i], 100 + 20 * i, 5);
        expect_end(fds[i]);
    }
    finish();
    CHECK_EQ(server.served, HELD * 5);
    CHECK_EQ(server.answered, HELD * 5);
}

static void a_slow_drain_still_answers(void) {
    int fds[CROWD];
    start(gated);
    int idle = dial();
    overfill(fds, 2);
    signal_server(SIGTERM);
    expect_end(idle);
    int64_t began = weir_now();
    AWAIT(weir_now() - began > CLIENT_GRACE + WEIR_SECOND / 4);
    open_gate();
    for (int i = 0; i < CROWD; i++) {
        if (i < HELD) expect_answers(fds[i], 100 + 20 * i, 1), expect(fds[i], STOPPING);
        expect_end(fds[i]);
    }
    finish();
    CHECK_EQ(server.answered, HELD * 2);
}

/* The answers to these empty lines are several times what the sockets' buffers hold. */
static void clients_that_do_not_read_hold_up_nobody(void) {
    enum { LINES = 8000 };
    start(plain);
    int late = dial(), never = dial(), other = dial();
    say_many(late, '\n', LINES);
    say_many(never, '\n', LINES);
    settle(late);
    settle(never);
    CHECK(unread(late) > 0 && unread(never) > 0);
    ask(other, 100, 3);
    expect_answers(other, 100, 3);
    hang_up(other);
    for (int i = 0; i < LINES; i++) expect(late, MALFORMED);
    hang_up(late);
    signal_server(SIGINT);
    finish();
    CHECK(server.served < 2 * LINES);
    close(never);
}

/* The server can take `room` clients. The next waits, and is served once one has left. */
static void check_room_for(int room) {
    static int fds[MAX_CLIENTS + 1];
    for (int i = 0; i <= room; i++) ask(fds[i] = dial(), 100, 1);
    for (int i = 0; i < room; i++) expect_answers(fds[i], 100, 1);
    settle(fds[room]);
    CHECK_EQ(unread(fds[room]), 4);
    hang_up(fds[0]);
    expect_answers(fds[room], 100, 1);
    for (int i = 1; i <= room; i++) hang_up(fds[i]);
}

static void limits_its_clients(void) {
    start(plain);
    check_room_for(MAX_CLIENTS);
    finish();
}

static void survives_running_out_of_descriptors(void) {
    struct rlimit limit;
    start(plain);
    OK(prlimit(server.pid, RLIMIT_NOFILE, NULL, &limit));
    /* The limit is on the numbers, and an inherited descriptor may have a high one. */
    limit.rlim_cur = 0;
    for (int room = 0; room < 3; limit.rlim_cur++) {
        char path[64], target;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", server.pid, (int)limit.rlim_cur);
        room += readlink(path, &target, 1) < 0;
    }
    OK(prlimit(server.pid, RLIMIT_NOFILE, &limit, NULL));
    check_room_for(3);
    finish();
}

int main(int argc, char **argv) {
    CHECK(argc >= 3);
    plain = argv[1], gated = argv[2], wrapper = &argv[3];
    RUN(answers_every_request_once);
    RUN(stops_reading_and_resumes_in_turn);
    RUN(takes_bad_and_odd_input);
    RUN(outlives_clients_that_leave);
    RUN(drains_on_sigterm);
    RUN(limits_its_clients);
    if (!*wrapper) RUN(survives_running_out_of_descriptors); /* valgrind has a limit of its own */
    RUN(a_slow_drain_still_answers);
    RUN(clients_that_do_not_read_hold_up_nobody);
    return 0;
}

#endif /* __linux__ */
