/*
 * The JNI side of Weir.java. Each function forwards one call, in one direction; every rule that the
 * TCK checks is kept by libweir. Items are numbers, and Java objects travel as contexts.
 */

#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir.h>

#define POINTER(number) ((void *)(intptr_t)(number))
#define NUMBER(pointer) ((jlong)(intptr_t)(pointer))
#define NATIVE(type, name, ...)                                                                    \
    JNIEXPORT type JNICALL Java_Weir_##name(JNIEnv *env, jclass weir, __VA_ARGS__)
#define UNUSED_JNI() (void)env, (void)weir

static JavaVM *vm;
static pthread_key_t attached;
static pool_t pool;

static void must(int result) {
    if (result == 0) return;
    fprintf(stderr, "bridge: %s %s\n", weir_strerror(result), weir_last_error());
    abort();
}

static void detach(void *env) {
    (void)env;
    (*vm)->DetachCurrentThread(vm);
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loaded_by, void *reserved) {
    (void)reserved;
    vm = loaded_by;
    must(pthread_key_create(&attached, detach));
    must(pool_init(&pool, 4));
    return JNI_VERSION_1_8;
}

/* ---- From Weir to Java ---- */

static JNIEnv *java(void) {
    void *env;
    if ((*vm)->GetEnv(vm, &env, JNI_VERSION_1_8) == JNI_EDETACHED) {
        must((*vm)->AttachCurrentThreadAsDaemon(vm, &env, NULL));
        must(pthread_setspecific(attached, env));
    }
    return env;
}

/* Calls a void method. Returns 1 if it throws, as the TCK's subscribers do to report a fault. */
static int call(jobject object, const char *name, const char *signature, ...) {
    JNIEnv *env = java();
    jclass class = (*env)->GetObjectClass(env, object);
    va_list arguments;
    va_start(arguments, signature);
    (*env)->CallVoidMethodV(env, object, (*env)->GetMethodID(env, class, name, signature),
                            arguments);
    va_end(arguments);
    int threw = (*env)->ExceptionCheck(env);
    if (threw) (*env)->ExceptionDescribe(env);
    (*env)->DeleteLocalRef(env, class);
    return threw;
}

static void on_subscribe(weir_subscription_t *subscription, void *signals) {
    call(signals, "onSubscribe", "(J)V", NUMBER(subscription));
}

static int on_next(void *item, void *signals) {
    return call(signals, "onNext", "(J)V", NUMBER(item));
}

static void on_error(int result, int error, void *signals) {
    JNIEnv *env = java();
    jstring text =
        (*env)->NewStringUTF(env, result == EINVAL ? weir_last_error() : weir_strerror(result));
    call(signals, "onError", "(ZILjava/lang/String;)V", result == EINVAL, error, text);
    (*env)->DeleteLocalRef(env, text);
}

static void on_complete(void *signals) { call(signals, "onComplete", "()V"); }

static void on_request(int64_t count, void *subscription) {
    call(subscription, "request", "(J)V", (jlong)count);
}

static void on_cancel(void *subscription) { call(subscription, "cancel", "()V"); }

static void release(void *object) {
    JNIEnv *env = java();
    (*env)->DeleteGlobalRef(env, object);
}

/* ---- Pipelines ---- */

static int negate(void *item, void **result, void *context) {
    (void)context;
    *result = POINTER(-NUMBER(item));
    return 0;
}

static int is_even(void *item, void *context) {
    (void)context;
    return NUMBER(item) % 2 == 0;
}

NATIVE(jlong, range, jlong count) {
    weir_stream_t *stream;
    UNUSED_JNI();
    must(weir_stream_range(0, count, &stream));
    return NUMBER(stream);
}

NATIVE(jlong, failed, jint error) {
    weir_publisher_t *publisher;
    weir_stream_t *stream;
    UNUSED_JNI();
    must(weir_publisher_new(NULL, &publisher));
    must(weir_publisher_close(publisher, error));
    must(weir_stream_from_publisher(publisher, 1, NULL, &stream));
    weir_publisher_free(publisher);
    return NUMBER(stream);
}

/* Filters, maps, buffers and takes: `count` items of an endless range. */
NATIVE(jlong, chain, jlong stream, jlong count) {
    UNUSED_JNI();
    must(weir_stream_filter(POINTER(stream), is_even, NULL));
    must(weir_stream_map(POINTER(stream), negate, NULL));
    must(weir_stream_on_backpressure_buffer(POINTER(stream), 4, NULL));
    must(weir_stream_take(POINTER(stream), count));
    return stream;
}

NATIVE(jlong, publishOn, jlong stream) {
    UNUSED_JNI();
    must(weir_stream_publish_on(POINTER(stream), &pool, 8));
    return stream;
}

NATIVE(jlong, parMap, jlong stream) {
    UNUSED_JNI();
    must(weir_stream_par_map(POINTER(stream), &pool, 8, negate, NULL));
    return stream;
}

NATIVE(jlong, share, jlong stream) {
    weir_publisher_t *publisher;
    UNUSED_JNI();
    must(weir_stream_share(POINTER(stream), &pool, &publisher));
    return NUMBER(publisher);
}

NATIVE(jlong, feed, jlong publisher, jint capacity) {
    weir_buffer_options_t options = {.size = sizeof options, .errors_first = 1};
    weir_stream_t *stream;
    UNUSED_JNI();
    must(weir_stream_from_publisher(POINTER(publisher), (size_t)capacity, &options, &stream));
    return NUMBER(stream);
}

/* ---- From Java to Weir ---- */

NATIVE(void, subscribe, jlong stream, jobject signals) {
    weir_subscriber_t subscriber = {sizeof subscriber, (*env)->NewGlobalRef(env, signals),
                                    on_subscribe, on_next, on_error, on_complete, release};
    (void)weir;
    must(weir_stream_subscribe(POINTER(stream), NULL, &subscriber));
}

NATIVE(void, request, jlong subscription, jlong count) {
    UNUSED_JNI();
    must(weir_subscription_request(POINTER(subscription), count));
}

NATIVE(void, cancel, jlong subscription) {
    UNUSED_JNI();
    must(weir_subscription_cancel(POINTER(subscription)));
}

/* Returns the inlet and its stream. */
NATIVE(jlongArray, inlet, jint prefetch) {
    weir_inlet_t *inlet;
    weir_stream_t *stream;
    (void)weir;
    must(weir_stream_inlet((size_t)prefetch, NULL, &inlet, &stream));
    jlong both[] = {NUMBER(inlet), NUMBER(stream)};
    jlongArray array = (*env)->NewLongArray(env, 2);
    (*env)->SetLongArrayRegion(env, array, 0, 2, both);
    return array;
}

NATIVE(void, inletSubscribe, jlong inlet, jobject subscription) {
    weir_upstream_t upstream = {sizeof upstream, (*env)->NewGlobalRef(env, subscription),
                                on_request, on_cancel, release};
    (void)weir;
    must(weir_inlet_subscribe(POINTER(inlet), &upstream));
}

NATIVE(void, inletNext, jlong inlet, jlong item) {
    UNUSED_JNI();
    must(weir_inlet_next(POINTER(inlet), POINTER(item)));
}

NATIVE(void, inletClose, jlong inlet, jint error) {
    UNUSED_JNI();
    must(weir_inlet_close(POINTER(inlet), error));
}
