// What the fuzzers of models do with one that has loaded.
#pragma once

#include <rnn_c.h>

#include <cstddef>
#include <cstdlib>

inline void require(bool holds) {
    if (!holds) std::abort();
}

inline bool succeeds(rnn_status status) {
    require(status != RNN_INTERNAL_ERROR);
    return status == RNN_OK;
}

// Plans and runs it, whole and as a stream, and destroys it. `choice` varies the ways.
void exercise(rnn_model *loaded, size_t choice);
