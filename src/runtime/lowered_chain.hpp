// A chain whose layers run as a graph's programs do: lowered for the sizes of each call, on any
// engine's graph kernels. That serves the cells that only have equations, and trains those that
// have no backward step. To a session it is an executable like any other.
#pragma once

#include "graph/chain_lowering.hpp"
#include "runtime/host_weights.hpp"
#include "runtime/recent_programs.hpp"

#include <mutex>

namespace rnnc {

bool must_be_lowered(const Structure &structure, bool for_training);

class LoweredChain final : public Executable {
public:
    LoweredChain(const Engine &engine, const Model &model, Precision precision, Options options);

    std::unique_ptr<Executor> create_executor() const override;
    TrainedWeights *trained_weights() override { return trained_.get(); }
    Isa isa() const override { return kernels_->isa(); }
    Precision precision_of(int64_t layer) const override;
    int threads() const override { return kernels_->threads(); }
    int64_t bytes() const override;
    int64_t scratch_bytes(int64_t steps, int64_t batch) const override;
    std::string describe(const Structure &structure) const override;
    const char *kernel_name() const override;

    // Any thread may use the rest.
    bool is_trained() const { return trained_ != nullptr; }
    graph::Passes lower(std::span<const graph::PortValue> inputs, int32_t steps_flag,
                        const graph::Wishes *wishes) const;
    const Model &design() const { return design_; }
    const WeightTable &table() const { return table_; }
    std::span<const float> weights(size_t entry) const {
        return blocks_[entry]->elements<const float>();
    }
    GraphKernels &kernels() const { return *kernels_; }

    const Engine &engine;

private:
    Model design_; // without its weights' values
    WeightTable table_;
    Precision precision_;
    graph::PlanChoices choices_;
    std::unique_ptr<HostWeights> trained_;
    bool recomputes_;
    std::vector<std::shared_ptr<graph::Block>> blocks_;
    std::unique_ptr<GraphKernels> kernels_;
    mutable std::mutex mutex_;
};

[[noreturn]] void refuse_scratch_for_lowered_chain();

} // namespace rnnc
