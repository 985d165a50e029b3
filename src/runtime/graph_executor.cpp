#include "runtime/graph_executor.hpp"

#include "os/float_mode.hpp"

#include <utility>

namespace rnnc {
namespace {

class LayersTask final : public GraphExecutor::Task {
public:
    LayersTask(const graph::Layers &layers, std::shared_ptr<Executor> executor,
               const std::function<void(Tensor &, const graph::View &)> &place)
        : layers_(layers), executor_(std::move(executor)),
          lengths_(layers.lengths.exists() ? layers.batch : 0),
          tokens_(layers.vocabulary_size != 0 ? std::max<int64_t>(layers.steps * layers.batch, 1)
                                              : 0),
          call_{layers.steps, layers.batch, (layers.flags & RNN_BATCH_FIRST) != 0,
                (layers.flags & RNN_LAST_STEP) != 0     ? Result::last_step
                : (layers.flags & RNN_FINAL_STATE) != 0 ? Result::final_state
                                                        : Result::every_step} {
        tensors_.reserve(2 + 2 * layers.states.size());
        const auto tensor = [&](const graph::View &view, int64_t steps, int64_t width,
                                bool batch_first) -> const Tensor & {
            Tensor &own = tensors_.emplace_back(
                ElementType::f32, std::array{batch_first ? call_.batch : steps,
                                             batch_first ? steps : call_.batch, width});
            place(own, view);
            return own;
        };
        call_.output = OutputRows(tensor(layers.output, call_.output_steps(), layers.output_size,
                                         call_.batch_first && call_.result == Result::every_step));
        if (tokens_.empty())
            call_.input =
                InputRows(tensor(layers.input, call_.steps, layers.input_size, call_.batch_first));
        else
            call_.tokens = tokens_.data();
        for (const auto &[layer, direction_index, index, size, initial, final] : layers.states) {
            const StateRows rows{layer, direction_index, index, {0, call_.batch}};
            if (initial.exists()) initial_.emplace_back(rows, tensor(initial, 1, size, false));
            if (final.exists()) final_.emplace_back(rows, tensor(final, 1, size, false));
        }
        executor_->reserve(call_.steps, call_.batch);
    }

    void run() override {
        take_lengths();
        if (!tokens_.empty()) take_tokens();
        executor_->reserve_for(call_);
        executor_->reset_states({0, call_.batch});
        for (const auto &[rows, data] : initial_) executor_->write_state(rows, data);
        executor_->run(call_);
        for (const auto &[rows, data] : final_) executor_->read_state(rows, data);
    }

    bool may_start_threads() const override { return !executor_->always_runs_alone(); }

private:
    void take_lengths() {
        call_.lengths = nullptr;
        for (size_t row = 0; row < lengths_.size(); ++row) {
            const int64_t length = layers_.lengths.start<int64_t>()[row];
            if (length < 0 || length > call_.steps)
                fail(RNN_INVALID_ARGUMENT, "the length of row ", row, " is ", length,
                     "; expected 0 to ", call_.steps);
            lengths_[row] = static_cast<int32_t>(length);
            if (length < call_.steps) call_.lengths = lengths_.data();
        }
    }

    // As for ONNX's Gather, an id may count from the end.
    void take_tokens() {
        const int64_t size = layers_.vocabulary_size;
        for (int64_t at = 0; at < call_.steps * call_.batch; ++at) {
            const int64_t token = layers_.input.start<int64_t>()[at];
            if (token < -size || token >= size)
                fail(RNN_INVALID_ARGUMENT, "the index ", token, " is outside an embedding of size ",
                     size);
            tokens_[at] = static_cast<int32_t>(token < 0 ? token + size : token);
        }
    }

    const graph::Layers &layers_;
    std::shared_ptr<Executor> executor_;
    std::vector<int32_t> lengths_;
    std::vector<int32_t> tokens_;
    Call call_;
    std::vector<Tensor> tensors_; // they stay where they are, for these two and the call
    std::vector<std::pair<StateRows, InputRows>> initial_;
    std::vector<std::pair<StateRows, OutputRows>> final_;
};

} // namespace

std::unique_ptr<GraphExecutor::Task> GraphExecutor::bind_layers(const graph::Layers &layers) {
    if (!executors_.contains(layers.executable)) {
        std::shared_ptr<Executor> executor = create_executor(*layers.executable);
        if (pool_) executor->use_thread_pool(*pool_);
        executors_[layers.executable] = std::move(executor);
    }
    return std::make_unique<LayersTask>(
        layers, executors_[layers.executable],
        [&](Tensor &tensor, const graph::View &view) { place(tensor, view); });
}

GraphExecutor::Bound GraphExecutor::bind(graph::FixedProgram lowered,
                                         const std::function<void()> &drop_all) {
    // Moving it leaves the instructions where the tasks see them.
    Bound bound{std::move(lowered)};
    const graph::FixedProgram &program = bound.program;
    std::vector<std::pair<graph::Block *, int64_t>> offsets;
    const int64_t bytes = program.plan_memory(offsets);
    check_size("the memory for the graph's tensors, in bytes,", bytes, 0, max_graph_bytes);
    if (bytes > arena_.bytes()) drop_all();
    make_room(arena_, bytes);
    for (const auto &[block, offset] : offsets)
        block->address = reinterpret_cast<std::byte *>(arena_.data()) + offset;

    start_binding();
    for (const graph::Instruction &instruction : program.instructions) {
        instruction.for_each_view([](const graph::View &view, bool) {
            if (view.block->address == nullptr)
                fail(RNN_BAD_FILE, "the graph computes from weights that the model does not hold");
        });
        bound.tasks.push_back(bind_instruction(instruction));
    }
    std::erase_if(executors_, [](const auto &entry) { return entry.second.use_count() == 1; });
    for (const graph::PortValue &output : program.outputs)
        if (output.block->address == nullptr)
            fail(RNN_BAD_FILE, "an output of the graph is weights that the model does not hold");
    bound.ending = bind_ending(program);
    return bound;
}

void GraphExecutor::Bound::run() const {
    size_t next = 0;
    const auto sets_own_mode = [&] { return tasks[next] && tasks[next]->may_start_threads(); };
    try {
        while (next < tasks.size()) {
            if (sets_own_mode()) {
                tasks[next]->run();
                ++next;
                continue;
            }
            const FloatMode mode;
            for (; next < tasks.size() && !sets_own_mode(); ++next)
                tasks[next] ? tasks[next]->run() : evaluate(program.instructions[next]);
        }
    } catch (const Error &error) {
        const graph::Node *node = program.instructions[next].node;
        if (node == nullptr) throw;
        fail(error.status(), "the ", node->mention(), ": ", error.what());
    }
    if (ending) ending->run();
}

// Constants are packed too, and those that were inputs are also kept.
int64_t GraphExecutor::Bound::bytes() const {
    constexpr int64_t bytes_per_instruction = 2048; // with its views, its formula and its task
    return std::ssize(program.instructions) * bytes_per_instruction + 3 * program.folded_bytes;
}

void GraphExecutor::use_thread_pool(const ThreadPool &pool) {
    for (const auto &[executable, executor] : executors_) executor->use_thread_pool(pool);
    pool_ = pool;
}

int GraphExecutor::last_threads() const {
    int most = arena_.bytes() != 0 ? 1 : 0;
    for (const auto &[executable, executor] : executors_)
        most = std::max(most, executor->last_threads());
    return most;
}

int64_t GraphExecutor::bytes() const {
    int64_t total = arena_.bytes();
    for (const auto &[executable, executor] : executors_) total += executor->bytes();
    return total;
}

} // namespace rnnc
