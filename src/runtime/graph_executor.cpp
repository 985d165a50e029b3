#include "runtime/graph_executor.hpp"

#include <utility>

namespace rnnc {
std::unique_ptr<LayersCall> GraphExecutor::bind_layers(const graph::Layers &layers) {
    if (!executors_.contains(layers.executable))
        executors_.emplace(layers.executable, create_executor(*layers.executable));
    return std::make_unique<LayersCall>(
        layers, executors_[layers.executable],
        [&](Tensor &tensor, const graph::View &view) { place(tensor, view); });
}

GraphExecutor::Bound GraphExecutor::bind(graph::FixedProgram lowered,
                                         const std::function<void()> &drop_all) {
    // Moving it leaves the instructions where the runner sees them.
    Bound bound{std::move(lowered)};
    const graph::FixedProgram &program = bound.program;
    std::vector<std::pair<graph::Block *, int64_t>> offsets;
    const int64_t bytes = program.plan_memory(offsets);
    check_size("the memory for the graph's tensors, in bytes,", bytes, 0, max_graph_bytes);
    if (bytes > arena_.bytes()) drop_all();
    make_room(arena_, bytes);
    for (const auto &[block, offset] : offsets)
        block->address = reinterpret_cast<std::byte *>(arena_.data()) + offset;

    for (const graph::Instruction &instruction : program.instructions)
        instruction.for_each_view([](const graph::View &view, bool) {
            if (view.block->address == nullptr)
                fail(RNN_BAD_FILE, "the graph computes from weights that the model does not hold");
        });
    for (const graph::PortValue &output : program.outputs)
        if (output.block->address == nullptr)
            fail(RNN_BAD_FILE, "an output of the graph is weights that the model does not hold");
    if (profile_ != nullptr) profile_->restart();
    bound.runner = bind_program(program);
    std::erase_if(executors_, [](const auto &entry) { return entry.second.use_count() == 1; });
    return bound;
}

void fail_in(const graph::Instruction &instruction, const Error &error) {
    if (instruction.node == nullptr) throw error;
    fail(error.status(), "the ", instruction.node->mention(), ": ", error.what());
}

// Constants are packed too, and those that were inputs are also kept.
int64_t GraphExecutor::Bound::bytes() const {
    constexpr int64_t bytes_per_instruction = 2048; // with its views, its formula and its task
    return std::ssize(program.instructions) * bytes_per_instruction + 3 * program.folded_bytes;
}

int64_t GraphExecutor::bytes() const {
    int64_t total = arena_.bytes();
    for (const auto &[executable, executor] : executors_) total += executor->bytes();
    return total;
}

} // namespace rnnc
