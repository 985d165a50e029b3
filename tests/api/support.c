#include "support.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

int64_t query_result;

void expect_status(rnn_status got, rnn_status wanted, const char *const *texts, const char *file,
                   int line) {
    bool right = got == wanted;
    for (; right && texts && *texts; texts++) right = strstr(rnn_last_error(), *texts) != NULL;
    if (right) return;
    print_error("got %s, expected %s; the last error is: %s\n", rnn_constant_name(got),
                rnn_constant_name(wanted), rnn_last_error());
    _fail(file, line);
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("\"%s\" is not in: %s", part, text);
}

__attribute__((constructor)) static void choose_tests(void) {
    cmocka_set_test_filter(getenv("RNN_TEST_FILTER"));
    cmocka_set_skip_filter(getenv("RNN_TEST_SKIP"));
}

static int number_from_environment(const char *name, int least) {
    const char *text = getenv(name);
    const int number = text ? (int)strtol(text, NULL, 10) : least;
    return number > least ? number : least;
}

int test_device(void) { return number_from_environment("RNN_TEST_DEVICE", 0); }
int sweep_stride(void) { return number_from_environment("RNN_TEST_STRIDE", 1); }

const char *committed_model(const char *name) {
    static char path[4096];
    const char *folder = getenv("RNN_TEST_COMMITTED");
    snprintf(path, sizeof path, "%s/%s", folder ? folder : COMMITTED_MODELS, name);
    return path;
}

bool on_opencl(void) { return getenv("RNN_TEST_DEVICE") != NULL; }

static rnn_engine *used_engine;

void use_engine(rnn_engine *engine) { used_engine = engine; }

rnn_engine *test_engine(void) {
    if (used_engine) return used_engine;
    static rnn_engine *engine;
    /* A CPU engine is made anew, to read the environment. An OpenCL one keeps its programs. */
    if (on_opencl() && engine) return engine;
    rnn_engine_destroy(engine);
    OK(rnn_engine_create(on_opencl() ? RNN_ENGINE_OPENCL : RNN_ENGINE_CPU, test_device(), &engine));
    return engine;
}

int narrowest_isa(void) {
    if (getenv("RNN_TEST_FROM_AVX512") == NULL) return RNN_ISA_PORTABLE;
    assert_int_equal(widest_isa(), RNN_ISA_AVX512); /* or a loop over them would check nothing */
    return RNN_ISA_AVX512;
}

int widest_isa_for(int precision) {
    const int widest = (int)QUERY(rnn_engine_query, test_engine(), RNN_ENGINE_MAX_ISA);
    const bool suits_amx =
        precision == RNN_BF16 || precision == RNN_INT8 || precision == RNN_STATIC_INT8;
    return widest == RNN_ISA_AMX && !suits_amx ? RNN_ISA_AVX512 : widest;
}

rnn_plan *create_plan_for(Purpose purpose, const rnn_model *model, int isa, int threads) {
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, RNN_OPTION_MAX_ISA, isa));
    OK(rnn_options_set(options, RNN_OPTION_THREADS, threads));
    OK(rnn_options_set(options, RNN_OPTION_TRAINING, purpose != INFERENCE));
    OK(rnn_options_set(options, RNN_OPTION_RECOMPUTE, purpose == RECOMPUTING));
    OK(rnn_options_set(options, RNN_OPTION_FORCE_PRECISION, 1));
    OK(rnn_plan_create(test_engine(), model, options, &plan));
    rnn_options_destroy(options);
    if (isa != RNN_ISA_BEST) assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_ISA), isa);
    return plan;
}

rnn_plan *create_plan(const rnn_model *model, int isa, int threads) {
    return create_plan_for(INFERENCE, model, isa, threads);
}

rnn_session *session_on(rnn_plan *plan) {
    rnn_session *session = NULL;
    OK(rnn_session_create(plan, &session));
    return session;
}

rnn_session *create_session(const rnn_model *model, int isa, int threads) {
    rnn_plan *plan = create_plan(model, isa, threads);
    rnn_session *session = session_on(plan);
    rnn_plan_destroy(plan);
    return session;
}

rnn_tensor *wrap(int type, void *data, int64_t outer, int64_t middle, int64_t width) {
    const int64_t shape[] = {outer, middle, width};
    const int lacking = (outer == NO_AXIS) + (middle == NO_AXIS);
    rnn_tensor *tensor = NULL;
    OK(rnn_tensor_wrap(test_engine(), type, shape + lacking, NULL, 3 - lacking, data,
                       llabs(outer * middle * width), &tensor));
    return tensor;
}

void seed_random(unsigned seed) { srand48(seed); }
int random_below(int bound) { return (int)(drand48() * bound); }
float random_between(float least, float most) { return least + (float)drand48() * (most - least); }

float *random_floats(int64_t count, float scale) {
    float *values = calloc(count + 1, sizeof *values);
    for (int64_t index = 0; index < count; index++) values[index] = random_between(-scale, scale);
    return values;
}

#ifdef _WIN32
static size_t page_bytes(void) { return 4096; }

static char *map_before_a_guard(size_t size) {
    void *range = non_null(VirtualAlloc(NULL, size + page_bytes(), MEM_RESERVE, PAGE_NOACCESS));
    return non_null(VirtualAlloc(range, size, MEM_COMMIT, PAGE_READWRITE));
}

static void unmap(void *pages, size_t size __attribute__((unused))) {
    VirtualFree(pages, 0, MEM_RELEASE);
}
#else
static size_t page_bytes(void) { return getpagesize(); }

static char *map_before_a_guard(size_t size) {
    char *pages =
        mmap(NULL, size + page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(pages != MAP_FAILED);
    assert_int_equal(mprotect(pages + size, page_bytes(), PROT_NONE), 0);
    return pages;
}

static void unmap(void *pages, size_t size) { munmap(pages, size + page_bytes()); }
#endif

static size_t bytes_in_whole_pages(int64_t count) {
    return (count * sizeof(float) / page_bytes() + 1) * page_bytes();
}

void *guarded_allocate(int64_t count) {
    const size_t size = bytes_in_whole_pages(count);
    char *pages = map_before_a_guard(size);
    memset(pages, 0xFF, size);
    return pages + size - count * sizeof(float);
}

void guarded_free(void *buffer, int64_t count) {
    const size_t size = bytes_in_whole_pages(count);
    unsigned char *pages = (unsigned char *)buffer + count * sizeof(float) - size;
    for (const unsigned char *before = pages; before != buffer; before++)
        if (*before != 0xFF) fail_msg("memory before a buffer was written");
    unmap(pages, size);
}

double decibels(const float *got, const float *wanted, int64_t count) {
    double signal = 0;
    double noise = 0;
    for (int64_t index = 0; index < count; index++) {
        signal += pow(wanted[index], 2);
        noise += pow((double)got[index] - wanted[index], 2);
    }
    return noise == 0 ? INFINITY : 10 * log10(signal / noise);
}

void assert_close(const char *what, const float *got, const double *wanted, int64_t count) {
    double largest = 1;
    for (int64_t index = 0; index < count; index++) largest = fmax(largest, fabs(wanted[index]));
    for (int64_t index = 0; index < count; index++)
        if (!(fabs(got[index] - wanted[index]) <= 2e-5 * largest))
            fail_msg("%s[%" PRId64 "] is %.9g; expected %.9g", what, index, got[index],
                     wanted[index]);
}
