#include "checkpoint.hpp"

#include "chains.hpp"
#include "files.hpp"
#include "npy.hpp"
#include "os/file.hpp"
#include "os/new_file.hpp"

#include <algorithm>
#include <array>

namespace fs = std::filesystem;

namespace {

constexpr std::array<std::string_view, 3> hold_out_names{"end", "sample", "latest"};

constexpr const char *progress_key = "rnn_train.progress";
constexpr const char *history_key = "rnn_train.history";

bool is_own_array(const fs::path &path) {
    const std::string name = path.filename().string();
    return (name.starts_with("optimizer-") || name.starts_with("best-")) && name.ends_with(".npy");
}

std::vector<float> read_array(const fs::path &path) {
    return with_file(path, [](std::string_view bytes) { return NpyView(bytes).values<float>(); });
}

void write_array(const fs::path &path, std::span<const float> values) {
    const std::string header = npy_header("<f4", {{std::ssize(values)}});
    rnnc::replace_file(path.string().c_str(),
                       {{std::as_bytes(std::span(header)), std::as_bytes(values)}});
}

} // namespace

void forget_progress(rnn::Model &model) {
    model.remove_metadata(progress_key);
    model.remove_metadata(history_key);
}

Checkpoint::Checkpoint(fs::path path, RunIdentity identity)
    : folder(std::move(path)), identity_(std::move(identity)) {
    if (std::error_code error; !fs::create_directory(folder, error) && error)
        fail("cannot make the folder ", folder.string(), ": ", error.message());
    if (!lock_folder(folder, lock_)) fail("another rnn train is using ", folder.string());
}

Checkpoint::~Checkpoint() { remove_locked_folder_if_empty(folder, lock_); }

std::vector<std::string> Checkpoint::files_in(const fs::path &folder) {
    std::vector<std::string> files;
    for (std::error_code absent; const fs::path &path : fs::directory_iterator(folder, absent))
        if (is_own_array(path) || path.filename() == "model.safetensors")
            files.push_back(path.string());
    return files;
}

fs::path Checkpoint::optimizer_path(int64_t step) const {
    return folder / rnnc::concat("optimizer-", step, ".npy");
}

fs::path Checkpoint::best_path(const History &history) const {
    return folder / rnnc::concat("best-", history.best.number, ".npy");
}

void Checkpoint::fail_as_foreign() const {
    fail(folder.string(),
         " is from a run with another model, data, validation, loss, --window, --batch, "
         "--seed or --optimizer; remove it to start anew, or name another output");
}

std::optional<Progress> Checkpoint::restore(Learner &learner) {
    if (!fs::exists(model_path())) return std::nullopt;
    const rnn::Model saved = rnn::Model::load(model_path());
    std::istringstream words(saved.metadata(progress_key).value_or(""));
    std::string identity;
    Progress progress;
    if (!(words >> identity >> saved_step_ >> progress.epoch_so_far.loss >>
          progress.epoch_so_far.weight))
        fail_as_foreign();
    // Version 1.0 always held out the end, and so did not say.
    if (std::string hold_out; words >> hold_out) {
        const auto *name = std::ranges::find(hold_out_names, hold_out);
        if (identity != identity_.current || name == hold_out_names.end()) fail_as_foreign();
        progress.hold_out = static_cast<HoldOut>(name - hold_out_names.begin());
    } else if (std::ranges::count(identity_.first_version, identity) == 0) {
        fail_as_foreign();
    }
    const std::vector<float> moments = read_array(optimizer_path(saved_step_));
    History &history = progress.history =
        History::from_text(saved.metadata(history_key).value_or(""));
    if (fs::exists(best_path(history))) history.best_weights = read_array(best_path(history));
    if (!history.best_weights.empty() && history.best_weights.size() != flat_weights(saved).size())
        fail(best_path(history).string(), " does not hold the model's weights");
    learner.plan.set_weights(saved);
    learner.optimizer.set_moments(moments);
    learner.optimizer.set_step_count(saved_step_);
    return progress;
}

void Checkpoint::save(Learner &learner, const Progress &progress) {
    const int64_t step = learner.step();
    if (step == saved_step_) return;
    write_array(optimizer_path(step), learner.optimizer.moments());
    const std::string text =
        rnnc::concat(identity_.current, " ", step, " ", progress.epoch_so_far.loss, " ",
                     progress.epoch_so_far.weight, " ",
                     hold_out_names.at(static_cast<size_t>(progress.hold_out)));
    try {
        if (!progress.history.best_weights.empty())
            write_array(best_path(progress.history), progress.history.best_weights);
        rnn::Model &model = learner.current_model();
        model.set_metadata(progress_key, text);
        model.set_metadata(history_key, progress.history.text());
        model.save(model_path());
    } catch (const std::runtime_error &) {
        // The model may be in place though its folder could not be synced.
        if (!fs::exists(model_path()) ||
            rnn::Model::load(model_path()).metadata(progress_key) != text)
            fs::remove(optimizer_path(step));
        throw;
    }
    saved_step_ = step;
    remove_arrays_but({optimizer_path(step), best_path(progress.history)});
}

void Checkpoint::remove_arrays_but(const std::vector<fs::path> &kept) const {
    for (const std::string &path : files_in(folder))
        if (std::ranges::count(kept, fs::path(path)) == 0 && is_own_array(path)) fs::remove(path);
}

// A file that the user has put there stays, and the folder with it.
void Checkpoint::remove() const {
    fs::remove(model_path());
    remove_arrays_but({});
    rnnc::remove_abandoned_files(folder);
}
