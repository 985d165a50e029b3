// The order of batches, the learning rate and the dropout all follow from the seed and the step's
// number. So a run that is resumed ends with the same bits as one that was never stopped.
#include "checkpoint.hpp"
#include "files.hpp"
#include "hold_out.hpp"
#include "os/new_file.hpp"
#include "port_arguments.hpp"
#include "progress_bar.hpp"
#include "stable_hash.hpp"
#include "stable_shuffle.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <iostream>
#include <numbers>

namespace {

std::atomic<int> stopping_signal = 0;

void catch_stopping_signals() {
#ifdef _WIN32
    const auto numbers = {SIGINT, SIGBREAK};
#else
    const auto numbers = {SIGINT, SIGTERM, SIGHUP};
    std::signal(SIGPIPE, SIG_IGN); // Ctrl-C also ends a tee, and the checkpoint is still to come
#endif
    for (const int number : numbers)
        if (std::signal(number, [](int caught) { stopping_signal = caught; }) == SIG_IGN)
            std::signal(number, SIG_IGN); // as under nohup
}

void tell(const std::string &message) { std::cerr << "rnn: " << rnnc::escaped(message) << '\n'; }

RunIdentity identity_of(const ModelArguments &model, const Learner &learner, const Dataset &data,
                        const TrainArguments &arguments) {
    std::vector<uint64_t> sources;
    for (const std::filesystem::path &path : learner.model.sources())
        sources.push_back(with_file(path, stable_hash));
    // The two constants enter as their numbers in the C API, which never change.
    const auto steps_flag = static_cast<int32_t>(learner.model.call_flags() & one_step_flags);
    const auto optimizer = static_cast<int32_t>(arguments.optimizer);
    const std::string rest = rnnc::concat(
        data.hash(), " ", steps_flag, " ", data.size() - validation_size(arguments, data.size()),
        " ", arguments.batch, " ", arguments.seed, " ", optimizer);
    const auto hash = [&](const auto &files, const std::string &selection) {
        return std::to_string(stable_hash(rnnc::concat(files, " ", selection, " ", rest)));
    };
    // Version 1.0 left out external data, and loaded some files without the selection, or the
    // activation in it, that they now need.
    std::string plain = model.selection;
    constexpr std::string_view identity = ":identity";
    for (size_t at = 0; (at = plain.find(identity)) != std::string::npos;)
        plain.erase(at, identity.size());
    return {hash(rnnc::join(sources, " "), model.selection),
            {hash(sources.front(), model.selection), hash(sources.front(), plain),
             hash(sources.front(), "")}};
}

Progress restore_or_start(Checkpoint &checkpoint, Learner &learner, const Dataset &data,
                          const TrainArguments &arguments) {
    const std::optional<HoldOut> requested = requested_hold_out(arguments);
    const std::optional<Progress> restored = checkpoint.restore(learner);
    if (!restored) return {{}, requested ? *requested : fair_hold_out(data)};
    if (requested && requested != restored->hold_out) checkpoint.fail_as_foreign();
    return *restored;
}

double mean(double sum, int64_t count) { return sum / static_cast<double>(count); }

class Run {
public:
    Run(const TrainArguments &arguments, Learner &learner, const Dataset &data,
        Checkpoint &checkpoint)
        : arguments_(arguments), learner_(learner), data_(data), checkpoint_(checkpoint),
          progress_(restore_or_start(checkpoint, learner, data, arguments)),
          split_(split_examples(data, progress_.hold_out, arguments)),
          epoch_steps_((std::ssize(split_.training) + arguments.batch - 1) / arguments.batch),
          total_steps_(epoch_steps_ * arguments.epochs) {
        if (learner_.step() > total_steps_)
            fail("the checkpoint is past the last step; ask for at least `--epochs ",
                 (learner_.step() + epoch_steps_ - 1) / epoch_steps_, "`");
    }

    // Returns false if a signal has stopped it.
    bool train() {
        announce();
        ProgressBar bar(learner_.step(), total_steps_);
        Score &epoch_score = progress_.epoch_so_far;
        Stopwatch since_saved;
        while (learner_.step() < total_steps_ && stopping_signal == 0) {
            take_step(learner_.step());
            bar.show(learner_.step(), mean(epoch_score.loss, epoch_score.count));
            if (learner_.step() % epoch_steps_ == 0) {
                const Score validation = validate();
                bar.erase();
                report_epoch(std::exchange(epoch_score, {}), validation);
            }
            if (since_saved.seconds() >= arguments_.seconds_between_checkpoints &&
                learner_.step() < total_steps_) {
                check_weights();
                bar.erase();
                save_checkpoint();
                since_saved = {};
            }
        }
        check_weights();
        return learner_.step() >= total_steps_;
    }

    // A failure is only reported, since stopping would lose all that the checkpoint was to keep.
    void save_checkpoint() {
        try {
            checkpoint_.save(learner_, progress_);
            has_reported_failure_ = false;
        } catch (const std::runtime_error &error) {
            if (!std::exchange(has_reported_failure_, true))
                tell(rnnc::concat("no checkpoint at step ", learner_.step(), ": ", error.what()));
        }
    }

