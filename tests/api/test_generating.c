/* Token models on their own output: the draws against their distribution, and the beam against a
 * search through all the sequences. */
#include "graph.h"

enum { TOKENS = 5, STOP = 4 };

/* It gives these scores whatever it reads. */
static rnn_session *constant_scores(const float *scores, int count, int activation) {
    rnn_model *model = NULL;
    float *zeros = non_null(calloc(count, sizeof *zeros));
    OK(rnn_model_create(1, &model));
    OK(rnn_model_add_embedding(model, count, 1));
    OK(rnn_model_add_dense(model, count, activation));
    if (count % 2 != 0) OK(rnn_model_add_activation(model, RNN_IDENTITY)); /* changes nothing */
    OK(rnn_model_set_weights(model, 0, 0, RNN_EMBEDDING_WEIGHTS, RNN_PYTORCH, zeros, count));
    OK(rnn_model_set_weights(model, 1, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, zeros, count));
    OK(rnn_model_set_weights(model, 1, 0, RNN_INPUT_BIAS, RNN_PYTORCH, scores, count));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    rnn_model_destroy(model);
    free(zeros);
    return session;
}

/* Returns how many it drew. */
static int generate(rnn_session *session, const int32_t *prompt, int prompt_count, int stop,
                    int32_t *tokens, int count, int flags) {
    int64_t drawn = -1;
    OK(rnn_generate(session, prompt, prompt_count, stop, tokens, count, &drawn, flags));
    return (int)drawn;
}

typedef struct {
    double temperature;
    int top_k;
    double top_p;
} Sampling;

/* Zeroes each weight whose betters reach the limit: by their number, or else by their sum. */
static double keep_best(double *weights, int count, double limit, bool counts) {
    double *kept = non_null(calloc(count, sizeof *kept));
    double total = 0;
    for (int token = 0; token < count; token++) {
        double better = 0;
        for (int other = 0; other < count; other++)
            if (weights[other] > weights[token]) better += counts ? 1 : weights[other];
        total += kept[token] = better < limit ? weights[token] : 0;
    }
    memcpy(weights, kept, count * sizeof *kept);
    free(kept);
    return total;
}

static void check_distribution(rnn_session *session, const float *scores, int count, Sampling how) {
    enum { MOST = 700, DRAWS = 20000 };
    static int32_t tokens[DRAWS];
    const int draws = on_opencl() ? DRAWS / 20 : DRAWS;
    double weights[MOST];
    int seen[MOST] = {0};
    for (int token = 0; token < count; token++)
        weights[token] = exp(scores[token] / how.temperature);
    double total = keep_best(weights, count, how.top_k != 0 ? how.top_k : count, true);
    if (how.top_p < 1) total = keep_best(weights, count, how.top_p * total, false);

    OK(rnn_session_set_sampling(session, how.temperature, how.top_k, how.top_p, count));
    assert_int_equal(generate(session, (int32_t[]){0}, 1, -1, tokens, draws, 0), draws);
    for (int at = 0; at < draws; at++) seen[tokens[at]]++;
    for (int token = 0; token < count; token++) {
        const double expected = draws * weights[token] / total;
        if (fabs(seen[token] - expected) > (expected > 0 ? 4.5 * sqrt(expected) + 3 : 0))
            fail_msg("token %d of %d came %d times, not %g", token, count, seen[token], expected);
    }
}

TEST(draws_follow_the_temperature_and_both_filters) {
    const Sampling all[] = {{1, 0, 1}, {0.4, 0, 1},  {3, 0, 0.6},   {1, 0, 1e-9}, {1, 1, 1},
                            {2, 6, 1}, {1, 40, 0.9}, {0.7, 3, 0.5}, {1, 9999, 1}, {50, 20, 1}};
    const int counts[] = {1, 7, 65, 130, 699};
    for (int size = 0; size < COUNT(counts); size++) {
        const int count = counts[size];
        seed_random(count);
        float *scores = random_floats(count, 4);
        scores[count - 1] = 4.5F;
        if (count > 1) scores[count / 2] = -INFINITY;
        for (int ending = 0; ending < 2; ending++) {
            /* A probability of 0 counts as the least float, which that temperature would raise. */
            const int settings = COUNT(all) - ending;
            rnn_session *session =
                constant_scores(scores, count, ending ? RNN_SOFTMAX : RNN_IDENTITY);
            for (int at = 0; at < settings; at++)
                check_distribution(session, scores, count, all[at]);
            rnn_session_destroy(session);
        }
        free(scores);
    }
}

