#include "runtime/generator.hpp"

#include "decode/beam.hpp"
#include "os/float_mode.hpp"
#include "runtime/session.hpp"

namespace rnnc {
namespace {

void run_beam(decode::Beam &beam, TokenModel &model, int64_t width) {
    model.spread(width);
    while (true) {
        for (int64_t row = 0; row < width; ++row) {
            if (!beam.is_alive(row)) continue;
            const auto [scores, largest] = model.scores_of(row);
            beam.take_scores(row, scores, largest);
        }
        if (!beam.extend()) break;
        for (const auto &[from, to] : beam.copies()) model.copy_row(from, to);
        model.advance(beam.next_tokens());
    }
}

} // namespace

void Generator::reserve() {
    if (!TokenModel::executes(session_.plan())) return;
    if (!model_) model_.emplace(session_);
    sampler.reserve(model_->classes());
}

TokenModel &Generator::start(const Prompt &prompt) {
    if ((prompt.flags & ~RNN_CONTINUE) != 0)
        fail(RNN_INVALID_ARGUMENT, "flags is ", prompt.flags, "; expected 0 or RNN_CONTINUE");
    check_size("prompt_count", std::ssize(prompt.tokens), 1, max_steps_or_rows);
    TokenModel &model = model_ ? *model_ : model_.emplace(session_);
    const int64_t classes = model.classes();
    if (prompt.stop_token < -1 || prompt.stop_token >= classes)
        fail(RNN_INVALID_ARGUMENT, "stop_token is ", prompt.stop_token, "; expected 0 to ",
             classes - 1, ", or -1 for none");
    sampler.reserve(classes);
    model.start(prompt.tokens, prompt.flags);
    return model;
}

int64_t Generator::generate(const Prompt &prompt, std::span<int32_t> tokens) {
    const FloatMode mode;
    TokenModel &model = start(prompt);
    size_t count = 0;
    while (count < tokens.size() && (count == 0 || tokens[count - 1] != prompt.stop_token)) {
        if (count != 0) model.advance(tokens.subspan(count - 1, 1));
        const auto [scores, largest] = model.scores_of(0);
        tokens[count++] = sampler.draw(scores, largest);
    }
    std::ranges::fill(tokens.subspan(count), -1);
    return static_cast<int64_t>(count);
}

void Generator::search(const Prompt &prompt, int64_t width, double length_penalty,
                       std::span<int32_t> tokens, std::span<float> log_probabilities) {
    const int64_t results = std::ssize(log_probabilities);
    check_size("beam_width", width, 1, decode::max_beam_width);
    if (results < 1 || results > width)
        fail(RNN_INVALID_ARGUMENT, "result_count is ", results,
             "; expected 1 to the beam's width, ", width);
    if (std::ssize(tokens) % results != 0)
        fail(RNN_INVALID_ARGUMENT, "token_count is ", tokens.size(),
             "; expected a multiple of result_count, ", results);
    constexpr double most_penalty = 10;
    if (!is_within(length_penalty, 0, most_penalty))
        fail(RNN_INVALID_ARGUMENT, "length_penalty is ", length_penalty, "; expected 0 to 10");

    const FloatMode mode;
    decode::Beam beam(
        {width, results, std::ssize(tokens) / results, prompt.stop_token, length_penalty});
    TokenModel &model = start(prompt);
    try {
        run_beam(beam, model, width);
    } catch (...) {
        session_.reset(0); // or the beam's rows would count as states that the caller has set
        throw;
    }
    session_.reset(0);
    beam.write_results(tokens, log_probabilities);
}

} // namespace rnnc
