/* The operators for spectra, against sums in double. tests/peers has many more sizes. */
#include "graph.h"

enum { ROWS = 3 };

static void add_integer(rnn_model *model, const char *name, int64_t value) {
    add_constant(model, name, RNN_TYPE_S64, &value, SCALAR);
}

/* From "x" to "y". Its other inputs may be "n", "m" and the window "w" of four ones. */
static rnn_model *one_node(const char *operator_name, const char *inputs, const char *attributes,
                           int64_t n, int64_t m) {
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    add_integer(model, "n", n);
    add_integer(model, "m", m);
    add_constant(model, "w", RNN_TYPE_F32, (float[]){1, 1, 1, 1}, SHAPE(4));
    OK(rnn_model_add_node(model, operator_name, inputs, "y", attributes));
    return model;
}

/* Destroys the model. */
static void check(rnn_model *model, const float *x, Shape given, const double *y, Shape wanted) {
    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(model, isa, 2);
        bind_input(session, "x", RNN_TYPE_F32, x, given);
        OK(rnn_session_run(session, 0));
        assert_close("y", copy_of_output(session, "y", RNN_TYPE_F32, wanted), y, count_of(wanted));
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
}

/* Writes the two parts of each of the first bins. */
static void transform(const float *x, int parts, int length, bool inverse, int bins, double *y) {
    for (int bin = 0; bin < bins; bin++, y += 2) {
        y[0] = y[1] = 0;
        for (int64_t at = 0; at < length; at++) {
            const double angle = (inverse ? 2 : -2) * M_PI * (double)(bin * at % length) / length;
            const double scale = inverse ? 1.0 / length : 1;
            const double real = x[at * parts], imaginary = parts == 2 ? x[at * 2 + 1] : 0;
            y[0] += scale * (real * cos(angle) - imaginary * sin(angle));
            y[1] += scale * (real * sin(angle) + imaginary * cos(angle));
        }
    }
}

static const int lengths[] = {1, 2, 7, 32, 48, 74, 131, 400, 512, 1155};

TEST(complex_transforms_in_both_directions) {
    FOR_EACH_SEED(seed, 2 * COUNT(lengths)) {
        const int length = lengths[seed / 2];
        const bool inverse = seed % 2;
        float *x = random_floats(2L * ROWS * length, inverse ? (float)length : 1);
        double *y = non_null(malloc(sizeof *y * ROWS * length * 2));
        for (int64_t row = 0; row < ROWS; row++)
            transform(x + row * length * 2, 2, length, inverse, length, y + row * length * 2);
        check(one_node("DFT", "x", inverse ? "inverse=1" : NULL, 0, 0), x, SHAPE(ROWS, length, 2),
              y, SHAPE(ROWS, length, 2));
        free(x);
        free(y);
    }
}

TEST(frames_become_half_spectra_and_come_back) {
    FOR_EACH_SEED(seed, COUNT(lengths)) {
        const int length = lengths[seed], step = length / 3 + 1, bins = length / 2 + 1;
        const int samples = length + (ROWS - 1) * step;
        float *x = random_floats(samples, 1);
        double *spectra = non_null(malloc(sizeof *spectra * ROWS * bins * 2));
        double *sums = non_null(calloc(samples, sizeof *sums));
        for (int64_t frame = 0; frame < ROWS; frame++) {
            transform(x + frame * step, 1, length, false, bins, spectra + frame * bins * 2);
            for (int64_t at = frame * step; at < frame * step + length; at++) sums[at] += x[at];
        }
        check(one_node("STFT", "x,m,,n", NULL, length, step), x, SHAPE(1, samples, 1), spectra,
              SHAPE(1, ROWS, bins, 2));

        char attribute[32];
        snprintf(attribute, sizeof attribute, "frame_step=%d", step);
        rnn_model *model = one_node("OverlapAdd", "frames", attribute, length, step);
        OK(rnn_model_add_node(model, "STFT", "x,m,,n", "spectra", NULL));
        OK(rnn_model_add_node(model, "DFT", "spectra,n", "real", "inverse=1, onesided=1"));
        OK(rnn_model_add_node(model, "Squeeze", "real", "frames", "axes=[3]"));
        check(model, x, SHAPE(1, samples), sums, SHAPE(1, samples));
        free(x);
        free(spectra);
        free(sums);
    }
}

