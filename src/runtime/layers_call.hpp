// A graph's call of a chain, with all that it would otherwise allocate for. An engine runs the
// executor between begin() and end().
#pragma once

#include "graph/program.hpp"
#include "runtime/backend.hpp"

#include <functional>

namespace rnnc {

class LayersCall {
public:
    // Its integers are read in the host's memory, and its numbers where `place` says.
    LayersCall(const graph::Layers &layers, std::shared_ptr<Executor> executor,
               const std::function<void(Tensor &, const graph::View &)> &place);

    // Checks the lengths and the tokens, and sets the states.
    void begin();
    // Takes the final states.
    void end() const {
        for (const auto &[rows, data] : final_) executor_->read_state(rows, data);
    }

    Executor &executor() const { return *executor_; }
    const Call &call() const { return call_; }

private:
    void take_lengths();
    void take_tokens();

    const graph::Layers &layers_;
    std::shared_ptr<Executor> executor_;
    std::vector<int32_t> lengths_;
    std::vector<int32_t> tokens_;
    Call call_;
    std::vector<Tensor> tensors_; // they stay where they are, for these two and the call
    std::vector<std::pair<StateRows, InputRows>> initial_;
    std::vector<std::pair<StateRows, OutputRows>> final_;
};

} // namespace rnnc
