// The folder from which `rnn train` resumes. It holds model.safetensors, whose metadata names a
// step and the best epoch, optimizer-STEP.npy, and with --keep-best that epoch's weights in
// best-EPOCH.npy. The model is replaced last, and at once, so whenever the program dies the folder
// holds a whole checkpoint or none.
#pragma once

#include "history.hpp"
#include "learner.hpp"
#include "os/descriptor.hpp"

#include <filesystem>

// Hashes of all that a run must share with the one that it resumes.
struct RunIdentity {
    std::string current;
    // Those that version 1.0 may have written for the same run.
    std::vector<std::string> first_version;
};

// What a checkpoint holds besides the learner.
struct Progress {
    Score epoch_so_far;
    HoldOut hold_out = HoldOut::end;
    History history{};
};

// Takes out of a model's metadata what only a checkpoint has.
void forget_progress(rnn::Model &model);

class Checkpoint {
public:
    Checkpoint(std::filesystem::path path, RunIdentity identity);
    // Removes the folder if it is empty.
    ~Checkpoint();

    // Those of its files that saving or removing it would destroy.
    static std::vector<std::string> files_in(const std::filesystem::path &folder);

    // Leaves the learner as it is, and returns nothing, if nothing was saved.
    std::optional<Progress> restore(Learner &learner);
    // A failure leaves the earlier checkpoint whole.
    void save(Learner &learner, const Progress &progress);
    void remove() const;
    [[noreturn]] void fail_as_foreign() const;

    // 0 if there is none.
    int64_t saved_step() const { return saved_step_; }

    const std::filesystem::path folder;

private:
    std::filesystem::path model_path() const { return folder / "model.safetensors"; }
    std::filesystem::path optimizer_path(int64_t step) const;
    std::filesystem::path best_path(const History &history) const;
    void remove_arrays_but(const std::vector<std::filesystem::path> &kept) const;

    RunIdentity identity_;
    rnnc::Descriptor lock_;
    int64_t saved_step_ = 0;
};