TEST(bad_inputs_are_refused_by_name) {
    const struct {
        const char *operator_name, *inputs, *attributes;
        int64_t n;
        Shape shape;
        rnn_status status;
        const char *cause;
    } cases[] = {
        {"DFT", "x", NULL, 0, SHAPE(2, 4, 3), RNN_INVALID_ARGUMENT, "last axis of 1"},
        {"DFT", "x", NULL, 0, SHAPE(2), RNN_INVALID_ARGUMENT, "expected samples"},
        {"DFT", "x,,n", NULL, -1, SHAPE(2, 4, 2), RNN_INVALID_ARGUMENT, "axis is the last"},
        {"DFT", "x,,n", NULL, 3, SHAPE(2, 4, 2), RNN_INVALID_ARGUMENT, "the axis 3"},
        {"DFT", "x", "onesided=1", 0, SHAPE(2, 4, 2), RNN_INVALID_ARGUMENT, "a real input"},
        {"DFT", "x", "onesided=1, inverse=1", 0, SHAPE(2, 4, 1), RNN_INVALID_ARGUMENT, "a complex"},
        {"DFT", "x,n", NULL, 0, SHAPE(2, 4, 1), RNN_INVALID_ARGUMENT, "dft_length is 0"},
        {"DFT", "x,n", NULL, INT64_MAX, SHAPE(2, 4, 1), RNN_LIMIT_EXCEEDED, "dft_length"},
        {"DFT", "x,n", NULL, 1 << 22, SHAPE(64, 1, 1), RNN_LIMIT_EXCEEDED, "past the limit"},
        {"DFT", "n", NULL, 1, SHAPE(1), RNN_INVALID_ARGUMENT, "floating-point"},
        {"STFT", "x,n,w", NULL, 0, SHAPE(1, 8, 1), RNN_INVALID_ARGUMENT, "frame_step is 0"},
        {"STFT", "x,n,w", NULL, 1, SHAPE(1, 3, 1), RNN_INVALID_ARGUMENT, "a frame has 4"},
        {"STFT", "x,n,w", NULL, 1, SHAPE(1, 8, 2), RNN_INVALID_ARGUMENT, "onesided=0"},
        {"STFT", "x,n,w,n", NULL, 5, SHAPE(1, 8, 1), RNN_INVALID_ARGUMENT, "its window is [4]"},
        {"STFT", "x,n,w", NULL, 1, SHAPE(1, 1, 8, 1), RNN_INVALID_ARGUMENT, "expected rows"},
        {"OverlapAdd", "x", NULL, 0, SHAPE(2, 4), RNN_INVALID_ARGUMENT, "frame_step"},
        {"OverlapAdd", "x", "frame_step=0", 0, SHAPE(2, 4), RNN_INVALID_ARGUMENT, "frame_step is"},
        {"OverlapAdd", "x", "frame_step=1", 0, SHAPE(4), RNN_INVALID_ARGUMENT, "expected frames"},
        {"OverlapAdd", "x", "frame_step=268435456", 0, SHAPE(3, 4), RNN_LIMIT_EXCEEDED, "limit"},
    };
    static const float x[64];
    for (int index = 0; index < COUNT(cases); index++) {
        rnn_model *model = one_node(cases[index].operator_name, cases[index].inputs,
                                    cases[index].attributes, cases[index].n, 0);
        rnn_session *session = create_session(model, widest_isa(), 1);
        bind_input(session, "x", RNN_TYPE_F32, x, cases[index].shape);
        REFUSED(rnn_session_run(session, 0), cases[index].status, cases[index].operator_name,
                cases[index].cause);
        rnn_session_destroy(session);
        rnn_model_destroy(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(complex_transforms_in_both_directions),
        cmocka_unit_test(frames_become_half_spectra_and_come_back),
        cmocka_unit_test(bad_inputs_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
