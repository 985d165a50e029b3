#include "checkpoint.hpp"

#include "files.hpp"
#include "npy.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <iomanip>

namespace fs = std::filesystem;

namespace {

constexpr const char *progress_key = "rnn_train.progress";

void wait_for_disk(const fs::path &path) {
    const int descriptor = open(path.c_str(), O_RDONLY);
    if (descriptor < 0 || fsync(descriptor) != 0)
        fail("cannot write ", path.string(), ": ", last_system_error());
    close(descriptor);
}

} // namespace

Checkpoint::Checkpoint(fs::path path, std::string identity)
    : folder(std::move(path)), identity_(std::move(identity)) {
    if (std::error_code error; !fs::create_directory(folder, error) && error)
        fail("cannot make the folder ", folder.string(), ": ", error.message());
    opened_.reset(opendir(folder.c_str()));
    if (!opened_) fail("cannot open ", folder.string(), ": ", last_system_error());
    if (flock(dirfd(opened_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        fail("another rnn train is using ", folder.string());
}

fs::path Checkpoint::optimizer_path(int64_t step) const {
    return folder / ("optimizer-" + std::to_string(step) + ".npy");
}

bool Checkpoint::restore(const Learner &learner, Score &epoch_so_far) {
    if (!fs::exists(model_path())) return false;
    const Owned<rnn_model> saved = load_model({model_path(), ""});
    const char *text = nullptr;
    check(rnn_model_get_metadata(saved.get(), progress_key, &text));
    std::istringstream progress(text != nullptr ? text : "");
    std::string identity;
    if (!(progress >> identity >> saved_step_ >> epoch_so_far.loss >> epoch_so_far.count) ||
        identity != identity_)
        fail(folder.string(),
             " is from a run with another model, data, validation, --batch, "
             "--seed or --optimizer; remove it to start anew, or name another output");
    const std::vector<float> moments =
        with_file(optimizer_path(saved_step_), [](std::string_view bytes) {
            const NpyView view(bytes);
            std::vector<float> values(view.size());
            for (int64_t at = 0; at < view.size(); ++at) values[at] = static_cast<float>(view[at]);
            return values;
        });
    check(rnn_plan_set_weights(learner.plan.get(), saved.get()));
    check(rnn_optimizer_set_moments(learner.optimizer.get(), moments.data(), std::ssize(moments)));
    check(rnn_optimizer_set(learner.optimizer.get(), RNN_OPTIMIZER_STEP_COUNT,
                            static_cast<double>(saved_step_)));
    return true;
}

void Checkpoint::save(const Learner &learner, const Score &epoch_so_far) {
    const int64_t step = learner.step();
    if (step == saved_step_) return; // its optimizer's file is in use
    std::vector<float> moments(
        static_cast<size_t>(learner.ask_optimizer(RNN_OPTIMIZER_MOMENT_COUNT)));
    check(rnn_optimizer_get_moments(learner.optimizer.get(), moments.data(), std::ssize(moments)));
    const fs::path path = optimizer_path(step);
    std::ofstream file(path, std::ios::binary);
    write_npy(file, {{std::ssize(moments)}}, moments);
    if (!file.flush()) fail("cannot write ", path.string(), ": ", last_system_error());
    wait_for_disk(path);

    std::ostringstream progress;
    progress << identity_ << ' ' << step << ' ' << std::setprecision(17) << epoch_so_far.loss << ' '
             << epoch_so_far.count;
    check(rnn_model_set_metadata(learner.model.get(), progress_key, progress.str().c_str()));
    learner.save_model(model_path());
    check(rnn_model_set_metadata(learner.model.get(), progress_key, nullptr));
    saved_step_ = step;
    wait_for_disk(folder);
    remove_optimizers_but(path);
}

void Checkpoint::remove_optimizers_but(const fs::path &kept) const {
    for (const fs::path &path : fs::directory_iterator(folder))
        if (path != kept && path.filename().string().starts_with("optimizer-")) fs::remove(path);
}

// A file that the user has put there stays, and the folder with it.
void Checkpoint::remove() const {
    fs::remove(model_path());
    remove_optimizers_but({});
    std::error_code not_empty;
    fs::remove(folder, not_empty);
}
