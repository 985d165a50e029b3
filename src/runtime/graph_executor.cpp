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

graph::PlanChoices choices_for(const Engine &engine, Precision precision, const Options &options) {
    const bool is_on_cpu = engine.query(RNN_ENGINE_KIND) == RNN_ENGINE_CPU;
    return {.least_narrow_run = precision == Precision::f32 ? 0
                                : options.force_precision   ? 2
                                                            : cache_line_floats,
            .has_fast_activations = options.fast_activations,
            .products_commute = precision == Precision::f32 && is_on_cpu,
            .finds_loops = true,
            .runs_loops = is_on_cpu,
            .merges_all_stages = is_on_cpu && options.training,
            .differentiates = options.training};
}

GraphExecutor::Offsets GraphExecutor::plan_arena(const graph::FixedProgram &program,
                                                 const std::function<void()> &drop_all) {
    Offsets offsets;
    const int64_t bytes = program.plan_memory(offsets);
    check_size("the memory for the graph's tensors, in bytes,", bytes, 0, max_graph_bytes);
    if (bytes > arena_.bytes()) drop_all();
    make_room(arena_, bytes);
    return offsets;
}

void GraphExecutor::make_room_for(const graph::FixedProgram &program,
                                  const std::function<void()> &drop_all) {
    plan_arena(program, drop_all);
}

GraphExecutor::Bound GraphExecutor::bind(graph::FixedProgram lowered,
                                         const std::function<void()> &drop_all) {
    // Moving it leaves the instructions where the runner sees them.
    Bound bound{std::move(lowered)};
    const graph::FixedProgram &program = bound.program;
    for (const auto &[block, offset] : plan_arena(program, drop_all))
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
    int64_t count = std::ssize(program.instructions);
    for (const graph::Instruction &instruction : program.instructions)
        if (const auto *loop = std::get_if<graph::Loop>(&instruction.work))
            count += 3 * std::ssize(loop->body);
    return count * bytes_per_instruction + 3 * program.folded_bytes;
}

int64_t GraphExecutor::bytes() const {
    int64_t total = arena_.bytes();
    for (const auto &[executable, executor] : executors_) total += executor->bytes();
    return total;
}

} // namespace rnnc
