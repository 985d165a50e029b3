// The weights and gradients of a training plan whose programs are a graph's. Those programs read
// the weights where they lie, as they do an input, so a step changes no program.
#pragma once

#include "graph/program.hpp"
#include "runtime/descent.hpp"

namespace rnnc {

// An array for each entry of a table, in one buffer.
class WeightArrays {
public:
    explicit WeightArrays(const WeightTable &table);

    std::span<float> operator[](size_t entry) const {
        return {memory_.data() + places_[entry].first, static_cast<size_t>(places_[entry].size())};
    }
    size_t size() const { return places_.size(); }
    int64_t bytes() const { return memory_.bytes(); }

private:
    std::vector<Range> places_;
    AlignedBuffer memory_;
};

class HostWeights final : public TrainedWeights {
public:
    explicit HostWeights(Model model);

    const WeightTable &table() const { return table_; }
    // One for each entry of the table.
    const std::vector<std::shared_ptr<graph::Block>> &blocks() const { return blocks_; }
    std::vector<std::shared_ptr<graph::Block>> trained_blocks() const;
    int64_t bytes() const { return values_.bytes(); }

    const Model &design() const override { return design_; }
    void read(Model &model) const override;
    void write(const Model &model) override;
    std::unique_ptr<Moments> create_moments(int64_t arrays) const override;
    StepOutcome try_step(const WeightGradients &gradients, const Moments &moments,
                         const Descent &descent, size_t entry) const override;
    void descend(WeightGradients &gradients, Moments &moments, const Descent &descent) override;

private:
    Model design_;
    WeightTable table_;
    WeightArrays values_;
    std::vector<std::shared_ptr<graph::Block>> blocks_;
};

class HostGradients : public virtual WeightGradients {
public:
    explicit HostGradients(const WeightTable &table) : table_(table), arrays_(table) {}

    std::span<float> operator[](size_t entry) const { return arrays_[entry]; }
    // From a backward program, whose last outputs are those of the trained weights.
    void take(std::span<const graph::PortValue> outputs, bool accumulates);

    void read_gradient(size_t entry, float *data) const override;
    void write_gradient(size_t entry, const float *data) override;
    double gradient_norm() override;
    int64_t bytes() const override { return arrays_.bytes(); }

private:
    const WeightTable &table_;
    WeightArrays arrays_;
};

} // namespace rnnc
