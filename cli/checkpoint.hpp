// The folder from which `rnn train` resumes. It holds model.safetensors, whose metadata names a
// step, and optimizer-STEP.npy. The model is replaced last, and at once, so whenever the program
// dies the folder holds a whole checkpoint or none.
#pragma once

#include "learner.hpp"

#include <dirent.h>

#include <filesystem>

class Checkpoint {
public:
    // `identity` stands for all that a run must share with the one that it resumes.
    Checkpoint(std::filesystem::path path, std::string identity);

    static std::filesystem::path model_in(const std::filesystem::path &folder) {
        return folder / "model.safetensors";
    }

    // Leaves both as they are, and returns false, if nothing was saved.
    bool restore(const Learner &learner, Score &epoch_so_far);
    void save(const Learner &learner, const Score &epoch_so_far);
    void remove() const;

    const std::filesystem::path folder;

private:
    std::filesystem::path model_path() const { return model_in(folder); }
    std::filesystem::path optimizer_path(int64_t step) const;
    void remove_optimizers_but(const std::filesystem::path &kept) const;

    std::string identity_;
    std::unique_ptr<DIR, int (*)(DIR *)> opened_{nullptr, closedir};
    int64_t saved_step_ = -1;
};
