// Runs a graph's FixedPrograms for one session, in the host's memory. It gives the blocks their
// places, calls the chains, and leaves what has no kernel to plain code. An engine adds its kernels
// for the stages.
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
    void bind(graph::FixedProgram program);
    // Null before that.
    const graph::FixedProgram *program() const { return program_ ? &*program_ : nullptr; }
    void run();

    virtual void use_thread_pool(const ThreadPool &pool);
    virtual int64_t bytes() const;
    virtual int last_threads() const;
    // Whether its runs are real time.
    virtual bool always_runs_alone() const { return false; }

protected:
    // Null leaves it to plain code. The blocks have their addresses.
    virtual std::unique_ptr<Task> bind_stage(const graph::Stage & /*stage*/,
                                             const graph::Shape & /*shape*/) {
        return nullptr;
    }

private:
    using Executors = std::map<std::shared_ptr<const Executable>, std::unique_ptr<Executor>>;

    Executor &executor_for(const graph::Layers &layers, Executors &old);

    std::optional<graph::FixedProgram> program_;
    AlignedBuffer arena_;
    Executors executors_;
    std::vector<std::unique_ptr<Task>> tasks_; // for each instruction
    std::optional<ThreadPool> pool_;
};

// What the sessions of a plan share for their graph: kernels and packed weights. It grows as they
// meet new shapes, and is safe to use from several threads.
class GraphKernels {
public:
    virtual ~GraphKernels() = default;

    virtual std::unique_ptr<GraphExecutor> create_executor() {
        return std::make_unique<GraphExecutor>();
    }
    virtual Isa isa() const { return Isa::portable; }
    virtual int threads() const { return 0; }
    virtual int64_t bytes() const { return 0; }
};

} // namespace rnnc
