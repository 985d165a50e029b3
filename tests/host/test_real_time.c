/* After rnn_session_reserve or rnn_session_prepare, a one-thread session must not allocate, lock,
 * enter the kernel or touch a new page. This counts all four, on a new thread, with the library
 * opened by dlopen. RNN_TEST_ZOO may name a folder of published models, whose `frame` ones join in.
 * usage: test_real_time LIBRARY ISA PRECISION */
#include <rnn_c.h>

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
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

enum { STEPS = 120, BATCH = 100, UNITS = 20, CLASSES = 7, MODELS = 3 };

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
    X(execute_tokens) X(model_create_graph) X(model_add_port) X(model_add_constant)                \
    X(model_add_node) X(model_load) X(model_carry) X(model_get_port_count) X(model_get_port_name)  \
    X(model_query_port) X(model_get_port_shape) X(tensor_wrap) X(tensor_set_data) X(tensor_query)  \
    X(tensor_get_shape) X(session_bind_input) X(session_bind_output) X(session_set_carried)        \
    X(session_get_carried) X(session_prepare) X(session_run) X(session_copy_output) X(last_error)\
    X(model_set_step_axis) X(session_get_saved_bytes) X(session_save_state) X(session_restore_state)\
    X(model_initialize_weights) X(session_set_sampling) X(generate)
/* clang-format on */
#define DECLARE(name) static __typeof__ (&rnn_##name)(name);
FUNCTIONS(DECLARE)

static rnn_session *sessions[MODELS];
static float numbers[STEPS * BATCH * UNITS];
static float output[STEPS * BATCH * UNITS];
static int32_t tokens[STEPS * BATCH];
static int32_t lengths[BATCH];
static rnn_status failures;

static rnn_engine *engine;
static rnn_options *options;

static rnn_session *session_of(const rnn_model *model) {
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    failures |= plan_create(engine, model, options, &plan);
    failures |= session_create(plan, &session);
    return session;
}

/* The first model streams numbers; the second reads tokens in both directions. The third has a cell
 * that is compiled for each size. */
static rnn_session *create_session(int which) {
    const int reads_tokens = which == 1;
    rnn_model *model = NULL;
    failures |= model_create(1, &model);
    failures |=
        reads_tokens ? model_add_embedding(model, 3, 4) : model_add_dense(model, 4, RNN_RELU);
    failures |= model_add_recurrent(model, which == 2 ? RNN_CELL_LN_LSTM : RNN_CELL_LSTM, UNITS, 0,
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
    rnn_session *session = session_of(model);
    failures |= session_reserve(session, STEPS, BATCH);
    return session;
}

static void make_calls(int which, int64_t steps, int64_t batch, int flags) {
    const int reads_tokens = which == 1;
    rnn_session *session = sessions[which];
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

static rnn_session *writers[2];

static rnn_session *create_writer(int is_one_hot) {
    enum { VOCABULARY = 300 };
    rnn_model *model = NULL;
    failures |= model_create(is_one_hot ? VOCABULARY : 1, &model);
    if (!is_one_hot) failures |= model_add_embedding(model, VOCABULARY, 4);
    failures |= model_add_recurrent(model, RNN_CELL_GRU, UNITS, 0, RNN_FORWARD);
    failures |= model_add_dense(model, VOCABULARY, is_one_hot ? RNN_SOFTMAX : RNN_IDENTITY);
    failures |= model_initialize_weights(model, 0);
    rnn_session *session = session_of(model);
    failures |= session_reserve(session, STEPS, 1);
    return session;
}

static void write_tokens(rnn_session *session, int64_t top_k) {
    int32_t drawn[8];
    failures |= session_set_sampling(session, 0.8, top_k, 0.9, 1);
    failures |= generate(session, tokens, STEPS, -1, drawn, 8, &(int64_t){0}, 0);
}

enum { MOST_PORTS = 16, MOST_STREAMS = 64 };

/* Its tensor takes turns between two buffers, as an audio host's do. */
typedef struct {
    const char *name;
    enum { INPUT, OUTPUT, STATE } use;
    rnn_tensor *tensor;
    int64_t count;
    int64_t *buffers[2];
} Port;

static struct Stream {
    rnn_session *session;
    Port ports[MOST_PORTS];
    int port_count;
} streams[MOST_STREAMS];
static int stream_count;

static void provide_tensor(Port *port, int type, const int64_t *shape, int64_t rank) {
    port->count = 1;
    for (int axis = 0; axis < rank; axis++) port->count *= shape[axis];
    for (int turn = 0; turn < 2; turn++) {
        int64_t *buffer = port->buffers[turn] = malloc(port->count * sizeof *buffer);
        if (!buffer) abort();
        /* A lone s64 is a sample rate, and other integers are indices. */
        for (int64_t at = 0; at < port->count; at++) buffer[at] = rank == 0 ? 16000 : 1;
        for (int64_t at = 0; at < port->count && type == RNN_TYPE_F32; at++)
            ((float *)buffer)[at] = (float)((at + turn) % 13) / 16;
    }
    failures |=
        tensor_wrap(engine, type, shape, NULL, rank, port->buffers[0], port->count, &port->tensor);
}

/* An open size is `open`, but an input with two of them and no other is a frame of samples. */
static void add_input(rnn_session *session, const rnn_model *model, int index, int64_t open,
                      Port *port) {
    int64_t type = 0, rank = 0, partner = 0, shape[8] = {0};
    failures |= model_get_port_name(model, RNN_INPUT_PORT, index, &port->name) |
                model_query_port(model, RNN_INPUT_PORT, index, RNN_PORT_TYPE, &type) |
                model_query_port(model, RNN_INPUT_PORT, index, RNN_PORT_RANK, &rank) |
                model_query_port(model, RNN_INPUT_PORT, index, RNN_PORT_CARRIED_WITH, &partner);
    failures |= model_get_port_shape(model, RNN_INPUT_PORT, index, shape, rank);
    if (rank == 2 && shape[0] == -1 && shape[1] == -1) shape[1] = 576;
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] == -1) shape[axis] = open;
    provide_tensor(port, (int)type, shape, rank);
    port->use = partner == -1 ? INPUT : STATE;
    failures |= port->use == INPUT ? session_bind_input(session, port->name, port->tensor)
                                   : session_set_carried(session, port->name, port->tensor);
}

