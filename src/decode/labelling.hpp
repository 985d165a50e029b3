// CTC and CRF, with the arguments of their namesakes in rnn_c.h.
#pragma once

#include "decode/score_batch.hpp"

namespace rnnc::decode {

double ctc_loss(ScoreBatch &scores, int32_t blank, std::span<const int32_t> labels,
                std::span<float> gradient);
void ctc_decode(ScoreBatch &scores, int32_t blank, int64_t beam_width, std::span<int32_t> labels,
                std::span<float> log_probabilities);

double crf_loss(ScoreBatch &scores, std::span<const float> transitions,
                std::span<const int32_t> tags, std::span<float> gradient,
                std::span<float> transition_gradient);
void crf_decode(ScoreBatch &scores, std::span<const float> transitions, std::span<int32_t> tags,
                std::span<float> log_probabilities);

} // namespace rnnc::decode