TEST(tokens_that_tie_with_the_last_are_kept) {
    float scores[200] = {[7] = 2, [150] = 1, [151] = 1, [199] = 1};
    rnn_session *session = constant_scores(scores, 200, RNN_IDENTITY);
    for (int top_k = 1; top_k < 6; top_k++)
        check_distribution(session, scores, 200, (Sampling){1, top_k, 1});
    rnn_session_destroy(session);
}

typedef enum { LSTM_STACK, MAMBA, ONE_HOT, CARRIED, STREAM, STREAM_OF_ROWS, KINDS } Kind;

/* Each step adds its token's vector to what is left of the last steps'. */
static rnn_model *graph_model(Kind kind) {
    rnn_model *model = create_graph();
    seed_random(kind);
    float *table = random_floats((int64_t)TOKENS * TOKENS, 2);
    float *filters = random_floats((int64_t)TOKENS * TOKENS * 3, 0.5F);
    add_constant(model, "table", RNN_TYPE_F32, table, SHAPE(TOKENS, TOKENS));
    if (kind == CARRIED) {
        add_input(model, "past", RNN_TYPE_F32, SHAPE(1, TOKENS));
        add_input(model, "token", RNN_TYPE_S64, SHAPE(1));
        add_output(model, "next", RNN_TYPE_F32, SHAPE(1, TOKENS));
        OK(rnn_model_add_node(model, "Gather", "table,token", "own", NULL));
        OK(rnn_model_add_node(model, "Sin", "past", "left", NULL));
        OK(rnn_model_add_node(model, "Add", "own,left", "next", NULL));
        OK(rnn_model_add_node(model, "Identity", "next", "scores", NULL));
    } else {
        add_constant(model, "filters", RNN_TYPE_F32, filters, SHAPE(TOKENS, TOKENS, 3));
        add_input(model, "token", RNN_TYPE_S32, SHAPE(kind == STREAM ? 1 : -1, -1));
        OK(rnn_model_add_node(model, "Gather", "table,token", "own", NULL));
        OK(rnn_model_add_node(model, "Transpose", "own", "turned", "perm=[0,2,1]"));
        OK(rnn_model_add_node(model, "Conv", "turned,filters", "scores", "pads=[2,0]"));
        OK(rnn_model_set_step_axis(model, "token", 1));
    }
    add_output(model, "scores", RNN_TYPE_F32, ANY_SHAPE);
    if (kind == CARRIED) OK(rnn_model_carry(model, "next", "past"));
    if (kind == STREAM_OF_ROWS) OK(rnn_model_set_row_axis(model, "token", 0));
    free(filters);
    free(table);
    return model;
}

static rnn_model *chain_model(Kind kind) {
    rnn_model *model = NULL;
    OK(rnn_model_create(kind == ONE_HOT ? TOKENS : 1, &model));
    if (kind != ONE_HOT) OK(rnn_model_add_embedding(model, TOKENS + 1, 8));
    OK(rnn_model_add_recurrent(model, kind == MAMBA ? RNN_CELL_MAMBA : RNN_CELL_LSTM, 8, 0,
                               RNN_FORWARD));
    if (kind == LSTM_STACK) OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 8, 0, RNN_FORWARD));
    OK(rnn_model_add_normalization(model, 1e-5));
    OK(rnn_model_add_dense(model, TOKENS, RNN_IDENTITY));
    OK(rnn_model_initialize_weights(model, kind));
    return model;
}

static rnn_session *session_of(Kind kind) {
    rnn_model *model = kind < CARRIED ? chain_model(kind) : graph_model(kind);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    rnn_model_destroy(model);
    return session;
}

