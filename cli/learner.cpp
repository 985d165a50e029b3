#include "learner.hpp"

#include <algorithm>
#include <cmath>

namespace {

// A checkpoint in a narrow type would lose the master weights. The examples come first in every
// array, and the model says so, so that it later runs on the arrays that it was trained on.
Owned<rnn_model> as_trained(Owned<rnn_model> model, const DataArguments &data) {
    check(rnn_model_set_precision(model.get(), RNN_F32));
    check(rnn_model_set_call_flags(
        model.get(), RNN_BATCH_FIRST | data.steps_flag.value_or(steps_flag_of(model))));
    return model;
}

} // namespace

Learner::Learner(Owned<rnn_model> start, const PlanArguments &plan_arguments,
                 const TrainArguments &arguments)
    : model(as_trained(std::move(start), arguments.data)), plan(create_plan(model, plan_arguments)),
      optimizer(
          create(rnn_optimizer_create, rnn_optimizer_destroy, plan.get(), arguments.optimizer)),
      arguments_(arguments), session_(create_session(plan)),
      width_(query(rnn_plan_query, plan, RNN_PLAN_OUTPUT_SIZE)) {
    check(rnn_optimizer_set(optimizer.get(), RNN_OPTIMIZER_LEARNING_RATE, arguments.learning_rate));
    for (const auto &[key, value] : arguments.optimizer_settings)
        check(rnn_optimizer_set(optimizer.get(), key, value));
    set_dropout(); // so that a wrong one is refused before the data is read
}

double Learner::ask_optimizer(int32_t key) const {
    double value = 0;
    check(rnn_optimizer_get(optimizer.get(), key, &value));
    return value;
}

void Learner::save_model(const std::string &path, const char *progress) const {
    check(rnn_model_set_metadata(model.get(), progress_key, progress));
    check(rnn_plan_get_weights(plan.get(), model.get()));
    check(rnn_model_save(model.get(), path.c_str()));
}

void Learner::fail_diverged(int64_t by_step, std::string_view cause) const {
    fail("training has diverged by step ", by_step, ": ", cause,
         ". Try --max-gradient-norm or a lower --learning-rate; to start anew, remove ",
         arguments_.output, ".checkpoint if it is there");
}

void Learner::set_dropout() const {
    check(rnn_session_set_dropout(session_.get(), arguments_.dropout,
                                  (int64_t{arguments_.seed} << 31) + step()));
}

void Learner::execute(const Dataset &batch, int32_t flags) {
    flags |= RNN_AS_MODEL | RNN_USE_LENGTHS;
    rnn_session *session = session_.get();
    output_.resize(batch.size() * (batch.has_target_per_step ? batch.steps : 1) * width_);
    check(rnn_session_set_lengths(session, batch.lengths.data(), batch.size()));
    if (!batch.attention.empty())
        check(rnn_session_set_attention(session, batch.attention.data(),
                                        std::ssize(batch.attention)));
    ::execute(session_,
              {batch.steps, batch.size(), batch.inputs, batch.tokens,
               query(rnn_plan_query, plan, RNN_PLAN_VOCABULARY_SIZE) != 0},
              output_, flags);
}

Score Learner::take_loss(const Dataset &batch) {
    const auto mean_loss = [&](auto function, const auto &wanted) {
        double loss = 0;
        check(function(session_.get(), output_.data(), std::ssize(output_), wanted.data(),
                       std::ssize(wanted), output_.data(), std::ssize(output_), &loss));
        return loss;
    };
    const double mean = arguments_.data.has_labels
                            ? mean_loss(rnn_cross_entropy, batch.labels)
                            : mean_loss(rnn_mean_squared_error, batch.targets);
    if (!std::isfinite(mean)) fail_diverged(step(), "its loss is too large for f32");
    const int64_t count = batch.target_count();
    return {mean * static_cast<double>(count), 0, count};
}

Score Learner::learn(const Dataset &batch, double learning_rate) {
    set_dropout();
    execute(batch, 0);
    const Score score = take_loss(batch);
    check(rnn_backward(session_.get(), output_.data(), std::ssize(output_), nullptr, 0, 0));
    check(rnn_optimizer_set(optimizer.get(), RNN_OPTIMIZER_LEARNING_RATE, learning_rate));
    const rnn_status status = rnn_optimizer_step(optimizer.get(), session_.get());
    if (status == RNN_NOT_FINITE) fail_diverged(step() + 1, rnn_last_error());
    check(status);
    return score;
}

Score Learner::validate(const Dataset &batch) {
    execute(batch, RNN_NO_RECORD);
    int64_t right = 0;
    for (int64_t at = 0; at < std::ssize(batch.labels); ++at) {
        const std::span scores(&output_[at * width_], width_);
        right += std::ranges::max_element(scores) - scores.begin() == batch.labels[at] ? 1 : 0;
    }
    Score score = take_loss(batch);
    score.right = right;
    return score;
}
