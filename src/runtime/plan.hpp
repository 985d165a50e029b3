// An engine's executable, with what sessions need to check calls against it.
#pragma once

#include "base/error.hpp"
#include "graph/differentiating.hpp"
#include "runtime/graph_executor.hpp"
#include "runtime/stream_plan.hpp"
#include "runtime/training_backend.hpp"

#include <atomic>
#include <functional>
#include <mutex>

namespace rnnc {

// Keeps a change of a training plan's weights apart from the calls that read them. Nobody waits:
// whoever comes second gets RNN_BUSY.
class WeightsLock {
public:
    // Of a null lock, which is an inference plan's, this does nothing.
    class Reading {
    public:
        explicit Reading(WeightsLock *lock) : lock_(lock) {
            if (lock_ == nullptr || lock_->holders_.fetch_add(1) >= 0) return;
            --lock_->holders_;
            fail(RNN_BUSY, "another thread is changing the plan's weights");
        }
        Reading(const Reading &) = delete;
        Reading &operator=(const Reading &) = delete;
        ~Reading() {
            if (lock_ != nullptr) --lock_->holders_;
        }

    private:
        WeightsLock *lock_;
    };

    class Changing {
    public:
        explicit Changing(WeightsLock &lock) : lock_(lock) {
            if (int64_t none = 0; !lock_.holders_.compare_exchange_strong(none, changer))
                fail(RNN_BUSY, "the weights cannot change while a call runs on the plan");
        }
        Changing(const Changing &) = delete;
        Changing &operator=(const Changing &) = delete;
        ~Changing() { lock_.holders_ -= changer; }

    private:
        WeightsLock &lock_;
    };

private:
    static constexpr int64_t changer = INT64_MIN / 2;
    std::atomic<int64_t> holders_{0};
};

// Of the largest call that a caller means to make.
inline int64_t checked_positions(int64_t max_steps, int64_t max_batch) {
    check_size("max_steps", max_steps, 0, max_steps_or_rows);
    check_size("max_batch", max_batch, 0, max_steps_or_rows);
    return checked_product(max_steps, max_batch);
}

class HostWeights;

namespace stream {
struct ChunkPlaces;
}

class Plan {
public:
    // `amend` may add to the model's program before it is compiled.
    Plan(std::shared_ptr<const Engine> engine, const Model &model, const Options &options,
         const std::function<void(Program &)> &amend = {});

    const Engine &engine() const { return *engine_; }
    const std::shared_ptr<const Engine> &shared_engine() const { return engine_; }
    const Structure &structure() const { return structure_; }
    const WeightTable &table() const { return table_; }
    Precision precision() const { return precision_; }
    Ending ending() const { return ending_; }
    bool is_chain() const { return executable_ != nullptr; }
    // Refused unless it is one.
    const Executable &executable() const {
        if (!is_chain()) fail_no_chain(*ports_);
        return *executable_;
    }
    const std::string &description() const { return description_; }
    int64_t query(int32_t key) const;
    int64_t query_layer(int layer, int32_t key) const;
    int64_t scratch_bytes(int64_t max_steps, int64_t max_batch) const {
        checked_positions(max_steps, max_batch);
        return executable().scratch_bytes(max_steps, max_batch);
    }

    const graph::PortModel &ports() const { return *ports_; }
    // The model's, where a stream may have found its rows.
    const std::vector<graph::Port> &input_ports() const { return input_ports_; }
    uint64_t fingerprint() const { return fingerprint_; }
    bool wants_profile() const { return wants_profile_; }
    bool has_graph() const { return graph_ != nullptr; }
    // These two are for a plan that has one. Any thread may use them.
    GraphKernels &graph_kernels() const { return *graph_kernels_; }
    graph::Passes lower(std::span<const graph::PortValue> inputs,
                        const graph::Wishes *wishes) const;

    // A graph with a step axis. The next six are for such a plan, and for any thread.
    bool is_stream() const { return stream_ != nullptr; }
    std::shared_ptr<const stream::Form> form_for(std::span<const graph::PortValue> inputs) const;
    graph::FixedProgram lower_chunk(const stream::Form &form, int64_t periods,
                                    const stream::ChunkPlaces &places) const;
    const SequenceView &sequence_view() const { return stream_->sequence_view(); }
    bool has_sequence_view() const { return stream_->has_sequence_view(); }
    bool has_declared_form() const { return stream_->has_declared_form(); }
    bool needs_input_values() const { return stream_->needs_input_values(); }

#ifdef RNN_WITHOUT_TRAINING
    static bool is_for_training() { return false; }
#else
    bool is_for_training() const { return weights_ != nullptr; }
#endif
    bool trains_its_graph() const { return is_for_training() && !is_chain(); }
    void check_for_training() const;
    // The rest are refused for any other plan.
    const TrainedWeights &weights() const;
    void set_weights(const Model &model);
    void get_weights(Model &model) const;
    // Returns the gradients' norm, from which `descent_for` makes the step.
    double descend(WeightGradients &gradients, Moments &moments,
                   const std::function<Descent(double)> &descent_for);

    WeightsLock::Reading use_weights() const {
        return WeightsLock::Reading(is_for_training() ? &lock_ : nullptr);
    }
    // Counts the changes. Ask while using the weights.
    int64_t weights_version() const { return weights_version_; }

private:
    void compile_chain(const Model &model, const Options &options,
                       const std::function<void(Program &)> &amend);
    // Returns the graph with blocks that the optimizer changes in place of its trained constants.
    std::shared_ptr<const graph::PortModel> take_trained_weights(const Model &model);
    void take_graph(std::shared_ptr<const graph::PortModel> lowered, Options options);
    void take_axes(const Options &options);
    int64_t bytes() const;
    bool is_on_cpu() const { return engine_->query(RNN_ENGINE_KIND) == RNN_ENGINE_CPU; }

    std::shared_ptr<const Engine> engine_;
    Structure structure_;
    WeightTable table_;
    Precision precision_;
    Ending ending_;
    std::shared_ptr<Executable> executable_;
    std::string description_;

    std::shared_ptr<const graph::PortModel> ports_;
    std::unique_ptr<GraphKernels> graph_kernels_;
    std::shared_ptr<graph::PlanMemory> graph_;
    std::vector<graph::Port> input_ports_;
    std::unique_ptr<StreamPlan> stream_;
    mutable std::mutex graph_mutex_;
    uint64_t fingerprint_ = 0;
    bool wants_profile_;

    std::shared_ptr<HostWeights> graph_weights_;
    TrainedWeights *weights_ = nullptr;
    mutable WeightsLock lock_;
    int64_t weights_version_ = 0;
};

} // namespace rnnc
