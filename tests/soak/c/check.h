/* Checks that end the soak, and say which round to repeat. */

#ifndef CHECK_H
#define CHECK_H

/* Prints the failure and the current round's seed, and aborts. */
_Noreturn void fail(const char *file, int line, const char *text, long long value);

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition, 0))
#define CHECK_EQ(actual, expected) \
    check_equal(__FILE__, __LINE__, #actual ", which should be " #expected ",", \
                (long long)(actual), (long long)(expected))
#define OK(call) CHECK_EQ(call, 0)

static inline void check_equal(const char *file, int line, const char *text, long long actual,
                               long long expected) {
    if (actual != expected) fail(file, line, text, actual);
}

#endif /* CHECK_H */