/* The log-probabilities after these tokens, by the plain calls. */
static void expect_next(rnn_session *session, Kind kind, const int32_t *tokens, int count,
                        double *chances) {
    float scores[TOKENS] = {0};
    for (int at = 0; at < count; at++) {
        const int flags = at > 0 ? RNN_CONTINUE : 0;
        float one_hot[TOKENS] = {0};
        one_hot[tokens[at]] = 1;
        const int64_t wide = tokens[at];
        if (kind == CARRIED) {
            bind_input(session, "token", RNN_TYPE_S64, &wide, SHAPE(1));
            OK(rnn_session_run(session, flags));
            memcpy(scores, copy_of_output(session, "scores", RNN_TYPE_F32, SHAPE(1, TOKENS)),
                   sizeof scores);
        } else if (kind == ONE_HOT) {
            OK(rnn_execute(session, 1, 1, one_hot, TOKENS, scores, TOKENS, flags));
        } else {
            OK(rnn_execute_tokens(session, 1, 1, &tokens[at], 1, scores, TOKENS, flags));
        }
    }
    double total = 0;
    for (int token = 0; token < TOKENS; token++) total += exp((double)scores[token]);
    for (int token = 0; token < TOKENS; token++) chances[token] = scores[token] - log(total);
}

TEST(a_temperature_of_zero_and_a_beam_of_one_take_each_likeliest_token) {
    for (Kind kind = 0; kind < KINDS; kind++) {
        rnn_session *session = session_of(kind), *plain = session_of(kind);
        int32_t text[12] = {3, 1}, searched[10];
        float chance = 0;
        OK(rnn_session_set_sampling(session, 0, 0, 1, 0));
        assert_int_equal(generate(session, text, 2, -1, text + 2, 10, 0), 10);
        double chances[TOKENS], sum = 0;
        for (int at = 2; at < 12; at++) {
            expect_next(plain, kind, text, at, chances);
            for (int token = 0; token < TOKENS; token++)
                assert_true(chances[token] <= chances[text[at]]);
            sum += chances[text[at]];
        }
        OK(rnn_beam_search(session, text, 2, -1, 1, 0, searched, 10, &chance, 1, 0));
        assert_memory_equal(searched, text + 2, sizeof searched);
        assert_close("the log-probability", &chance, &sum, 1);
        rnn_session_destroy(plain);
        rnn_session_destroy(session);
    }
}

TEST(a_seed_gives_one_text_in_any_pieces_up_to_the_stop_token) {
    for (Kind kind = 0; kind < KINDS; kind++) {
        rnn_session *session = session_of(kind);
        int32_t whole[41] = {2}, pieces[41] = {2}, other[40];
        OK(rnn_session_set_sampling(session, 2, 0, 1, 7));
        generate(session, whole, 1, -1, whole + 1, 40, 0);
        generate(session, whole, 1, -1, other, 40, 0);
        assert_memory_not_equal(other, whole + 1, sizeof other);
        OK(rnn_session_set_sampling(session, 2, 0, 1, 7));
        for (int at = 0; at < 40; at += 8)
            generate(session, pieces + at, 1, -1, pieces + at + 1, 8, at > 0 ? RNN_CONTINUE : 0);
        assert_memory_equal(pieces, whole, sizeof whole);

        int first = 1;
        while (whole[first] != whole[20]) first++;
        OK(rnn_session_set_sampling(session, 2, 0, 1, 7));
        assert_int_equal(generate(session, whole, 1, whole[20], other, 40, 0), first);
        for (int at = 0; at < 40; at++)
            assert_int_equal(other[at], at < first ? whole[at + 1] : -1);
        rnn_session_destroy(session);
    }
}

enum { PROMPT = 2, LENGTH = 3, SEQUENCES = 1 + 4 + 16 * TOKENS };
typedef struct {
    int32_t text[PROMPT + LENGTH];
    int length;
    double chance, rank;
} Sequence;

static int by_rank(const void *left, const void *right) {
    return ((const Sequence *)left)->rank < ((const Sequence *)right)->rank ? 1 : -1;
}

/* Returns their number. */
static int list_all(Kind kind, double penalty, Sequence *all) {
    rnn_session *plain = session_of(kind);
    Sequence open[1 + 4 + 16] = {{.text = {3, 1, -1, -1, -1}}};
    int count = 0;
    for (int at = 0, end = 1; at < end; at++) {
        double chances[TOKENS];
        expect_next(plain, kind, open[at].text, PROMPT + open[at].length, chances);
        for (int token = 0; token < TOKENS; token++) {
            Sequence next = open[at];
            next.text[PROMPT + next.length++] = token;
            next.chance += chances[token];
            next.rank = next.chance / pow(next.length, penalty);
            *(token == STOP || next.length == LENGTH ? &all[count++] : &open[end++]) = next;
        }
    }
    rnn_session_destroy(plain);
    qsort(all, count, sizeof *all, by_rank);
    return count;
}

