/* Prometheus text from C. With an argument, it prints a page for a real parser to check. */

#include "pool_fixtures.h"

#define AWKWARD "say \"hi\"} 1\nC:\\new a\xc3\xb1o \xff\xc3"

static pool_t pool;
static weir_queue_t *queue, *timer;
static weir_publisher_t *publisher;
static weir_stream_t *stream;
static weir_monitor_t *monitor;
static char *text;

#define TEXT(...)                                      \
    weir_metrics_text((weir_named_t[]){__VA_ARGS__}, \
                      sizeof(weir_named_t[]){__VA_ARGS__} / sizeof(weir_named_t), &text)
#define LABELLED(...)                                            \
    weir_metrics_text_labelled((weir_labelled_t[]){__VA_ARGS__}, \
                               sizeof(weir_labelled_t[]){__VA_ARGS__} / sizeof(weir_labelled_t), &text)
#define LABELS(...) \
    (weir_label_t[]){__VA_ARGS__}, sizeof(weir_label_t[]){__VA_ARGS__} / sizeof(weir_label_t)
#define HAS(line) CHECK(strstr(text, "\n" line "\n"))

static void set_up(void) {
    counter_t done = COUNTER_INIT;
    OK(pool_init(&pool, 2));
    for (int i = 0; i < 5; i++) OK(pool_submit(&pool, count, &done));
    OK(pool_wait(&pool, AGES));
    OK(weir_queue_new(1, NULL, &queue));
    OK(weir_queue_send(queue, NULL, 0));
    CHECK_EQ(weir_queue_send(queue, NULL, 0), EAGAIN);
    OK(weir_timer_after(AGES, &timer));
    OK(weir_publisher_new(NULL, &publisher));
    OK(weir_stream_from_publisher(publisher, 8, NULL, &stream));
    OK(weir_stream_monitor(stream, &monitor));
    for (int i = 0; i < 3; i++) OK(weir_publisher_submit(publisher, NULL));
}

static void read_all(void) {
    OK(TEXT({.name = "x", .queue = queue}, {.name = "x", .pool = &pool},
            {.name = "x", .monitor = monitor}, {.name = "x", .publisher = publisher},
            {.name = AWKWARD, .queue = queue}, {.name = "timer", .queue = timer}));
}

static void read_all_labelled(void) {
    OK(LABELLED({{.name = "x", .queue = queue}, LABELS({"zone", AWKWARD}, {"shard", "1"})},
                {{.name = "x", .queue = timer}, LABELS({"shard", "2"}, {"zone", ""})},
                {{.name = AWKWARD, .queue = queue}, NULL, 0},
                {{.name = "x", .pool = &pool}, LABELS({"shard", "1"})},
                {{.name = "x", .monitor = monitor}, LABELS({"shard", "1"})},
                {{.name = "x", .publisher = publisher}, LABELS({"shard", "1"})}));
}

static void every_kind_is_reported(void) {
    read_all();
    HAS("weir_pool_completed_total{name=\"x\"} 5");
    HAS("weir_pool_limit{name=\"x\"} +Inf");
    HAS("weir_queue_rejected_total{name=\"x\"} 1");
    HAS("weir_queue_queued{name=\"timer\"} 0");
    HAS("weir_stream_queued{name=\"x\"} 3");
    HAS("weir_publisher_published_total{name=\"x\"} 3");
    HAS("weir_queue_queued{name=\"say \\\"hi\\\"} 1\\nC:\\\\new a\xc3\xb1o \\\\xff\\\\xc3\"} 1");
    free(text);
}

static void names_that_differ_only_in_bad_bytes_stay_apart(void) {
    OK(TEXT({.name = "\xfe", .queue = queue}, {.name = "\xff", .queue = queue}));
    HAS("weir_queue_queued{name=\"\\\\xfe\"} 1");
    free(text);
}

