// Runs a graph's FixedPrograms for one session. It gives the blocks their places in the host's
// memory, and keeps an executor for each chain that they call. An engine adds the rest. The inputs
// and the outputs are always in the host's memory.
#pragma once

#include "graph/builder.hpp"
#include "os/memory.hpp"
#include "runtime/layers_call.hpp"

namespace rnnc {

inline constexpr int64_t max_graph_bytes = int64_t{1} << 32;

// Programs are bound to addresses, so memory that must grow takes some to spare.
inline void make_room(AlignedBuffer &memory, int64_t bytes) {
    if (bytes <= memory.bytes()) return;
    const int64_t spare = std::min<int64_t>(memory.bytes() / 2, int64_t{16} << 20);
    memory = AlignedBuffer(divide_up(bytes + spare, float_bytes));
}

// Throws it again, with the name of the instruction's node.
[[noreturn]] void fail_in(const graph::Instruction &instruction, const Error &error);

class GraphExecutor {
public:
    // What runs one program. It sets the floating-point mode itself.
    class ProgramRunner {
    public:
        virtual ~ProgramRunner() = default;
        virtual void run() = 0;
    };

    // A program with all that a run would otherwise allocate for.
    struct Bound {
        void run() const { runner->run(); }
        int64_t bytes() const;

        graph::FixedProgram program;
        std::unique_ptr<ProgramRunner> runner{};
    };

    virtual ~GraphExecutor() = default;

    // Programs share one arena. If that must grow, drop_all() is called first, and none that were
    // bound before may run again.
    Bound bind(graph::FixedProgram program, const std::function<void()> &drop_all);

    // Grows the arena now, so that binding this program will not.
    void make_room_for(const graph::FixedProgram &program, const std::function<void()> &drop_all);

    // From now on a program should rather be quick to bind than run a little faster.
    virtual void expect_many_shapes() {}
    virtual void use_thread_pool(const ThreadPool &pool) = 0;
    void use_profile(Profile *profile) { profile_ = profile; }
    virtual int64_t bytes() const;
    virtual int last_threads() const = 0;
    // Whether a run follows the blocks of movable ports to wherever they then lie.
    virtual bool follows_moved_ports() const { return false; }
    // Whether its runs are real time.
    virtual bool always_runs_alone() const { return false; }

protected:
    std::unique_ptr<LayersCall> bind_layers(const graph::Layers &layers);
    Profile *profile() const { return profile_; }
    // It holds each block that an instruction writes.
    std::span<const std::byte> arena() const {
        return std::as_bytes(std::span(arena_.data(), arena_.size()));
    }

private:
    using Offsets = std::vector<std::pair<graph::Block *, int64_t>>;

    Offsets plan_arena(const graph::FixedProgram &program, const std::function<void()> &drop_all);
    // The blocks have their addresses.
    virtual std::unique_ptr<ProgramRunner> bind_program(const graph::FixedProgram &program) = 0;
    virtual void place(Tensor &tensor, const graph::View &view) {
        tensor.place_at(view.start<float>(), tensor.count());
    }
    virtual std::unique_ptr<Executor> create_executor(const Executable &layers) const {
        return layers.create_executor();
    }

    AlignedBuffer arena_;
    // Each goes at the next binding once no program holds it.
    std::map<std::shared_ptr<const Executable>, std::shared_ptr<Executor>> executors_;
    Profile *profile_ = nullptr;
};

graph::PlanChoices choices_for(const Engine &engine, Precision precision, const Options &options);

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
