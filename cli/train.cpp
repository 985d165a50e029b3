// `rnn train`: what comes before and after the run, so that nothing of the user's is lost.
#include "chains.hpp"
#include "files.hpp"
#include "hold_out.hpp"
#include "os/new_file.hpp"
#include "port_arguments.hpp"
#include "series_windows.hpp"
#include "stable_hash.hpp"
#include "training_run.hpp"
#include "transcript.hpp"

#include <csignal>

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

RunIdentity identity_of(const ModelArguments &model,
                        const std::vector<std::filesystem::path> &files, const Learner &learner,
                        const Dataset &data, const TrainArguments &arguments) {
    std::vector<uint64_t> sources;
    sources.reserve(files.size());
    for (const std::filesystem::path &path : files) sources.push_back(with_file(path, stable_hash));
    // The two constants enter as their numbers in the C API, which never change.
    const auto steps_flag = static_cast<int32_t>(learner.model.call_flags() & one_step_flags);
    const auto optimizer = static_cast<int32_t>(arguments.optimizer);
    const std::string rest = rnnc::concat(
        data.hash(), " ", steps_flag, " ", data.size() - validation_size(arguments, data.size()),
        " ", arguments.batch, " ", arguments.seed, " ", optimizer, learner.objective.settings());
    const auto hash = [&](const auto &hashes, const std::string &selection) {
        return std::to_string(stable_hash(rnnc::concat(hashes, " ", selection, " ", rest)));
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
    if (train.plot.empty()) return;
    std::vector<std::filesystem::path> others = start.sources();
    others.insert(others.end(), {data.inputs, train.output});
    check_plot(train.plot, others);
}

// The model that is to be saved.
rnn::Model &result_of(Learner &learner, const History &history, const TrainArguments &train) {
    rnn::Model &model = learner.current_model();
    if (!history.best_weights.empty()) set_flat_weights(model, history.best_weights);
    forget_progress(model);
    if (train.loss.name == LossName::ctc)
        model.set_metadata(blank_key, std::to_string(train.loss.blank_class()));
    return model;
}

// Returns false if a signal has stopped it.
bool train_and_save(const ModelArguments &model, const PlanArguments &plan, TrainArguments &train) {
    const std::string folder = train.output + ".checkpoint";
    rnn::Model start = model.load();
    require_chain(start, "training");
    check_outputs(start, train, folder);
    const std::vector<std::filesystem::path> files = start.sources();
    if (train.loss.name == LossName::ctc && !train.loss.blank)
        train.loss.blank = noted_blank(start);
    std::optional<SeriesWindows> series;
    if (train.data.targets.empty())
        start = series.emplace(start, train).fitted(std::move(start), train);
    Learner learner(std::move(start), plan, train);
    const Dataset data =
        series ? series->dataset() : read_dataset(train.data, train.loss, learner.plan);
    if (data.target_count() == 0) fail("there is nothing to learn: no example has a target");
    Checkpoint checkpoint(folder, identity_of(model, files, learner, data, train));
    TrainingRun run(train, learner, data, checkpoint);

    // This shows now that the model will fit, and keeps checkpoints from taking its room.
    std::optional<rnnc::NewFile> room(train.output);
    room->reserve(learner.model.weight_bytes());
    catch_stopping_signals();
    const bool is_finished = run.train(stopping_signal);
    room.reset();
    if (!is_finished) {
        run.save_checkpoint();
        tell(rnnc::concat("stopped at step ", learner.step(), "; ", run.how_to_go_on()));
        return false;
    }
    try {
        check_model_output(train.output, train.overwrite); // it may have appeared since
        result_of(learner, run.history(), train).save(train.output);
    } catch (const std::runtime_error &error) {
        run.save_checkpoint();
        fail(error.what(), "; ", run.how_to_go_on());
    }
    checkpoint.remove();
    if (series) series->report(PlanArguments{plan.device}.compile(learner.model), data);
    if (!train.plot.empty()) write_plot(train.plot, {run.history().chart()});
    return true;
}

} // namespace

void train_model(const ModelArguments &model, PlanArguments plan, TrainArguments train) {
    plan.options.training = true;
    if (train_and_save(model, plan, train)) return;
    // Dying of the signal tells a calling script to stop as well.
    std::signal(stopping_signal, SIG_DFL);
    std::raise(stopping_signal);
}
