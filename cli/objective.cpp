#include "objective.hpp"

#include "chains.hpp"

#include <numeric>

namespace {

int64_t edit_distance(std::span<const int32_t> from, std::span<const int32_t> to) {
    std::vector<int64_t> distances(to.size() + 1);
    std::iota(distances.begin(), distances.end(), 0);
    for (const int32_t label : from) {
        int64_t diagonal = distances[0]++;
        for (size_t at = 0; at < to.size(); ++at)
            diagonal =
                std::exchange(distances[at + 1], std::min({distances[at] + 1, distances[at + 1] + 1,
                                                           diagonal + (label != to[at] ? 1 : 0)}));
    }
    return distances.back();
}

} // namespace

Objective::Objective(const LossArguments &arguments, const rnn::Model &model)
    : arguments_(arguments), name_(arguments.name.value_or(LossName::mse)),
      width_(model.output_size()), ending_(last_activation(model)),
      parameters_(arguments.quantiles), weights_(arguments.class_weights) {
    check_flags();
    if (name_ == LossName::binary_cross_entropy) parameters_ = {arguments.smoothing.value_or(0)};
    const float delta = arguments.huber_delta.value_or(1);
    if (name_ == LossName::huber && arguments.deviations.empty()) parameters_ = {delta};
    for (const float deviation : arguments.deviations) {
        const bool squares = name_ == LossName::mse || name_ == LossName::huber;
        weights_.push_back(1 / deviation / (squares ? deviation : 1));
        if (name_ == LossName::huber) parameters_.push_back(delta * deviation);
    }
}

void Objective::check_flags() const {
    const auto check = [&](bool is_given, const char *flag, bool is_taken, const char *losses) {
        if (is_given && !is_taken) fail(flag, " is only for --loss ", losses);
    };
    const bool has_classes =
        name_ == LossName::cross_entropy || name_ == LossName::binary_cross_entropy;
    constexpr const char *entropies = "cross_entropy or binary_cross_entropy";
    check(arguments_.huber_delta.has_value(), "--huber-delta", name_ == LossName::huber, "huber");
    check(!arguments_.quantiles.empty(), "--quantile", name_ == LossName::quantile, "quantile");
    check(arguments_.blank.has_value(), "--blank", name_ == LossName::ctc, "ctc");
    check(arguments_.smoothing.has_value(), "--label-smoothing", has_classes, entropies);
    check(!weights_.empty(), "--class-weights", has_classes, entropies);
    const auto check_count = [&](const char *flag, std::span<const float> list, bool may_be_one) {
        if (std::ssize(list) > (may_be_one ? 1 : 0) && std::ssize(list) != width_)
            fail(flag, " has ", rnnc::counted(std::ssize(list), "number"), ", but the model has ",
                 rnnc::counted(width_, "output"),
                 may_be_one ? "; give one for each, or one for all" : "");
    };
    check_count("--quantile", parameters_, true);
    check_count("--class-weights", weights_, name_ != LossName::cross_entropy);
    if (arguments_.blank >= width_ || arguments_.blank_class() < 0)
        fail("--blank is ", arguments_.blank_class(), ", but the model has ",
             rnnc::counted(width_, "output"));
}

rnn::Scores Objective::scores_of(const Dataset &batch, std::span<const float> output) const {
    const bool has_softmax = ending_ == rnn::Activation::softmax;
    return {output,
            batch.steps,
            batch.size(),
            width_,
            batch.lengths,
            rnn::CallFlags::batch_first |
                (has_softmax ? rnn::CallFlags::probabilities : rnn::CallFlags::none)};
}

Score Objective::take_loss(const rnn::Session &session, const Dataset &batch,
                           std::span<float> output) const {
    auto weight = static_cast<double>(batch.target_count());
    double mean = 0;
    if (name_ == LossName::ctc) {
        mean = rnn::ctc_loss(scores_of(batch, output), arguments_.blank_class(), batch.transcripts,
                             output);
    } else if (name_ == LossName::cross_entropy) {
        mean = session.weighted_cross_entropy(output, batch.labels, weights_,
                                              arguments_.smoothing.value_or(0), output);
        if (!weights_.empty()) weight = 0;
        for (const int32_t label : batch.labels)
            weight += label >= 0 && !weights_.empty() ? weights_[label] : 0;
    } else {
        mean = session.loss(static_cast<rnn::Loss>(name_), output, batch.targets, output,
                            parameters_, weights_);
    }
    return {mean * weight, weight};
}

Score Objective::count_misses(const Dataset &batch, std::span<const float> output) const {
    Score score;
    for (int64_t at = 0; at < std::ssize(batch.labels); ++at) {
        if (batch.labels[at] < 0) continue;
        const std::span scores = output.subspan(at * width_, width_);
        score += {.misses = std::ranges::max_element(scores) - scores.begin() != batch.labels[at],
                  .labels = 1};
    }
    if (name_ == LossName::binary_cross_entropy) {
        const float middle = ending_ == rnn::Activation::sigmoid ? 0.5F : 0;
        for (size_t at = 0; at < batch.targets.size(); ++at)
            if (batch.targets[at] >= 0) // not in the padding
                score +=
                    {.misses = (output[at] > middle) != (batch.targets[at] > 0.5F), .labels = 1};
    }
    if (name_ != LossName::ctc) return score;
    const auto found = rnn::ctc_decode(scores_of(batch, output), arguments_.blank_class());
    for (int64_t example = 0; example < batch.size(); ++example) {
        const std::span<const int32_t> right = batch.transcript_of(example);
        score +=
            {.misses = edit_distance(found[example].tokens, right), .labels = std::ssize(right)};
    }
    return score;
}

std::string Objective::describe_misses(const Score &score) const {
    if (score.labels == 0) return "";
    const auto share_of = [&](int64_t count) {
        return static_cast<double>(count) / static_cast<double>(score.labels);
    };
    std::ostringstream text;
    if (name_ == LossName::ctc)
        text << ", label error rate " << share_of(score.misses);
    else
        text << ", accuracy " << share_of(score.labels - score.misses);
    return text.str();
}

std::string Objective::settings() const {
    const float smoothing = arguments_.smoothing.value_or(0);
    if ((name_ == LossName::mse || name_ == LossName::cross_entropy) && weights_.empty() &&
        smoothing == 0)
        return "";
    return rnnc::concat(" ", static_cast<int32_t>(name_), rnnc::shape_text(parameters_),
                        rnnc::shape_text(weights_), smoothing, " ", arguments_.blank_class());
}
