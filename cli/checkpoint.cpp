#include "checkpoint.hpp"

#include "files.hpp"
#include "npy.hpp"
#include "os/file.hpp"
#include "os/new_file.hpp"

#include <algorithm>
#include <array>

namespace fs = std::filesystem;

namespace {

constexpr std::array<std::string_view, 3> hold_out_names{"end", "sample", "latest"};

bool is_optimizer(const fs::path &path) {
    return path.filename().string().starts_with("optimizer-") && path.extension() == ".npy";
}

} // namespace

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
        if (is_optimizer(path) || path.filename() == "model.safetensors")
            files.push_back(path.string());
    return files;
}

fs::path Checkpoint::optimizer_path(int64_t step) const {
    return folder / rnnc::concat("optimizer-", step, ".npy");
}

void Checkpoint::fail_as_foreign() const {
    fail(folder.string(), " is from a run with another model, data, validation, --batch, "
                          "--seed or --optimizer; remove it to start anew, or name another output");
}

std::optional<Progress> Checkpoint::restore(Learner &learner) {
    if (!fs::exists(model_path())) return std::nullopt;
    const rnn::Model saved = rnn::Model::load(model_path());
    std::istringstream words(saved.metadata(progress_key).value_or(""));
    std::string identity;
    Progress progress;
    if (!(words >> identity >> saved_step_ >> progress.epoch_so_far.loss >>
          progress.epoch_so_far.count))
        fail_as_foreign();
    // Version 1.0 always held out the end, and so did not say.
    if (std::string hold_out; words >> hold_out) {
        const auto *name = std::ranges::find(hold_out_names, hold_out);
        if (identity != identity_.current || name == hold_out_names.end()) fail_as_foreign();
        progress.hold_out = static_cast<HoldOut>(name - hold_out_names.begin());
    } else if (std::ranges::count(identity_.first_version, identity) == 0) {
        fail_as_foreign();
    }
    const std::vector<float> moments =
        with_file(optimizer_path(saved_step_),
                  [](std::string_view bytes) { return NpyView(bytes).values<float>(); });
    learner.plan.set_weights(saved);
    learner.optimizer.set_moments(moments);
    learner.optimizer.set_step_count(saved_step_);
    return progress;
}

void Checkpoint::save(Learner &learner, const Progress &progress) {
    const int64_t step = learner.step();
    if (step == saved_step_) return;
    const std::vector<float> moments = learner.optimizer.moments();
    const std::string header = npy_header("<f4", {{std::ssize(moments)}});
    rnnc::replace_file(optimizer_path(step).string().c_str(),
                       {{std::as_bytes(std::span(header)), std::as_bytes(std::span(moments))}});
    const std::string text =
        rnnc::concat(identity_.current, " ", step, " ", progress.epoch_so_far.loss, " ",
                     progress.epoch_so_far.count, " ",
                     hold_out_names.at(static_cast<size_t>(progress.hold_out)));
    try {
        learner.save_model(model_path().string(), text);
    } catch (const std::runtime_error &) {
        // The model may be in place though its folder could not be synced.
        if (!fs::exists(model_path()) ||
            rnn::Model::load(model_path()).metadata(progress_key) != text)
            fs::remove(optimizer_path(step));
        throw;
    }
    saved_step_ = step;
    remove_optimizers_but(optimizer_path(step));
}

void Checkpoint::remove_optimizers_but(const fs::path &kept) const {
    for (const std::string &path : files_in(folder))
        if (path != kept && is_optimizer(path)) fs::remove(path);
}

// A file that the user has put there stays, and the folder with it.
void Checkpoint::remove() const {
    fs::remove(model_path());
    remove_optimizers_but({});
    rnnc::remove_abandoned_files(folder);
}
