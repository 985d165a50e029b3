/* The drivers of tests/rules. The first byte chooses between them. */
#include "choices.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) { /* NOLINT(misc-use-internal-*) */
    setenv("CMOCKA_TEST_ABORT", "1", 0);
    Choices choices = {bytes, bytes + count};
    void (*const play)(Choices) = choose(&choices, 2) ? play_session_calls : play_model_calls;
    play(choices);
    return 0;
}
