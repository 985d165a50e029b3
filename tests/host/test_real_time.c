/* After rnn_session_reserve, a one-thread session must not allocate, lock, enter the kernel or
 * touch a new page. This counts all four, on a new thread, with the library opened by dlopen.
 * usage: test_real_time LIBRARY ISA PRECISION */
#include <rnn_c.h>

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STEPS = 120, BATCH = 100, UNITS = 20, CLASSES = 7, MODELS = 2 };

typedef struct {
    long allocations, locks, system_calls, new_pages;
} Counts;
static volatile Counts counts;

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_memalign(size_t, size_t);
void *malloc(size_t size) { return counts.allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return counts.allocations++, __libc_calloc(count, size); }
void *aligned_alloc(size_t alignment, size_t size) {
    return counts.allocations++, __libc_memalign(alignment, size);
}
int pthread_mutex_lock(pthread_mutex_t *mutex) {
    counts.locks++;
    while (pthread_mutex_trylock(mutex) != 0) continue;
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static void count_system_call(int signal __attribute__((unused))) { counts.system_calls++; }

/* Turns this thread's system calls into signals, but for those that the counting needs. */
static void trap_system_calls(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrusage, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    signal(SIGSYS, count_system_call);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){sizeof filter / sizeof *filter, filter});
}

static Counts counts_so_far(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    counts.new_pages = usage.ru_minflt + usage.ru_majflt;
    return counts;
}

/* clang-format off */
#define FUNCTIONS(X)                                                                               \
    X(engine_create) X(model_create) X(model_add_embedding) X(model_add_recurrent)                 \
    X(model_add_dense) X(model_query_weights) X(model_set_weights) X(options_create)               \
    X(options_set) X(plan_create) X(session_create) X(session_reserve) X(session_reset)            \
    X(session_reset_row) X(session_set_state) X(session_get_state) X(session_set_row_state)        \
    X(session_get_row_state) X(session_set_lengths) X(session_set_attention) X(execute)            \
    X(execute_tokens)
/* clang-format on */
#define DECLARE(name) static __typeof__ (&rnn_##name)(name);
FUNCTIONS(DECLARE)

static rnn_session *sessions[MODELS];
static float numbers[STEPS * BATCH * UNITS];
static float output[STEPS * BATCH * UNITS];
static int32_t tokens[STEPS * BATCH];
static int32_t lengths[BATCH];
static rnn_status failures;

/* The first model streams numbers; the second reads tokens in both directions. */
static rnn_session *create_session(int reads_tokens, int isa, int precision) {
    rnn_engine *engine = NULL;
    rnn_model *model = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    failures |= engine_create(RNN_ENGINE_CPU, 0, &engine) | model_create(1, &model) |
                options_create(&options);
    failures |=
        reads_tokens ? model_add_embedding(model, 3, 4) : model_add_dense(model, 4, RNN_RELU);
    failures |= model_add_recurrent(model, RNN_CELL_LSTM, UNITS, 0,
                                    reads_tokens ? RNN_BIDIRECTIONAL_SUM : RNN_FORWARD);
    failures |= model_add_recurrent(model, RNN_CELL_AUGRU, UNITS, 0, RNN_FORWARD);
    failures |= model_add_dense(model, CLASSES, reads_tokens ? RNN_LOG_SOFTMAX : RNN_SOFTMAX);
    for (int at = 0; at < 4 * 2; at++) {
        for (int role = RNN_INPUT_WEIGHTS; role <= RNN_INITIAL_CELL; role++) {
            int64_t count = 0;
            if (model_query_weights(model, at / 2, at % 2, role, RNN_WEIGHTS_COUNT, &count) ==
                    RNN_OK &&
                count)
                failures |=
                    model_set_weights(model, at / 2, at % 2, role, RNN_ONNX, numbers, count);
        }
    }
    failures |=
        options_set(options, RNN_OPTION_THREADS, 1) | options_set(options, RNN_OPTION_MAX_ISA, isa);
    failures |= options_set(options, RNN_OPTION_PRECISION, precision) |
                options_set(options, RNN_OPTION_FORCE_PRECISION, 1);
    failures |= plan_create(engine, model, options, &plan);
    failures |= session_create(plan, &session);
    failures |= session_reserve(session, STEPS, BATCH);
    return session;
}

