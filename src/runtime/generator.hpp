// Runs a session on its own output, by drawing tokens or by a beam search.
#pragma once

#include "decode/sampler.hpp"
#include "runtime/token_model.hpp"

namespace rnnc {

// The arguments that rnn_generate and rnn_beam_search share.
struct Prompt {
    std::span<const int32_t> tokens;
    int32_t stop_token;
    int32_t flags;
};

class Generator {
public:
    explicit Generator(Session &session) : session_(session) {}

    // If the model can generate, doing so then allocates nothing.
    void reserve();
    int64_t generate(const Prompt &prompt, std::span<int32_t> tokens);
    void search(const Prompt &prompt, int64_t width, double length_penalty,
                std::span<int32_t> tokens, std::span<float> log_probabilities);

    int64_t bytes() const { return sampler.bytes() + (model_ ? model_->bytes() : 0); }

    decode::Sampler sampler;

private:
    // Checks the prompt, and runs it.
    TokenModel &start(const Prompt &prompt);

    Session &session_;
    std::optional<TokenModel> model_;
};

} // namespace rnnc
