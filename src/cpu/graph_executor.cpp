// A session's graph on the CPU: it binds each instruction to a task, and runs them alone or on a
// team.
#include "cpu/executor.hpp"
#include "cpu/graph_team.hpp"
#include "os/signals.hpp"

namespace rnnc::cpu {
namespace {

class BoundProgram final : public GraphExecutor::ProgramRunner {
public:
    BoundProgram(const graph::FixedProgram &program, std::vector<std::unique_ptr<Task>> tasks,
                 const CpuGraphKernels &kernels, Dispatcher &dispatcher, bool needs_amx,
                 Profile *profile)
        : instructions_(program.instructions), tasks_(std::move(tasks)), dispatcher_(dispatcher),
          needs_amx_(needs_amx), profile_(profile) {
        for (const auto *ports : {&program.movable_inputs, &program.movable_outputs})
            for (const graph::MovablePort &port : *ports)
                movables_.push_back({port.block.get(), port.block->address});
        if (!has_threads || kernels.threads() == 1) return;
        const FloatMode mode; // for the cost model's arithmetic
        team_.emplace(instructions_, tasks_, kernels.machine, kernels.threads());
        if (team_->threads() == 1) team_.reset();
    }

    void run() override {
        backward_ = !backward_;
        follow_moved_ports();
        if (profile_ != nullptr) profile_->lap();
        // A call's threads must round alike, or its bits would depend on their shares.
        if (!team_ || dispatcher_.usable_threads() == 1 || (needs_amx_ && thread_avoids_amx()) ||
            dispatcher_.waves_through(team_->one_thread_nanoseconds()))
            return run_alone();
        GraphTeam &team = *team_;
        dispatcher_.govern(team.one_thread_nanoseconds(), team.meetings(), [&](int allowed) {
            if (allowed == 1) return run_alone();
            dispatcher_.run(std::min(allowed, team.threads()), true,
                            [&](int thread, int granted, Barrier &barrier) {
                                team.run({thread, granted, barrier}, backward_,
                                         thread == 0 ? profile_ : nullptr);
                            });
            team.check();
        });
    }

private:
    struct Movable {
        const graph::Block *block;
        const std::byte *known_address;
    };

    void follow_moved_ports() {
        bool has_moved = false;
        for (auto &[block, known_address] : movables_)
            has_moved |= std::exchange(known_address, block->address) != block->address;
        for (size_t index = 0; has_moved && index < tasks_.size(); ++index)
            tasks_[index]->follow_blocks();
    }

    void run_alone() {
        const FloatMode mode;
        dispatcher_.note_running_alone();
        size_t next = 0;
        try {
            for (; next < tasks_.size(); ++next) {
                tasks_[next]->run(backward_);
                if (profile_ != nullptr) lap(*profile_, instructions_[next], *tasks_[next], 1);
            }
        } catch (const Error &error) {
            fail_in(instructions_[next], error);
        }
    }

    std::span<const graph::Instruction> instructions_;
    std::vector<std::unique_ptr<Task>> tasks_;
    std::vector<Movable> movables_;
    std::optional<GraphTeam> team_;
    Dispatcher &dispatcher_;
    bool needs_amx_;
    bool backward_ = false;
    Profile *profile_;
};

class CpuGraphExecutor final : public GraphExecutor {
public:
    explicit CpuGraphExecutor(CpuGraphKernels &kernels)
        : context_{kernels},
          dispatcher_(kernels.threads(), kernels.machine.threads, kernels.options.threads == 0) {}

    void expect_many_shapes() override { context_.expects_many_shapes = true; }
    void use_thread_pool(const ThreadPool &pool) override {
        dispatcher_.use_pool(pool, needs_amx_);
    }
    int64_t bytes() const override { return GraphExecutor::bytes() + context_.encoded.bytes(); }
    bool follows_moved_ports() const override { return true; }
    int last_threads() const override { return dispatcher_.last_threads(); }
    bool always_runs_alone() const override { return dispatcher_.usable_threads() == 1; }

private:
    std::unique_ptr<ProgramRunner> bind_program(const graph::FixedProgram &program) override {
        std::vector<std::unique_ptr<Task>> tasks;
        tasks.reserve(program.instructions.size());
        for (const graph::Instruction &instruction : program.instructions)
            tasks.push_back(task_for(instruction));
        return std::make_unique<BoundProgram>(program, std::move(tasks), context_.kernels,
                                              dispatcher_, needs_amx_, profile());
    }

    std::unique_ptr<Task> task_for(const graph::Instruction &instruction) {
        if (const auto *layers = std::get_if<graph::Layers>(&instruction.work)) {
            std::unique_ptr<LayersCall> call = bind_layers(*layers);
            if (instruction.node == nullptr) call->executor().use_profile(profile());
            if (dynamic_cast<const CpuExecutable &>(*layers->executable).bits_depend_on_thread()) {
                needs_amx_ = true;
                dispatcher_.require_amx();
            }
            return bind_chain(std::move(call));
        }
        return bind_task(context_, instruction, false);
    }

    StageContext context_;
    Dispatcher dispatcher_;
    bool needs_amx_ = false;
};

} // namespace

std::unique_ptr<GraphExecutor> CpuGraphKernels::create_executor() {
    return std::make_unique<CpuGraphExecutor>(*this);
}

} // namespace rnnc::cpu
