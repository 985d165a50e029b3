/* Seeded sequences of calls. tests/fuzz/fuzz_calls.c gives the same drivers to libFuzzer. */
#include "choices.h"

/* The drivers must meet both kinds of call often. */
static void play_seeds(void (*play)(Choices), int seeds, int length) {
    uint8_t *bytes = non_null(malloc(length));
    memset(status_counts, 0, sizeof status_counts);
    for (int seed = 0; seed < seeds; seed++) {
        seed_random(seed);
        for (int at = 0; at < length; at++) bytes[at] = random_below(256);
        play((Choices){bytes, bytes + length});
    }
    free(bytes);
    assert_true(status_counts[RNN_OK] > seeds && status_counts[RNN_INVALID_ARGUMENT] > seeds);
    assert_true(status_counts[RNN_INVALID_STATE] > 0 && status_counts[RNN_LIMIT_EXCEEDED] > 0);
}

TEST(sessions_follow_a_model_of_their_rules) { play_seeds(play_session_calls, 150, 4000); }
TEST(any_model_that_wild_calls_leave_runs) { play_seeds(play_model_calls, 300, 400); }

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sessions_follow_a_model_of_their_rules),
        cmocka_unit_test(any_model_that_wild_calls_leave_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