static void make_calls(int reads_tokens, int64_t steps, int64_t batch, int flags) {
    rnn_session *session = sessions[reads_tokens];
    const int64_t positions = steps * batch;
    const int64_t outputs =
        (flags & (RNN_LAST_STEP | RNN_FINAL_STATE) ? batch : positions) * CLASSES;
    for (int row = 0; row < batch; row++) lengths[row] = row * 7 % (int)(steps + 1);
    failures |= session_reset(session, 0);
    failures |= session_set_state(session, 2, RNN_HIDDEN, numbers, batch * UNITS);
    failures |= session_set_row_state(session, 2, RNN_HIDDEN, 0, numbers, UNITS);
    failures |= session_reset_row(session, batch - 1);
    failures |= session_set_lengths(session, lengths, batch);
    failures |= session_set_attention(session, numbers, positions);
    failures |= reads_tokens ? execute_tokens(session, steps, batch, tokens, positions, output,
                                              outputs, flags | RNN_CONTINUE)
                             : execute(session, steps, batch, numbers, positions, output, outputs,
                                       flags | RNN_CONTINUE);
    failures |= session_get_state(session, 2, RNN_HIDDEN, output, batch * UNITS);
    failures |= session_get_row_state(session, 2, RNN_HIDDEN, 0, output, UNITS);
}

static Counts before, after, after_control;
static _Atomic int finished;

/* A real-time thread brings its own stack in, and so must this one. */
__attribute__((noinline)) static void touch_stack(void) {
    volatile char stack[64 << 10];
    for (size_t at = 0; at < sizeof stack; at += 1024) stack[at] = 0;
}

static void *real_time_thread(void *unused) {
    const int sizes[][2] = {{1, 1}, {1, 5}, {STEPS, 1}, {50, 3}, {3, 17}, {STEPS, BATCH}, {0, 2}};
    const int flags[] = {0, RNN_USE_LENGTHS | RNN_BATCH_FIRST, RNN_LAST_STEP,
                         RNN_FINAL_STATE | RNN_USE_LENGTHS};
    touch_stack();
    void *volatile heap = malloc(1); /* so that an allocation needs no system call to succeed */
    free(heap);
    trap_system_calls();
    counts_so_far();
    before = counts_so_far();
    for (int at = 0; at < MODELS * 7 * 4; at++)
        make_calls(at % MODELS, sizes[at / 8][0], sizes[at / 8][1], flags[at / 2 % 4]);
    after = counts_so_far();

    /* Each counter must be able to count. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static volatile char untouched[1 << 20];
    pthread_mutex_lock(&mutex);
    getppid();
    untouched[sizeof untouched / 2] = 1;
    session_set_lengths(sessions[1], tokens, BATCH + 1);
    after_control = counts_so_far();
    for (finished = 1; finished;) continue; /* ending would take system calls */
    return unused;
}

static int report(const char *what, long start, long end, long control) {
    printf("%s: %ld\n", what, end - start);
    if (control == end) printf("the counter of %s does not work\n", what);
    return end != start || control == end;
}

int main(int argc, char **argv) {
    void *library = argc == 4 ? dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL) : NULL;
    if (!library) return 2;
#define FIND(name) (name) = (__typeof__(name))dlsym(library, "rnn_" #name);
    FUNCTIONS(FIND)
    for (int at = 0; at < STEPS * BATCH * UNITS; at++)
        output[at] = numbers[at] = (float)(at % 13 - 6) / 16;
    for (int at = 0; at < STEPS * BATCH; at++) lengths[at % BATCH] = tokens[at] = at % 3;
    for (int at = 0; at < MODELS; at++)
        sessions[at] =
            create_session(at, (int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
    before = after = counts;
    mlockall(MCL_CURRENT |
             MCL_ONFAULT); /* brings nothing in, but keeps the system from taking it */

    pthread_t thread = 0;
    pthread_create(&thread, NULL, real_time_thread, NULL);
    while (!finished) usleep(1000);
#define REPORT(field) report(#field, before.field, after.field, after_control.field)
    const int wrong =
        REPORT(allocations) + REPORT(locks) + REPORT(system_calls) + REPORT(new_pages);
    printf("failed calls: %s\n", failures ? "some" : "none");
    fflush(stdout);
    _exit(wrong || failures);
}