    std::string how_to_go_on() const {
        if (checkpoint_.saved_step() == 0)
            return "there is no checkpoint, so the same command starts anew";
        return rnnc::concat("the same command resumes from ", checkpoint_.folder.string(),
                            " at step ", checkpoint_.saved_step());
    }

private:
    void announce() const {
        if (learner_.step() != 0)
            std::cout << "resuming from " << rnnc::escaped(checkpoint_.folder.string())
                      << " at step " << learner_.step() << " of " << total_steps_ << '\n'
                      << std::flush;
        if (!split_.validation.empty()) tell(describe_split(data_, progress_.hold_out, split_));
    }

    // The latest step may have ruined the weights, and only the next one would show it.
    void check_weights() {
        if (!order_.empty()) learner_.validate(batch_at(order_, 0));
    }

    double learning_rate(int64_t step) const {
        const double warm_steps =
            std::floor(arguments_.warmup_share * static_cast<double>(total_steps_));
        const auto done = static_cast<double>(step);
        if (done < warm_steps) return arguments_.learning_rate * (done + 1) / warm_steps;
        if (!arguments_.cosine) return arguments_.learning_rate;
        const double share = (done - warm_steps) / (static_cast<double>(total_steps_) - warm_steps);
        return arguments_.learning_rate * (1 + std::cos(std::numbers::pi * share)) / 2;
    }

    Dataset batch_at(std::span<const int64_t> examples, int64_t first) const {
        return data_.batch_of(
            examples.subspan(first, std::min(arguments_.batch, std::ssize(examples) - first)));
    }

    void take_step(int64_t step) {
        if (order_.empty() || step % epoch_steps_ == 0) {
            order_ = split_.training;
            stable_shuffle(order_, arguments_.seed, step / epoch_steps_);
        }
        progress_.epoch_so_far += learner_.learn(
            batch_at(order_, step % epoch_steps_ * arguments_.batch), learning_rate(step));
    }

    Score validate() {
        const std::vector<int64_t> &examples = split_.validation;
        Score score;
        for (int64_t first = 0; first < std::ssize(examples); first += arguments_.batch)
            score += learner_.validate(batch_at(examples, first));
        return score;
    }

    void report_epoch(const Score &training, const Score &validation) const {
        std::cout << "epoch " << learner_.step() / epoch_steps_ << '/' << arguments_.epochs
                  << ": loss " << mean(training.loss, training.count);
        if (validation.count == 0 && !split_.validation.empty())
            std::cout << ", no validation example has a target";
        if (validation.count != 0)
            std::cout << ", validation loss " << mean(validation.loss, validation.count);
        if (validation.count != 0 && arguments_.data.has_labels)
            std::cout << ", accuracy "
                      << mean(static_cast<double>(validation.right), validation.count);
        std::cout << '\n' << std::flush;
    }

    const TrainArguments &arguments_;
    Learner &learner_;
    const Dataset &data_;
    Checkpoint &checkpoint_;
    Progress progress_;
    Split split_;
    int64_t epoch_steps_;
    int64_t total_steps_;
    std::vector<int64_t> order_;
    bool has_reported_failure_ = false;
};

void check_outputs(const rnn::Model &start, const TrainArguments &train,
                   const std::string &folder) {
    const DataArguments &data = train.data;
    std::vector<std::string> outputs = Checkpoint::files_in(folder);
    outputs.push_back(train.output);
    for (const std::string &output : outputs) {
        refuse_to_replace(start.sources(), output);
        refuse_to_replace({data.inputs, data.targets, data.lengths, data.attention}, output);
    }
    check_model_output(train.output, train.overwrite);
}

// Returns false if a signal has stopped it.
bool train_and_save(const ModelArguments &model, const PlanArguments &plan,
                    const TrainArguments &train) {
    const std::string folder = train.output + ".checkpoint";
    rnn::Model start = model.load();
    require_chain(start, "training");
    check_outputs(start, train, folder);
    Learner learner(std::move(start), plan, train);
    const Dataset data = read_dataset(train.data, learner.plan);
    if (data.target_count() == 0) fail("there is nothing to learn: no example has a target");
    Checkpoint checkpoint(folder, identity_of(model, learner, data, train));
    Run run(train, learner, data, checkpoint);

    // This shows now that the model will fit, and keeps checkpoints from taking its room.
    std::optional<rnnc::NewFile> room(train.output);
    room->reserve(learner.model.weight_bytes());
    catch_stopping_signals();
    const bool is_finished = run.train();
    room.reset();
    if (!is_finished) {
        run.save_checkpoint();
        tell(rnnc::concat("stopped at step ", learner.step(), "; ", run.how_to_go_on()));
        return false;
    }
    try {
        check_model_output(train.output, train.overwrite); // it may have appeared since
        learner.save_model(train.output);
    } catch (const std::runtime_error &error) {
        run.save_checkpoint();
        fail(error.what(), "; ", run.how_to_go_on());
    }
    checkpoint.remove();
    return true;
}

} // namespace

void train_model(const ModelArguments &model, PlanArguments plan, const TrainArguments &train) {
    plan.options.training = true;
    if (train_and_save(model, plan, train)) return;
    // Dying of the signal tells a calling script to stop as well.
    std::signal(stopping_signal, SIG_DFL);
    std::raise(stopping_signal);
}
