/* Graphs in files: their precisions, what cannot be saved, and files that are damaged. */
#include "../models/fixed_run.h"

#include <glob.h>
#include <unistd.h>

enum { WIDTH = 32, MOST_BYTES = 1 << 15 };

static char path[] = TEMPORARY_FOLDER "rnn-graph-XXXXXX";

static int create_file(void **unused __attribute__((unused))) { return close(mkstemp(path)); }
static int remove_file(void **unused __attribute__((unused))) { return unlink(path); }

static int64_t read_file(const char *from, char *bytes) {
    FILE *file = non_null(fopen(from, "rb"));
    const size_t size = fread(bytes, 1, MOST_BYTES, file);
    fclose(file);
    assert_true(size < MOST_BYTES);
    return (int64_t)size;
}

static void add_matrix(rnn_model *model, const char *name, int rows, float scale) {
    float *numbers = random_floats((int64_t)rows * WIDTH, scale);
    rnn_tensor *tensor = wrap(RNN_TYPE_F32, numbers, NO_AXIS, rows, WIDTH);
    OK(rnn_model_add_constant(model, name, tensor));
    rnn_tensor_destroy(tensor);
    free(numbers);
}

/* Only "weights" can be narrow, since a sum reads "shared" too. */
static rnn_model *build_graph(float scale) {
    rnn_model *model = NULL;
    seed_random(1);
    OK(rnn_model_create_graph(&model));
    OK(rnn_model_add_port(model, RNN_INPUT_PORT, "x", RNN_TYPE_F32, (int64_t[]){-1, 2}, 2));
    OK(rnn_model_add_port(model, RNN_INPUT_PORT, "h", RNN_TYPE_F32, (int64_t[]){2, WIDTH}, 2));
    OK(rnn_model_add_port(model, RNN_OUTPUT_PORT, "y", RNN_TYPE_F32, NULL, -1));
    add_matrix(model, "shared", 2, 1);
    add_matrix(model, "weights", WIDTH, scale);
    OK(rnn_model_add_node(model, "MatMul", "x,shared", "wide", NULL));
    OK(rnn_model_add_node(model, "Sum", "wide,shared,h", "sum", NULL));
    OK(rnn_model_add_node(model, "Gemm", "sum,weights", "y", "transB=1, alpha=0.5"));
    OK(rnn_model_carry(model, "y", "h"));
    return model;
}

static bool give_the_same_bits(const rnn_model *one, const rnn_model *other,
                               const rnn_options *options) {
    float outputs[2][MOST_OUTPUTS];
    int64_t count = 0;
    OK(run_fixed_ports(one, options, outputs[0], &count));
    OK(run_fixed_ports(other, options, outputs[1], &count));
    assert_int_equal(count, 2 * WIDTH);
    return memcmp(outputs[0], outputs[1], count * sizeof(float)) == 0;
}

TEST(a_loaded_graph_gives_the_same_bits_in_every_precision) {
    static char bytes[2][MOST_BYTES];
    const int sizes[][3] = {/* of a weight, and of a scale */
                            {RNN_F32, 4, 0},
                            {RNN_BF16, 2, 0},
                            {RNN_F16, 2, 0},
                            {RNN_INT16, 2, 4},
                            {RNN_INT8, 1, 4}};
    rnn_model *given = build_graph(0.5F);
    for (int at = 0; at < COUNT(sizes); at++) {
        rnn_model *model = build_graph(0.5F);
        rnn_model *copy = NULL;
        OK(rnn_model_set_precision(model, sizes[at][0]));
        OK(rnn_model_save(model, path));
        const int64_t size = read_file(path, bytes[0]);
        OK(rnn_model_load_memory(bytes[0], size, NULL, &copy));
        OK(rnn_model_save(copy, path));
        assert_int_equal(read_file(path, bytes[1]), size);
        assert_memory_equal(bytes[0], bytes[1], size);
        assert_int_equal(QUERY(rnn_model_query, copy, RNN_MODEL_PRECISION), sizes[at][0]);
        assert_int_equal(QUERY(rnn_model_query, copy, RNN_MODEL_WEIGHT_BYTES),
                         WIDTH * (2 * 4 + WIDTH * sizes[at][1] + sizes[at][2]));

        rnn_options *options = NULL;
        OK(rnn_options_create(&options));
        for (int forced = 0; forced < 2; forced++) {
            OK(rnn_options_set(options, RNN_OPTION_FORCE_PRECISION, forced));
            assert_true(give_the_same_bits(model, copy, options));
        }
        /* The model's own weights stay as they were given. */
        OK(rnn_options_set(options, RNN_OPTION_PRECISION, RNN_F32));
        assert_true(give_the_same_bits(given, model, options));
        assert_int_equal(give_the_same_bits(given, copy, options), sizes[at][0] == RNN_F32);
        rnn_options_destroy(options);
        rnn_model_destroy(copy);
        rnn_model_destroy(model);
    }
    rnn_model_destroy(given);
}