static void add_output(rnn_session *session, const rnn_model *model, int index, Port *port) {
    int64_t type = 0, rank = 0, shape[8] = {0};
    rnn_tensor *copy = NULL;
    failures |= model_get_port_name(model, RNN_OUTPUT_PORT, index, &port->name);
    failures |= session_copy_output(session, port->name, &copy);
    failures |=
        tensor_query(copy, RNN_TENSOR_TYPE, &type) | tensor_query(copy, RNN_TENSOR_RANK, &rank);
    failures |= tensor_get_shape(copy, shape, rank);
    provide_tensor(port, (int)type, shape, rank);
    port->use = OUTPUT;
}

static void prepare_stream(const rnn_model *model, int64_t open) {
    int64_t inputs = 0, outputs = 0, partner = 0;
    failures |= model_get_port_count(model, RNN_INPUT_PORT, &inputs) |
                model_get_port_count(model, RNN_OUTPUT_PORT, &outputs);
    if (stream_count == MOST_STREAMS || inputs + outputs > MOST_PORTS) abort();
    struct Stream *stream = streams + stream_count++;
    stream->session = session_of(model);
    for (int index = 0; index < inputs; index++)
        add_input(stream->session, model, index, open, stream->ports + stream->port_count++);
    failures |= session_prepare(stream->session);
    for (int index = 0; index < outputs; index++) {
        failures |=
            model_query_port(model, RNN_OUTPUT_PORT, index, RNN_PORT_CARRIED_WITH, &partner);
        if (partner == -1)
            add_output(stream->session, model, index, stream->ports + stream->port_count++);
    }
}

static void add_constant(rnn_model *model, const char *name, const int64_t *shape, int rank) {
    rnn_tensor *value = NULL;
    failures |= tensor_wrap(engine, RNN_TYPE_F32, shape, NULL, rank, numbers,
                            sizeof numbers / sizeof *numbers, &value);
    failures |= model_add_constant(model, name, value);
}

