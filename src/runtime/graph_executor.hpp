// Runs a graph's FixedPrograms for one session. It gives the blocks their places in the host's
// memory, calls the chains, and leaves what has no kernel to plain code. An engine adds its
// kernels. The inputs and the outputs are always in the host's memory.
#pragma once

#include "graph/program.hpp"
#include "os/memory.hpp"
#include "runtime/backend.hpp"

#include <functional>

namespace rnnc {

inline constexpr int64_t max_graph_bytes = int64_t{1} << 32;

// Programs are bound to addresses, so memory that must grow takes some to spare.
inline void make_room(AlignedBuffer &memory, int64_t bytes) {
    if (bytes <= memory.bytes()) return;
    const int64_t spare = std::min<int64_t>(memory.bytes() / 2, int64_t{16} << 20);
    memory = AlignedBuffer(divide_up(bytes + spare, float_bytes));
}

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

    // A program with all that a run would otherwise allocate for.
    struct Bound {
        void run() const;
        int64_t bytes() const;

        graph::FixedProgram program;
        std::vector<std::unique_ptr<Task>> tasks{}; // for each instruction
        std::unique_ptr<Task> ending{};
    };

    virtual ~GraphExecutor() = default;

    // Programs share one arena. If that must grow, drop_all() is called first, and none that were
    // bound before may run again.
    Bound bind(graph::FixedProgram program, const std::function<void()> &drop_all);

    // From now on a program should rather be quick to bind than run a little faster.
    virtual void expect_many_shapes() {}
    virtual void use_thread_pool(const ThreadPool &pool);
    virtual int64_t bytes() const;
    virtual int last_threads() const;
    // Whether its runs are real time.
    virtual bool always_runs_alone() const { return false; }

protected:
    // Its integers are read in the host's memory, and its numbers where place() says.
    std::unique_ptr<Task> bind_layers(const graph::Layers &layers);
    // It holds each block that an instruction writes.
    std::span<const std::byte> arena() const {
        return std::as_bytes(std::span(arena_.data(), arena_.size()));
    }

private:
    virtual void start_binding() {}
    // Null leaves it to plain code, which Layers have none of. The blocks have their addresses.
    virtual std::unique_ptr<Task> bind_instruction(const graph::Instruction &instruction) = 0;
    // What follows the last instruction, if anything.
    virtual std::unique_ptr<Task> bind_ending(const graph::FixedProgram & /*program*/) {
        return nullptr;
    }
    virtual void place(Tensor &tensor, const graph::View &view) {
        tensor.place_at(view.start<float>(), tensor.count());
    }
    virtual std::unique_ptr<Executor> create_executor(const Executable &layers) const {
        return layers.create_executor();
    }

    AlignedBuffer arena_;
    // Each goes at the next binding once no task holds it.
    std::map<std::shared_ptr<const Executable>, std::shared_ptr<Executor>> executors_;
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