static void bad_input(void) {
    INVALID(TEXT({.name = "a", .pool = &pool}, {.name = "a", .pool = &pool}),
            "sources[1]: there is already a pool named \"a\"");
    CHECK(text == NULL);
    INVALID(TEXT({.name = "", .queue = queue}), "may not be empty");
    INVALID(TEXT({.queue = queue}), "sources[0].name is NULL");
    INVALID(TEXT({.name = "a"}), "exactly one");
    INVALID(TEXT({.name = "a", .pool = &pool, .queue = queue}), "exactly one");
    INVALID(TEXT({.name = "a", .pool = &pool, .reserved[2] = queue}), "reserved");
    INVALID(weir_metrics_text(NULL, 1, &text), "sources is NULL");
    INVALID(weir_metrics_text(NULL, 0, NULL), "text is NULL");
    INVALID(weir_metrics_text(&(weir_named_t){.name = "a"}, (size_t)-1, &text), "count");
}

static void every_kind_takes_labels(void) {
    read_all_labelled();
    HAS("weir_pool_completed_total{name=\"x\",shard=\"1\"} 5");
    CHECK(strstr(text, "\nweir_pool_run_duration_seconds_bucket{name=\"x\",shard=\"1\",le=\"60\"} "));
    HAS("weir_queue_queued{name=\"x\",shard=\"2\"} 0");
    HAS("weir_stream_queued{name=\"x\",shard=\"1\"} 3");
    HAS("weir_publisher_published_total{name=\"x\",shard=\"1\"} 3");
    HAS("weir_queue_queued{name=\"x\",shard=\"1\","
        "zone=\"say \\\"hi\\\"} 1\\nC:\\\\new a\xc3\xb1o \\\\xff\\\\xc3\"} 1");
    free(text);
}

static void bad_labels(void) {
    weir_named_t q = {.name = "q", .queue = queue};
    INVALID(LABELLED({q, LABELS({"a", "1"})}, {q, LABELS({"a", "1"})}),
            "sources[1]: there is already a queue named \"q\" with the same labels");
    CHECK(text == NULL);
    INVALID(LABELLED({q, LABELS({"a-b", "1"})}), "sources[0]: the label name \"a-b\" does not match");
    INVALID(LABELLED({q, LABELS({"a\xff", "1"})}), "does not match");
    INVALID(LABELLED({q, LABELS({"__a", "1"})}), "Prometheus reserves");
    INVALID(LABELLED({q, LABELS({"le", "1"})}), "Weir's own");
    INVALID(LABELLED({q, LABELS({"a", "1"}, {"a", "2"})}), "twice");
    INVALID(LABELLED({q, LABELS({"a", "1"}, {NULL, "2"})}), "sources[0].labels[1] needs a name");
    INVALID(LABELLED({q, LABELS({"a", NULL})}), "and a value");
    INVALID(LABELLED({q, NULL, 1}), "sources[0].labels is NULL");
    INVALID(LABELLED({q, &(weir_label_t){"a", "1"}, (size_t)-1}), "count");
    INVALID(LABELLED({{.name = "q"}, NULL, 0}), "exactly one");
    INVALID(weir_metrics_text_labelled(NULL, 1, &text), "sources is NULL");
    INVALID(weir_metrics_text_labelled(NULL, 0, NULL), "text is NULL");
}

static void nothing_gives_an_empty_page(void) {
    OK(weir_metrics_text(NULL, 0, &text));
    CHECK_EQ(strlen(text), 0);
    free(text);
}

static void a_pool_that_was_shut_down_is_left_out(void) {
    OK(pool_shutdown(&pool));
    read_all();
    CHECK(!strstr(text, "weir_pool_"));
    HAS("weir_queue_queued{name=\"x\"} 1");
    free(text);
}

int main(int argc, char **argv) {
    (void)argv;
    RUN(set_up);
    RUN(every_kind_is_reported);
    RUN(names_that_differ_only_in_bad_bytes_stay_apart);
    RUN(bad_input);
    RUN(every_kind_takes_labels);
    RUN(bad_labels);
    RUN(nothing_gives_an_empty_page);
    if (argc > 1) {
        read_all_labelled();
        fputs(text, stdout);
        free(text);
    }
    RUN(a_pool_that_was_shut_down_is_left_out);
    weir_monitor_free(monitor);
    weir_stream_free(stream);
    weir_publisher_free(publisher);
    weir_queue_free(timer);
    weir_queue_free(queue);
    return 0;
}