/* It has generated stages, a recurrent node, and the operators that are interpreted. */
static rnn_model *create_graph(void) {
    const char *nodes[][4] = {
        {"Conv", "x, filter", "filtered", "pads=[2, 0]"},
        {"MaxPool", "filtered", "pooled", "kernel_shape=[2], pads=[0, 1]"},
        {"Transpose", "pooled", "features", "perm=[2, 0, 1]"},
        {"GRU", "features, gates, gates, , , state", "sequence, next_state", NULL},
        {"Einsum", "sequence, sequence", "likeness", "equation=[sdbu,tdbu->bst]"},
        {"Softmax", "likeness", "attention", NULL},
        {"TopK", "attention, index", "best, places", NULL},
        {"Gather", "sequence, places", "picked", NULL},
        {"Sin", "picked", "wave", NULL},
        {"LayerNormalization", "wave, gain", "y", NULL},
    };
    rnn_model *model = NULL;
    failures |= model_create_graph(&model);
    for (size_t at = 0; at < sizeof nodes / sizeof *nodes; at++)
        failures |= model_add_node(model, nodes[at][0], nodes[at][1], nodes[at][2], nodes[at][3]);
    add_constant(model, "filter", (int64_t[]){UNITS, CLASSES, 3}, 3);
    add_constant(model, "gates", (int64_t[]){1, 3L * UNITS, UNITS}, 3);
    add_constant(model, "gain", (int64_t[]){UNITS}, 1);
    failures |=
        model_add_port(model, RNN_INPUT_PORT, "x", RNN_TYPE_F32, (int64_t[]){-1, CLASSES, -1}, 3);
    failures |=
        model_add_port(model, RNN_INPUT_PORT, "state", RNN_TYPE_F32, (int64_t[]){1, -1, UNITS}, 3);
    failures |= model_add_port(model, RNN_INPUT_PORT, "index", RNN_TYPE_S64, (int64_t[]){1}, 1);
    failures |= model_add_port(model, RNN_OUTPUT_PORT, "y", RNN_TYPE_F32, NULL, -1);
    failures |= model_add_port(model, RNN_OUTPUT_PORT, "places", RNN_TYPE_S64, NULL, -1);
    failures |= model_add_port(model, RNN_OUTPUT_PORT, "next_state", RNN_TYPE_F32, NULL, -1);
    failures |= model_carry(model, "next_state", "state");
    return model;
}

enum { STREAM_ROWS = 3, STREAM_STEPS = 46 };
static rnn_session *step_streams[2];

/* It has rings, a stride, a state, and an initial past to compute. The late one looks ahead. */
static rnn_session *create_step_stream(int is_late) {
    const char *nodes[][4] = {
        {"Conv", "x, filter", "wide", "pads=[20, 0], dilations=[7]"},
        {"Tanh", "wide", "bounded", NULL},
        {"MaxPool", "bounded", "pooled", "kernel_shape=[8], strides=[2]"},
        {"Transpose", "pooled", "features", "perm=[2, 0, 1]"},
        {"GRU", "features, gates, gates", "sequence", NULL},
        {"Einsum", "sequence", "turned", "equation=[sdbu->bus]"},
        {"ConvTranspose", "turned, filter", "y",
         is_late ? "strides=[2], pads=[1, 0]" : "strides=[2]"},
    };
    rnn_model *model = NULL;
    failures |= model_create_graph(&model);
    for (size_t at = 0; at < sizeof nodes / sizeof *nodes; at++)
        failures |= model_add_node(model, nodes[at][0], nodes[at][1], nodes[at][2], nodes[at][3]);
    add_constant(model, "filter", (int64_t[]){UNITS, CLASSES, 3}, 3);
    add_constant(model, "gates", (int64_t[]){1, 3L * UNITS, UNITS}, 3);
    failures |=
        model_add_port(model, RNN_INPUT_PORT, "x", RNN_TYPE_F32, (int64_t[]){-1, CLASSES, -1}, 3);
    failures |= model_add_port(model, RNN_OUTPUT_PORT, "y", RNN_TYPE_F32, NULL, -1);
    failures |=
        model_set_step_axis(model, "x", 2) | options_set(options, RNN_OPTION_MAX_DELAY, is_late);
    rnn_session *session = session_of(model);
    failures |= session_reserve(session, STREAM_STEPS, STREAM_ROWS);
    return session;
}

static void run_step_stream(int is_late) {
    rnn_session *session = step_streams[is_late];
    for (int64_t steps = STREAM_STEPS; steps >= 0; steps -= 2) {
        const int64_t count = steps * STREAM_ROWS * CLASSES;
        const int flags =
            steps % 10 == 0 ? 0 : RNN_CONTINUE | (steps % 3 == 0 ? RNN_USE_LENGTHS : 0);
        int64_t bytes = 0;
        failures |= session_set_lengths(session, (int32_t[]){0, (int)steps, (int)steps / 4 * 2},
                                        STREAM_ROWS);
        memcpy(output, numbers, count * sizeof *output);
        failures |=
            execute(session, steps, STREAM_ROWS, output, count, output, count, RNN_CONTINUE);
        failures |= execute(session, steps, STREAM_ROWS, numbers, count, output, count, flags);
        failures |= session_reset_row(session, 1) | session_get_saved_bytes(session, 0, &bytes);
        failures |= session_save_state(session, 0, output, bytes);
        failures |= session_restore_state(session, 2, output, bytes);
    }
    const int64_t count = 2L * STREAM_ROWS * CLASSES;
    if (is_late)
        failures |= execute(session, 2, STREAM_ROWS, numbers, count, output, count,
                            RNN_CONTINUE | RNN_FLUSH);
    failures |= session_reset(session, 0);
}

