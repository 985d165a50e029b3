#include "learner.hpp"

#include <cmath>

namespace {

// A checkpoint in a narrow type would lose the master weights. The examples come first in every
// array, and the model says so, so that it later runs on the arrays that it was trained on.
rnn::Model as_trained(rnn::Model model, const DataArguments &data) {
    model.set_precision(rnn::Precision::f32);
    model.set_call_flags(rnn::CallFlags::batch_first |
                         (data.steps_flag.value_or(model.call_flags()) & one_step_flags));
    return model;
}

} // namespace

Learner::Learner(rnn::Model start, const PlanArguments &plan_arguments,
                 const TrainArguments &arguments)
    : model(as_trained(std::move(start), arguments.data)), plan(plan_arguments.compile(model)),
      optimizer(plan, arguments.optimizer), objective(arguments.loss, model), arguments_(arguments),
      session_(plan), width_(plan.output_size()) {
    optimizer.set(rnn::OptimizerOption::learning_rate, arguments.highest_rate());
    for (const auto &[option, value] : arguments.optimizer_options) optimizer.set(option, value);
    set_dropout(); // so that a wrong one is refused before the data is read
}

rnn::Model &Learner::current_model() {
    plan.read_weights(model);
    return model;
}

void Learner::fail_diverged(int64_t by_step, std::string_view cause) const {
    fail("training has diverged by step ", by_step, ": ", cause,
         ". Try --max-gradient-norm or a lower --learning-rate; to start anew, remove ",
         arguments_.output, ".checkpoint if it is there");
}

void Learner::set_dropout() {
    session_.set_dropout(arguments_.dropout, (int64_t{arguments_.seed} << 31) + step());
}

void Learner::execute(const Dataset &batch, rnn::CallFlags flags) {
    flags |= rnn::CallFlags::use_lengths;
    output_.resize(batch.size() * (batch.has_target_per_step ? batch.steps : 1) * width_);
    session_.set_lengths(batch.lengths);
    if (!batch.attention.empty()) session_.set_attention(batch.attention);
    if (plan.vocabulary_size())
        session_.execute_tokens(batch.steps, batch.size(), batch.tokens, output_, flags);
    else
        session_.execute(batch.steps, batch.size(), batch.inputs, output_, flags);
}

Score Learner::take_loss(const Dataset &batch, bool counts_misses) {
    Score score;
    try {
        if (counts_misses) score = objective.count_misses(batch, output_);
        score += objective.take_loss(session_, batch, output_);
    } catch (const rnn::Error &error) {
        if (error.status() == rnn::Status::not_finite) fail_diverged(step(), error.what());
        throw;
    }
    if (!std::isfinite(score.loss)) fail_diverged(step(), "its loss is too large for f32");
    return score;
}

Score Learner::learn(const Dataset &batch, double learning_rate) {
    set_dropout();
    execute(batch, rnn::CallFlags::none);
    const Score score = take_loss(batch, false);
    session_.backward(output_);
    optimizer.set(rnn::OptimizerOption::learning_rate, learning_rate);
    try {
        optimizer.step(session_);
    } catch (const rnn::Error &error) {
        if (error.status() == rnn::Status::not_finite) fail_diverged(step() + 1, error.what());
        throw;
    }
    return score;
}

Score Learner::validate(const Dataset &batch) {
    execute(batch, rnn::CallFlags::no_record);
    return take_loss(batch, true);
}
