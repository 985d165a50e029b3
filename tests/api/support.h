/* What every suite needs: assertions on statuses, seeded numbers, and guarded buffers. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <rnn_c.h>

#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define TEST(name) static void name(void **unused __attribute__((unused)))

#define OK(call) expect_status((call), RNN_OK, NULL, __FILE__, __LINE__)
/* The message must contain each of the given texts. */
#define REFUSED(call, status, ...)                                                                 \
    expect_status((call), (status), (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
void expect_status(rnn_status got, rnn_status wanted, const char *const *texts, const char *file,
                   int line);

/* QUERY(rnn_plan_query, plan, RNN_PLAN_ISA) */
#define QUERY(function, ...) (OK(function(__VA_ARGS__, &query_result)), +query_result)
extern int64_t query_result;

/* Returns its argument. Unlike cmocka's assertion, analyzers can see that it stops at NULL. */
static inline void *non_null(void *pointer) {
    assert_non_null(pointer);
    if (!pointer) abort();
    return pointer;
}

void assert_contains(const char *text, const char *part);

/* The CPU, or the OpenCL device whose number is in RNN_TEST_DEVICE. The caller does not destroy it.
 * RNN_TEST_FILTER, a pattern with * and ?, chooses among a suite's tests. */
rnn_engine *test_engine(void);
bool on_opencl(void);
int test_device(void);
/* In place of that engine, or with NULL no longer. */
void use_engine(rnn_engine *engine);

/* The tests cover every instruction set that this CPU has for inference in a precision. */
int widest_isa_for(int precision);
static inline int widest_isa(void) { return widest_isa_for(RNN_F32); }
/* An emulator is slow, so under RNN_TEST_FROM_AVX512 they leave out those that need none. */
int narrowest_isa(void);
#define FOR_EACH_ISA_FOR(precision, isa)                                                           \
    for (int isa = narrowest_isa(); (isa) <= widest_isa_for(precision); (isa)++)
#define FOR_EACH_ISA(isa) FOR_EACH_ISA_FOR(RNN_F32, isa)

/* Every layer that has a product takes it in the model's precision. */
rnn_plan *create_plan(const rnn_model *model, int isa, int threads);
rnn_session *create_session(const rnn_model *model, int isa, int threads);
typedef enum { INFERENCE, TRAINING, RECOMPUTING } Purpose;
rnn_plan *create_plan_for(Purpose purpose, const rnn_model *model, int isa, int threads);
rnn_session *session_on(rnn_plan *plan);

/* A dense tensor. One of a lower rank lacks its first axes. */
enum { NO_AXIS = -1 };
rnn_tensor *wrap(int type, void *data, int64_t outer, int64_t middle, int64_t width);

/* The path of a file in tests/models. It holds until the next call. */
const char *committed_model(const char *name);

/* An OpenCL driver takes seconds to compile each new network, so RNN_TEST_STRIDE thins the sweeps.
 */
int sweep_stride(void);
#define FOR_EACH_SEED(seed, count) for (int seed = 0; (seed) < (count); (seed) += sweep_stride())

void seed_random(unsigned seed);
int random_below(int bound);
float random_between(float least, float most);
float *random_floats(int64_t count, float scale);

/* Sanitizers cannot see into generated code, so these end at an unmapped page. They hold NaN. */
void *guarded_allocate(int64_t count);
void guarded_free(void *buffer, int64_t count);

/* Signal to noise. */
double decibels(const float *got, const float *wanted, int64_t count);
/* Within the promised 2e-5 x max(1, the largest expected value). */
void assert_close(const char *what, const float *got, const double *wanted, int64_t count);

#endif
