// Runs a graph's FixedPrograms for one session. It gives the blocks their places in the host's
// memory, calls the chains, and leaves what has no kernel to plain code. An engine adds its
// kernels. The inputs and the outputs are always in the host's memory.
#pragma once

#include "graph/program.hpp"
#include "os/memory.hpp"
#include "runtime/backend.hpp"

namespace rnnc {

inline constexpr int64_t max_graph_bytes = int64_t{1} << 32;

class GraphExecutor {
public:
    // What runs one instruction.
    class Task {
    public:
        virtual ~Task() = default;
        virtual void run() = 0;
        // It then sets the floating-point mode itself, since new threads would inherit ours.
        virtual bool may_start_threads() const = 0;
    };

    virtual ~GraphExecutor() = default;

    // In place of the last one, which is gone even if this fails. It does all that a run would
    // otherwise allocate for.
    virtual void bind(graph::FixedProgram program);
    // Null before that.
    const graph::FixedProgram *program() const { return program_ ? &*program_ : nullptr; }
    virtual void run();

    virtual void use_thread_pool(const ThreadPool &pool);
    virtual int64_t bytes() const;
    virtual int last_threads() const;
    // Whether its runs are real time.
    virtual bool always_runs_alone() const { return false; }

protected:
    // Null leaves it to plain code, which Layers have none of. The blocks have their addresses.
    virtual std::unique_ptr<Task> bind_instruction(const graph::Instruction &instruction) = 0;
    virtual void finish_binding(const graph::FixedProgram & /*program*/) {}
    // Its integers are read in the host's memory, and its numbers where place() says.
    std::unique_ptr<Task> bind_layers(const graph::Layers &layers);
    virtual void place(Tensor &tensor, const graph::View &view) {
        tensor.place_at(view.start<float>(), tensor.count());
    }
    virtual std::unique_ptr<Executor> create_executor(const Executable &layers) const {
        return layers.create_executor();
    }
    // It holds each block that an instruction writes.
    std::span<const std::byte> arena() const {
        return std::as_bytes(std::span(arena_.data(), arena_.size()));
    }

private:
    using Executors = std::map<std::shared_ptr<const Executable>, std::unique_ptr<Executor>>;

    std::optional<graph::FixedProgram> program_;
    AlignedBuffer arena_;
    Executors executors_;
    Executors idle_executors_;                 // the last program's, while the next is bound
    std::vector<std::unique_ptr<Task>> tasks_; // for each instruction
    std::optional<ThreadPool> pool_;
};

// What the sessions of a plan share for their graph: kernels and packed weights. It grows as they
// meet new shapes, and is safe to use from several threads.
class GraphKernels {
public:
    virtual ~GraphKernels() = default;

    virtual std::unique_ptr<GraphExecutor> create_executor() = 0;
    virtual Isa isa() const = 0;
    virtual int threads() const = 0;
    virtual int64_t bytes() const = 0;
};

} // namespace rnnc