TEST(a_wide_beam_ranks_all_the_sequences) {
    for (Kind kind = 0; kind < KINDS; kind++) {
        const double penalty = kind % 2;
        Sequence all[SEQUENCES];
        assert_int_equal(list_all(kind, penalty, all), SEQUENCES);
        rnn_session *session = session_of(kind);
        /* With few results it may stop early, and with too many the last are empty. */
        for (int64_t results = 2; results <= 90; results += 88) {
            int32_t tokens[90][LENGTH];
            float chances[90];
            generate(session, all->text, 1, -1, NULL, 0, 0);
            OK(rnn_beam_search(session, all->text + 1, 1, STOP, 90, penalty, *tokens,
                               results * LENGTH, chances, results, RNN_CONTINUE));
            for (int at = 0; at < results && at < SEQUENCES; at++) {
                assert_memory_equal(tokens[at], all[at].text + PROMPT, sizeof *tokens);
                assert_close("the log-probability", &chances[at], &all[at].chance, 1);
            }
            for (int at = SEQUENCES; at < results; at++)
                assert_true(tokens[at][0] == -1 && chances[at] == -INFINITY);
        }
        rnn_session_destroy(session);
    }
}

TEST(a_narrow_beam_gives_its_sequences_their_true_probabilities) {
    for (Kind kind = 0; kind < KINDS; kind++) {
        rnn_session *session = session_of(kind), *plain = session_of(kind);
        int32_t tokens[3][12], text[13] = {0};
        float found[3];
        OK(rnn_beam_search(session, text, 1, -1, 3, 0, *tokens, 36, found, 3, 0));
        for (int result = 0; result < 3; result++) {
            double chances[TOKENS], sum = 0;
            memcpy(text + 1, tokens[result], sizeof *tokens);
            for (int at = 1; at < 13; at++) {
                expect_next(plain, kind, text, at, chances);
                sum += chances[text[at]];
            }
            assert_close("the log-probability", &found[result], &sum, 1);
        }
        rnn_session_destroy(plain);
        rnn_session_destroy(session);
    }
}