TEST(what_could_not_be_loaded_is_not_saved) {
    rnn_model *model = build_graph(1e6F);
    rnn_plan *plan = NULL;
    REFUSED(rnn_model_set_precision(model, RNN_STATIC_INT8), RNN_UNSUPPORTED, "calibration");
    OK(rnn_model_set_precision(model, RNN_F16));
    REFUSED(rnn_model_save(model, path), RNN_NOT_FINITE, "\"weights\"", "65504");
    REFUSED(rnn_plan_create(test_engine(), model, NULL, &plan), RNN_NOT_FINITE, "\"weights\"");
    OK(rnn_model_set_precision(model, RNN_BF16));
    OK(rnn_model_add_port(model, RNN_OUTPUT_PORT, "z", RNN_TYPE_F32, NULL, -1));
    REFUSED(rnn_model_save(model, path), RNN_INVALID_ARGUMENT, "\"z\"", "nothing defines");
    rnn_model_destroy(model);
    OK(rnn_model_create_graph(&model));
    REFUSED(rnn_model_save(model, path), RNN_INVALID_STATE, "no output port");
    rnn_model_destroy(model);
}

/* Returns whether it loads. Then it may be another graph, which need not suit the inputs. */
static bool try_damaged(const char *bytes, int64_t size) {
    rnn_model *model = NULL;
    rnn_status status = rnn_model_load_memory(bytes, size, NULL, &model);
    if (status != RNN_OK) {
        assert_true(status == RNN_BAD_FILE || status == RNN_UNSUPPORTED ||
                    status == RNN_LIMIT_EXCEEDED);
        return false;
    }
    float output[MOST_OUTPUTS];
    int64_t count = 0;
    status = run_fixed_ports(model, NULL, output, &count);
    assert_true(status != RNN_INTERNAL_ERROR && status != RNN_OUT_OF_MEMORY);
    rnn_model_destroy(model);
    return true;
}

TEST(no_damage_crashes_a_load_or_a_run) {
    static char whole[MOST_BYTES];
    static char bytes[MOST_BYTES];
    enum { TRIES = 3000 };
    glob_t found;
    assert_int_equal(glob(committed_model("format-2/*"), 0, NULL, &found), 0);
    for (char **name = found.gl_pathv; *name; name++) {
        const int size = (int)read_file(*name, whole);
        int64_t header_size = 0;
        int loaded = 0;
        memcpy(&header_size, whole, sizeof header_size);
        const bool has_graph = strstr(whole + sizeof header_size, "\"graph\":") != NULL;
        FOR_EACH_SEED(seed, TRIES) {
            seed_random(seed);
            memcpy(bytes, whole, size);
            /* Few changes to the header get as far as the graph. */
            const int first = seed % 8 == 0 || !has_graph ? 0 : 8 + (int)header_size;
            for (int left = 1 + random_below(2); left > 0; left--) {
                const int values[] = {random_below(256), random_below(18), random_below(4),
                                      whole[random_below(size)]};
                bytes[first + random_below(size - first)] = (char)values[random_below(4)];
            }
            loaded += try_damaged(bytes, size);
        }
        assert_in_range(loaded, 1, TRIES / sweep_stride() * 9 / 10);
        for (int kept = 1; kept < size; kept += 7) assert_false(try_damaged(whole, kept));
    }
    globfree(&found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_graph_gives_the_same_bits_in_every_precision),
        cmocka_unit_test(what_could_not_be_loaded_is_not_saved),
        cmocka_unit_test(no_damage_crashes_a_load_or_a_run),
    };
    return cmocka_run_group_tests(tests, create_file, remove_file);
}