static rnn_model *create_plain_chain(void) {
    rnn_model *model = NULL;
    failures |= model_create(CLASSES, &model);
    failures |= model_add_recurrent(model, RNN_CELL_VANILLA, UNITS, 0, RNN_FORWARD);
    failures |=
        model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, numbers, 1L * UNITS * CLASSES);
    failures |=
        model_set_weights(model, 0, 0, RNN_HIDDEN_WEIGHTS, RNN_ONNX, numbers, 1L * UNITS * UNITS);
    return model;
}

/* Of a folder whose about.json has the `group` "frame", its `file`, and `carry`: {input: output}.
 */
static void prepare_if_frame_model(const char *about_path) {
    char about[8192] = "", first[256] = "", second[256] = "", path[PATH_MAX];
    FILE *file = fopen(about_path, "r");
    if (!file || !fread(about, 1, sizeof about - 1, file)) abort();
    fclose(file);
    const char *group = strstr(about, "\"group\""), *name = strstr(about, "\"file\"");
    if (!group || sscanf(group, "\"group\" : \"%255[^\"]", first) != 1 ||
        strcmp(first, "frame") != 0)
        return;
    if (!name || sscanf(name, "\"file\" : \"%255[^\"]", first) != 1) abort();
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(about_path, '/') - about_path), about_path,
             first);
    puts(path);
    rnn_model *model = NULL;
    failures |= model_load(path, NULL, &model);
    const char *pairs = strstr(about, "\"carry\"");
    pairs = pairs ? strchr(pairs, '{') : NULL;
    for (; pairs && *pairs != '}'; pairs = strpbrk(pairs + 1, ",}")) {
        if (sscanf(pairs + 1, " \"%255[^\"]\" : \"%255[^\"]\"", first, second) != 2) break;
        failures |= model_carry(model, second, first);
    }
    prepare_stream(model, 1);
}

static void prepare_zoo(const char *folder) {
    char pattern[PATH_MAX];
    glob_t found = {0};
    const int earlier = stream_count;
    snprintf(pattern, sizeof pattern, "%s/*/about.json", folder);
    glob(pattern, 0, NULL, &found);
    for (size_t at = 0; at < found.gl_pathc; at++) prepare_if_frame_model(found.gl_pathv[at]);
    globfree(&found);
    if (stream_count != earlier) return;
    puts("RNN_TEST_ZOO has no model of the group \"frame\"");
    exit(1);
}

static void run_stream(const struct Stream *stream, int turn) {
    rnn_session *session = stream->session;
    if (turn == 2) failures |= session_reset(session, 0);
    for (const Port *port = stream->ports; port < stream->ports + stream->port_count; port++) {
        failures |= tensor_set_data(port->tensor, port->buffers[turn % 2], port->count);
        failures |= port->use == INPUT    ? session_bind_input(session, port->name, port->tensor)
                    : port->use == OUTPUT ? session_bind_output(session, port->name, port->tensor)
                    : turn == 3           ? session_set_carried(session, port->name, port->tensor)
                                          : session_get_carried(session, port->name, port->tensor);
    }
    failures |= session_run(session, turn == 1 ? 0 : RNN_CONTINUE);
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
        make_calls(at % MODELS, sizes[at / MODELS / 4][0], sizes[at / MODELS / 4][1],
                   flags[at / MODELS % 4]);
    for (int at = 0; at < 5 * stream_count; at++) run_stream(streams + at / 5, at % 5);
    for (int at = 0; at < 4; at++) run_step_stream(at % 2);
    for (int at = 0; at < 4; at++) write_tokens(writers[at % 2], at < 2 ? 0 : 10);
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
    failures |= engine_create(RNN_ENGINE_CPU, 0, &engine) | options_create(&options);
    failures |= options_set(options, RNN_OPTION_THREADS, 1) |
                options_set(options, RNN_OPTION_MAX_ISA, strtol(argv[2], NULL, 10)) |
                options_set(options, RNN_OPTION_PRECISION, strtol(argv[3], NULL, 10)) |
                options_set(options, RNN_OPTION_FORCE_PRECISION, 1);
    for (int at = 0; at < MODELS; at++) sessions[at] = create_session(at);
    for (int open = 1; open <= BATCH; open += BATCH - 1) {
        prepare_stream(create_graph(), open);
        prepare_stream(create_plain_chain(), open);
    }
    for (int at = 0; at < 2; at++) step_streams[at] = create_step_stream(at);
    for (int at = 0; at < 2; at++) writers[at] = create_writer(at);
    const char *zoo = getenv("RNN_TEST_ZOO");
    if (zoo) prepare_zoo(zoo);
    if (failures) return puts(last_error()), 1;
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