TEST(a_graph_reads_the_inputs_that_are_bound) {
    rnn_model *model = create_graph();
    add_constant(model, "table", RNN_TYPE_F32, (float[]){0, 1, 0, 0, 0, 1, 1, 0, 0}, SHAPE(3, 3));
    add_input(model, "stride", RNN_TYPE_S64, SHAPE(1));
    add_input(model, "token", RNN_TYPE_S64, SHAPE(1));
    add_input(model, "past", RNN_TYPE_F32, SHAPE(1, 3));
    OK(rnn_model_add_node(model, "Sub", "token,stride", "row", NULL));
    OK(rnn_model_add_node(model, "Gather", "table,row", "scores", NULL));
    OK(rnn_model_add_node(model, "Add", "past,scores", "next", NULL));
    add_output(model, "scores", RNN_TYPE_F32, SHAPE(1, 3));
    add_output(model, "next", RNN_TYPE_F32, SHAPE(1, 3));
    OK(rnn_model_carry(model, "next", "past"));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    int32_t tokens[4] = {0};
    OK(rnn_session_set_sampling(session, 0, 0, 1, 0));
    REFUSED(rnn_generate(session, tokens, 1, -1, tokens + 1, 3, &(int64_t){0}, 0),
            RNN_INVALID_STATE, "is not bound");
    const int64_t stride = 2;
    bind_input(session, "stride", RNN_TYPE_S64, &stride, SHAPE(1));
    generate(session, tokens, 1, -1, tokens + 1, 3, 0);
    assert_memory_equal(tokens, ((int32_t[]){0, 2, 1, 0}), sizeof tokens);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

TEST(wrong_arguments_are_named) {
    rnn_session *session = session_of(LSTM_STACK);
    int32_t tokens[6] = {0};
    float chances[4];
    int64_t count = 0;
    REFUSED(rnn_session_set_sampling(session, -1, 0, 1, 0), RNN_INVALID_ARGUMENT, "temperature");
    REFUSED(rnn_session_set_sampling(session, NAN, 0, 1, 0), RNN_INVALID_ARGUMENT, "temperature");
    REFUSED(rnn_session_set_sampling(session, 1, -1, 1, 0), RNN_INVALID_ARGUMENT, "top_k is -1");
    REFUSED(rnn_session_set_sampling(session, 1, 0, 0, 0), RNN_INVALID_ARGUMENT, "top_p is 0");
    REFUSED(rnn_generate(session, NULL, 0, -1, tokens, 6, &count, 0), RNN_INVALID_ARGUMENT,
            "prompt_count is 0");
    REFUSED(rnn_generate(session, (int32_t[]){5, 6}, 2, -1, tokens, 6, &count, 0),
            RNN_INVALID_ARGUMENT, "prompt[1] is 6", "0 to 5");
    REFUSED(rnn_generate(session, tokens, 1, 5, tokens, 6, &count, 0), RNN_INVALID_ARGUMENT,
            "stop_token is 5", "0 to 4");
    REFUSED(rnn_generate(session, tokens, 1, -1, tokens, 6, &count, RNN_LAST_STEP),
            RNN_INVALID_ARGUMENT, "flags is 8");
    REFUSED(rnn_beam_search(session, tokens, 1, -1, 2, 0, tokens, 6, chances, 3, 0),
            RNN_INVALID_ARGUMENT, "result_count is 3");
    REFUSED(rnn_beam_search(session, tokens, 1, -1, 4, 0, tokens, 6, chances, 4, 0),
            RNN_INVALID_ARGUMENT, "token_count is 6");
    REFUSED(rnn_beam_search(session, tokens, 1, -1, 2, -1, tokens, 6, chances, 1, 0),
            RNN_INVALID_ARGUMENT, "length_penalty");
    REFUSED(rnn_beam_search(session, tokens, 1, -1, 1 << 20, 0, tokens, 6, chances, 1, 0),
            RNN_LIMIT_EXCEEDED, "beam_width");
    assert_int_equal(QUERY(rnn_session_query, session, RNN_SESSION_BATCH), 0);
    rnn_session_destroy(session);

    session = constant_scores((float[]){1, NAN, 2}, 3, RNN_IDENTITY);
    REFUSED(rnn_beam_search(session, tokens, 1, -1, 2, 0, tokens, 6, chances, 1, 0), RNN_NOT_FINITE,
            "nan");
    REFUSED(rnn_generate(session, tokens, 1, -1, tokens, 6, &count, 0), RNN_NOT_FINITE, "nan");
    rnn_session_destroy(session);
}

TEST(a_model_that_cannot_read_its_output_is_refused) {
    const char *causes[] = {"in reverse", "scores 9 tokens", "no embedding"};
    for (int fault = 0; fault < COUNT(causes); fault++) {
        rnn_model *model = NULL;
        OK(rnn_model_create(1, &model));
        if (fault != 2) OK(rnn_model_add_embedding(model, 4, 2));
        OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, fault == 0 ? 4 : 9, 0,
                                   fault == 0 ? RNN_REVERSE : RNN_FORWARD));
        OK(rnn_model_initialize_weights(model, 0));
        rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
        REFUSED(rnn_generate(session, (int32_t[]){0}, 1, -1, NULL, 0, &(int64_t){0}, 0),
                RNN_UNSUPPORTED, "cannot generate", causes[fault]);
        rnn_session_destroy(session);
        rnn_model_destroy(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_follow_the_temperature_and_both_filters),
        cmocka_unit_test(tokens_that_tie_with_the_last_are_kept),
        cmocka_unit_test(a_temperature_of_zero_and_a_beam_of_one_take_each_likeliest_token),
        cmocka_unit_test(a_seed_gives_one_text_in_any_pieces_up_to_the_stop_token),
        cmocka_unit_test(a_wide_beam_ranks_all_the_sequences),
        cmocka_unit_test(a_narrow_beam_gives_its_sequences_their_true_probabilities),
        cmocka_unit_test(a_graph_reads_the_inputs_that_are_bound),
        cmocka_unit_test(wrong_arguments_are_named),
        cmocka_unit_test(a_model_that_cannot_read_its_output_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
