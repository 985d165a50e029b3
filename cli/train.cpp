// The order of batches, the learning rate and the dropout all follow from the seed and the step's
// number. So a run that is resumed ends with the same bits as one that was never stopped.
#include "checkpoint.hpp"
#include "files.hpp"
#include "progress_bar.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <numbers>
#include <numeric>
#include <random>

namespace {

std::atomic<int> stopping_signal = 0;

void catch_stopping_signals() {
    for (const int number : {SIGINT, SIGTERM, SIGHUP})
        if (std::signal(number, [](int caught) { stopping_signal = caught; }) == SIG_IGN)
            std::signal(number, SIG_IGN); // as under nohup
    std::signal(SIGPIPE, SIG_IGN); // Ctrl-C also ends a tee, and the checkpoint is still to come
}

int64_t validation_size(const TrainArguments &arguments, int64_t examples) {
    const auto by_share = static_cast<int64_t>(
        std::ceil(arguments.validation_share * static_cast<double>(examples) - 1e-9));
    const int64_t size =
        arguments.validation_examples >= 0 ? arguments.validation_examples : by_share;
    if (size >= examples)
        fail("validating on ", size, " examples leaves none of the ", examples, " to train on");
    return size;
}

double mean(double sum, int64_t count) { return sum / static_cast<double>(count); }

class Run {
public:
    Run(const TrainArguments &arguments, Learner &learner, const Dataset &data)
        : arguments_(arguments), learner_(learner), data_(data),
          training_size_(data.size() - validation_size(arguments, data.size())),
          epoch_steps_((training_size_ + arguments.batch - 1) / arguments.batch),
          total_steps_(epoch_steps_ * arguments.epochs) {}

    std::string identity(const ModelArguments &model) const {
        std::ostringstream all;
        all << with_file(model.path, std::hash<std::string_view>()) << ' ' << model.selection << ' '
            << data_.hash() << ' ' << steps_flag_of(learner_.model) << ' ' << training_size_ << ' '
            << arguments_.batch << ' ' << arguments_.seed << ' ' << arguments_.optimizer;
        return std::to_string(std::hash<std::string>()(all.str()));
    }

    // Returns false if a signal has stopped it.
    bool train(Checkpoint &checkpoint) {
        if (checkpoint.restore(learner_, epoch_score_))
            std::cout << "resuming from " << checkpoint.folder.string() << " at step "
                      << learner_.step() << " of " << total_steps_ << '\n'
                      << std::flush;
        if (learner_.step() > total_steps_)
            fail("the checkpoint is past the last step; ask for more --epochs");
        ProgressBar bar(learner_.step(), total_steps_);
        Stopwatch since_saved;
        while (learner_.step() < total_steps_ && stopping_signal == 0) {
            take_step(learner_.step());
            bar.show(learner_.step(), mean(epoch_score_.loss, epoch_score_.count));
            if (learner_.step() % epoch_steps_ == 0) {
                const Score validation = validate();
                bar.erase();
                report_epoch(std::exchange(epoch_score_, {}), validation);
            }
            if (since_saved.seconds() >= arguments_.seconds_between_checkpoints) {
                save(checkpoint);
                since_saved = {};
            }
        }
        save(checkpoint);
        return learner_.step() >= total_steps_;
    }

private:
    // The latest step may have ruined the weights, and only the next one would show it.
    void save(Checkpoint &checkpoint) {
        if (!order_.empty()) learner_.validate(batch_at(order_, 0));
        checkpoint.save(learner_, epoch_score_);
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
            order_.resize(training_size_);
            std::iota(order_.begin(), order_.end(), 0);
            std::seed_seq seeds{int64_t{arguments_.seed}, step / epoch_steps_};
            std::ranges::shuffle(order_, std::mt19937_64(seeds));
        }
        epoch_score_ += learner_.learn(batch_at(order_, step % epoch_steps_ * arguments_.batch),
                                       learning_rate(step));
    }

    Score validate() {
        std::vector<int64_t> examples(data_.size() - training_size_);
        std::iota(examples.begin(), examples.end(), training_size_);
        Score score;
        for (int64_t first = 0; first < std::ssize(examples); first += arguments_.batch)
            score += learner_.validate(batch_at(examples, first));
        return score;
    }

    void report_epoch(const Score &training, const Score &validation) const {
        std::cout << "epoch " << learner_.step() / epoch_steps_ << '/' << arguments_.epochs
                  << ": loss " << mean(training.loss, training.count);
        if (validation.count == 0 && training_size_ < data_.size())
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
    int64_t training_size_; // the examples after these are for validation
    int64_t epoch_steps_;
    int64_t total_steps_;
    std::vector<int64_t> order_;
    Score epoch_score_;
};

} // namespace

void train_model(const ModelArguments &model, PlanArguments plan, const TrainArguments &train) {
    const DataArguments &files = train.data;
    const std::filesystem::path folder = train.output + ".checkpoint";
    for (const std::string &written : {train.output, Checkpoint::model_in(folder).string()})
        refuse_to_replace({model.path, files.inputs, files.targets, files.lengths, files.attention},
                          written);
    if (train.output.empty() || std::filesystem::is_directory(train.output))
        fail("the output \"", train.output, "\" is not a file's name");
    if (!train.overwrite && !exists(Checkpoint::model_in(folder)))
        refuse_to_overwrite(train.output);
    plan.training = true;
    Owned<rnn_model> start = load_model(model);
    if (files.steps_flag)
        check(rnn_model_set_call_flags(
            start.get(), *files.steps_flag | (is_batch_first(start) ? RNN_BATCH_FIRST : 0)));
    Learner learner(std::move(start), plan, train);
    const Dataset data = read_dataset(files, learner.plan);
    if (data.target_count() == 0) fail("there is nothing to learn: no example has a target");
    Run run(train, learner, data);
    Checkpoint checkpoint(folder, run.identity(model));

    catch_stopping_signals();
    if (!run.train(checkpoint)) {
        std::cerr << "rnn: stopped at step " << learner.step() << "; the same command resumes from "
                  << checkpoint.folder.string() << '\n';
        // Dying of the signal tells a calling script to stop as well.
        std::signal(stopping_signal, SIG_DFL);
        std::raise(stopping_signal);
    }
    learner.save_model(train.output);
    checkpoint.remove();
}
