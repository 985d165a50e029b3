#include "training_run.hpp"

#include "chains.hpp"
#include "progress_bar.hpp"
#include "stable_shuffle.hpp"

#include <numbers>

namespace {

Progress restore_or_start(Checkpoint &checkpoint, Learner &learner, const Dataset &data,
                          const TrainArguments &arguments) {
    const std::optional<HoldOut> requested = requested_hold_out(arguments);
    std::optional<Progress> restored = checkpoint.restore(learner);
    if (!restored) return {{}, requested ? *requested : fair_hold_out(data)};
    if (requested && requested != restored->hold_out) checkpoint.fail_as_foreign();
    History &history = restored->history;
    if (!arguments.keeps_best) history.best_weights.clear();
    // An epoch whose weights were not kept cannot be the one to keep.
    if (arguments.keeps_best && history.best_weights.empty()) history.best = {};
    return *restored;
}

} // namespace

TrainingRun::TrainingRun(const TrainArguments &arguments, Learner &learner, const Dataset &data,
                         Checkpoint &checkpoint)
    : arguments_(arguments), learner_(learner), data_(data), checkpoint_(checkpoint),
      progress_(restore_or_start(checkpoint, learner, data, arguments)),
      split_(split_examples(data, progress_.hold_out, arguments)),
      epoch_steps_((std::ssize(split_.training) + arguments.batch - 1) / arguments.batch),
      total_steps_(epoch_steps_ * arguments.most_epochs()) {
    if (learner_.step() > total_steps_)
        fail("the checkpoint is past the last step; ask for at least `--epochs ",
             (learner_.step() + epoch_steps_ - 1) / epoch_steps_, "`");
    const auto has_target = [&](const int64_t &example) {
        return data.batch_of({&example, 1}).target_count() != 0;
    };
    if ((arguments.keeps_best || arguments.patience) &&
        std::ranges::none_of(split_.validation, has_target))
        fail(arguments.keeps_best ? "--keep-best" : "--patience",
             " goes by the validation loss, but no example with a target is held out");
}

bool TrainingRun::is_finished() const {
    const int64_t best = history().best.number;
    return learner_.step() >= total_steps_ ||
           (arguments_.patience && best != 0 &&
            learner_.step() / epoch_steps_ - best >= *arguments_.patience);
}

bool TrainingRun::train(const std::atomic<int> &stopping_signal) {
    announce();
    ProgressBar bar(learner_.step(), total_steps_);
    Score &epoch_score = progress_.epoch_so_far;
    Stopwatch since_saved;
    while (!is_finished() && stopping_signal == 0) {
        take_step(learner_.step());
        bar.show(learner_.step(), epoch_score.mean());
        if (learner_.step() % epoch_steps_ == 0) {
            const Score validation = validate();
            bar.erase();
            end_epoch(std::exchange(epoch_score, {}), validation);
        }
        if (since_saved.seconds() >= arguments_.seconds_between_checkpoints && !is_finished()) {
            check_weights();
            bar.erase();
            save_checkpoint();
            since_saved = {};
        }
    }
    check_weights();
    if (!is_finished()) return false;
    const History::Epoch &best = history().best;
    if (learner_.step() < total_steps_)
        std::cout << "stopping, since no epoch after " << best.number << " has been better\n";
    if (!history().best_weights.empty())
        std::cout << "keeping epoch " << best.number << ", with the validation loss "
                  << best.validation_loss << '\n';
    return true;
}

void TrainingRun::save_checkpoint() {
    try {
        checkpoint_.save(learner_, progress_);
        has_reported_failure_ = false;
    } catch (const std::runtime_error &error) {
        if (!std::exchange(has_reported_failure_, true))
            tell(rnnc::concat("no checkpoint at step ", learner_.step(), ": ", error.what()));
    }
}

std::string TrainingRun::how_to_go_on() const {
    if (checkpoint_.saved_step() == 0)
        return "there is no checkpoint, so the same command starts anew";
    return rnnc::concat("the same command resumes from ", checkpoint_.folder.string(), " at step ",
                        checkpoint_.saved_step());
}

void TrainingRun::announce() const {
    if (learner_.step() != 0)
        std::cout << "resuming from " << rnnc::escaped(checkpoint_.folder.string()) << " at step "
                  << learner_.step() << " of " << total_steps_ << '\n'
                  << std::flush;
    if (!split_.validation.empty()) tell(describe_split(data_, progress_.hold_out, split_));
}

// The latest step may have ruined the weights, and only the next one would show it.
void TrainingRun::check_weights() {
    if (!order_.empty()) learner_.validate(batch_at(order_, 0));
}

double TrainingRun::learning_rate(int64_t step) const {
    const double highest = arguments_.highest_rate();
    const double warm_steps =
        std::floor(arguments_.warmup_share * static_cast<double>(total_steps_));
    const auto done = static_cast<double>(step);
    if (done < warm_steps) return highest * (done + 1) / warm_steps;
    if (!arguments_.cosine) return highest;
    const double share = (done - warm_steps) / (static_cast<double>(total_steps_) - warm_steps);
    return highest * (1 + std::cos(std::numbers::pi * share)) / 2;
}

Dataset TrainingRun::batch_at(std::span<const int64_t> examples, int64_t first) const {
    return data_.batch_of(
        examples.subspan(first, std::min(arguments_.batch, std::ssize(examples) - first)));
}

void TrainingRun::take_step(int64_t step) {
    if (order_.empty() || step % epoch_steps_ == 0) {
        order_ = split_.training;
        stable_shuffle(order_, arguments_.seed, step / epoch_steps_);
    }
    progress_.epoch_so_far += learner_.learn(
        batch_at(order_, step % epoch_steps_ * arguments_.batch), learning_rate(step));
}

Score TrainingRun::validate() {
    const std::vector<int64_t> &examples = split_.validation;
    Score score;
    for (int64_t first = 0; first < std::ssize(examples); first += arguments_.batch)
        score += learner_.validate(batch_at(examples, first));
    return score;
}

void TrainingRun::end_epoch(const Score &training, const Score &validation) {
    const int64_t epoch = learner_.step() / epoch_steps_;
    if (progress_.history.add({epoch, training.mean(), validation.mean()}) && arguments_.keeps_best)
        progress_.history.best_weights = flat_weights(learner_.current_model());
    std::cout << "epoch " << epoch << '/' << arguments_.most_epochs() << ": loss "
              << training.mean();
    if (validation.weight != 0)
        std::cout << ", validation loss " << validation.mean()
                  << learner_.objective.describe_misses(validation);
    else if (!split_.validation.empty())
        std::cout << ", no validation example has a target";
    std::cout << '\n' << std::flush;
}
