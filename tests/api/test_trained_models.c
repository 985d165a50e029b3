/* Models that others trained, from the folder named by RNN_TEST_MODELS. */
#include "support.h"

enum { LINES = 30, LONGEST = 512, TAGS = 4, SKIPPED = 77 };

static int32_t tokens[LINES][LONGEST];
static int32_t lengths[LINES];
static char tags[LINES][LONGEST];
static float scores[LINES][LONGEST][TAGS];
static rnn_model *segmenter;

static const char *path_of(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("RNN_TEST_MODELS"), name);
    return path;
}

static int read_thai_segmenter(void **unused __attribute__((unused))) {
    char text[4096];
    OK(rnn_model_load(path_of("thai_segmenter/model.safetensors"), "embed,lstm,head", &segmenter));
    FILE *file = non_null(fopen(path_of("thai_segmenter/expected.tsv"), "r"));
    for (int line = 0; line < LINES; line++) {
        char *next = non_null(fgets(text, sizeof text, file));
        while (*next != '\t') tokens[line][lengths[line]++] = (int32_t)strtol(next, &next, 10);
        assert_int_equal(sscanf(next, "%511s", tags[line]), 1);
    }
    return fclose(file);
}

static int free_thai_segmenter(void **unused __attribute__((unused))) {
    rnn_model_destroy(segmenter);
    return 0;
}

static void assert_all_tags_match(void) {
    for (int line = 0; line < LINES; line++) {
        char got[LONGEST] = "";
        for (int step = 0; step < lengths[line]; step++) {
            int best = 0;
            for (int tag = 1; tag < TAGS; tag++)
                if (scores[line][step][tag] > scores[line][step][best]) best = tag;
            got[step] = "bies"[best];
        }
        assert_string_equal(got, tags[line]);
    }
    memset(scores, 0, sizeof scores);
}

TEST(thai_lines_match_one_by_one) {
    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(segmenter, isa, 0);
        for (int line = 0; line < LINES; line++)
            OK(rnn_execute_tokens(session, lengths[line], 1, tokens[line], lengths[line],
                                  scores[line][0], (int64_t)lengths[line] * TAGS, 0));
        assert_all_tags_match();
        rnn_session_destroy(session);
    }
}

TEST(thai_lines_match_as_one_batch) {
    const int64_t positions = (int64_t)LINES * LONGEST;
    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(segmenter, isa, 2);
        OK(rnn_session_set_lengths(session, lengths, LINES));
        OK(rnn_execute_tokens(session, LONGEST, LINES, (const int32_t *)tokens, positions,
                              (float *)scores, positions * TAGS,
                              RNN_BATCH_FIRST | RNN_USE_LENGTHS));
        assert_all_tags_match();
        rnn_session_destroy(session);
    }
}

enum { FRAMES = 300, BINS = 257, SAMPLES = FRAMES * BINS };

/* They are the last bytes of a .npy of f32. */
static void read_frames(const char *name, float *frames) {
    FILE *file = non_null(fopen(path_of(name), "rb"));
    assert_int_equal(fseek(file, -(long)sizeof(float[SAMPLES]), SEEK_END), 0);
    assert_int_equal(fread(frames, sizeof *frames, SAMPLES, file), SAMPLES);
    fclose(file);
}

TEST(dtln_matches_stepped_and_in_one_call) {
    static float input[SAMPLES], output[SAMPLES];
    static double wanted[SAMPLES];
    rnn_model *model = NULL;
    read_frames("dtln/input.npy", input);
    read_frames("dtln/expected.npy", output);
    for (int at = 0; at < SAMPLES; at++) wanted[at] = output[at];
    OK(rnn_model_load(path_of("dtln/model_1.onnx"), NULL, &model));
    FOR_EACH_ISA(isa) {
        for (int steps = 1; steps <= FRAMES; steps *= FRAMES) {
            const int64_t count = (int64_t)steps * BINS;
            rnn_session *session = create_session(model, isa, 1);
            memset(output, 0, sizeof output);
            for (int64_t at = 0; at < SAMPLES; at += count)
                OK(rnn_execute(session, steps, 1, input + at, count, output + at, count,
                               RNN_CONTINUE));
            assert_close("mask", output, wanted, SAMPLES);
            rnn_session_destroy(session);
        }
    }
    rnn_model_destroy(model);
}

TEST(files_with_more_in_them_are_graphs_with_nodes_to_select) {
    rnn_model *model = NULL;
    const char *silero = path_of("silero_vad/silero_vad_16k_op15.onnx");
    OK(rnn_model_load(silero, NULL, &model));
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT), 0);
    rnn_model_destroy(model);
    REFUSED(rnn_model_load(silero, "#2", &model), RNN_INVALID_ARGUMENT, "#0 (LSTM", "#1 (LSTM",
            "in a subgraph");
    OK(rnn_model_load(silero, "#0", &model));
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_OUTPUT_SIZE), 128);
    rnn_model_destroy(model);
    REFUSED(rnn_model_load(path_of("torch_exports/lstm_2l_bi_bf_dynamo.onnx"), "#0", &model),
            RNN_UNSUPPORTED, "runs whole", "dynamo=False");
}

int main(void) {
    if (!getenv("RNN_TEST_MODELS")) {
        puts("Skipped: RNN_TEST_MODELS names no folder of models.");
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thai_lines_match_one_by_one),
        cmocka_unit_test(thai_lines_match_as_one_batch),
        cmocka_unit_test(dtln_matches_stepped_and_in_one_call),
        cmocka_unit_test(files_with_more_in_them_are_graphs_with_nodes_to_select),
    };
    return cmocka_run_group_tests(tests, read_thai_segmenter, free_thai_segmenter);
}
