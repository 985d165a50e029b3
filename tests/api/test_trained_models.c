/* Models that others trained, from the folder named by RNN_TEST_MODELS. */
#include "support.h"

enum { LINES = 30, LONGEST = 512, TAGS = 4, SKIPPED = 77 };

static int32_t tokens[LINES][LONGEST];
static int32_t lengths[LINES];
static char tags[LINES][LONGEST];
static float scores[LINES][LONGEST][TAGS];
static rnn_model *segmenter;

static int read_thai_segmenter(void **unused __attribute__((unused))) {
    char text[4096];
    snprintf(text, sizeof text, "%s/thai_segmenter/model.safetensors", getenv("RNN_TEST_MODELS"));
    OK(rnn_model_load(text, NULL, &segmenter));
    snprintf(text, sizeof text, "%s/thai_segmenter/expected.tsv", getenv("RNN_TEST_MODELS"));
    FILE *file = non_null(fopen(text, "r"));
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

int main(void) {
    if (!getenv("RNN_TEST_MODELS")) {
        puts("Skipped: RNN_TEST_MODELS names no folder of models.");
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thai_lines_match_one_by_one),
        cmocka_unit_test(thai_lines_match_as_one_batch),
    };
    return cmocka_run_group_tests(tests, read_thai_segmenter, free_thai_segmenter);
}
