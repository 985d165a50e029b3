// The tasks that have no kernel of their own: a call of a chain, and plain code.
#include "cpu/graph_tasks.hpp"

#include "cpu/executor.hpp"

namespace rnnc::cpu {
namespace {

class ChainTask final : public Task {
public:
    explicit ChainTask(std::unique_ptr<LayersCall> layers)
        : layers_(std::move(layers)), call_(layers_->call()),
          executor_(dynamic_cast<CpuExecutor &>(layers_->executor())) {}

    void run(bool /*backward*/) override {
        layers_->begin();
        executor_.run_alone(call_);
        layers_->end();
    }

    Sharing share_between(int most_threads) override {
        const CpuExecutable &executable = executor_.executable();
        if (!schedule_) schedule_.emplace(executable.inference()).starts_threads = false;
        choose_schedule(*schedule_, executable.inference(), executable.machine, call_.steps,
                        call_.batch, most_threads);
        return {schedule_->threads(), schedule_->nanoseconds, schedule_->meetings(call_.steps)};
    }
    // NOLINTBEGIN(*-optional-access): share_between() has been called
    void open() override {
        layers_->begin();
        executor_.begin(call_, *schedule_);
    }
    void run_share(const Share &share, bool /*backward*/) const override {
        executor_.run_share(call_, *schedule_, share);
    }
    // NOLINTEND(*-optional-access)
    void close() override {
        executor_.end(call_);
        layers_->end();
    }
    const void *own_memory() const override { return &executor_; }

    Profile::Work work(const graph::Instruction & /*instruction*/) const override {
        const CompiledProgram &program = executor_.executable().inference();
        Profile::Work all;
        for (const CompiledInstruction &each : program.forward) {
            if (each.bound.empty()) continue;
            const Profile::Work own = work_of(program, each, call_.steps * call_.batch);
            all.multiply_adds += own.multiply_adds;
            all.bytes += own.bytes;
        }
        return all;
    }

private:
    std::unique_ptr<LayersCall> layers_;
    const Call &call_;
    CpuExecutor &executor_;
    std::optional<Schedule> schedule_;
};

// An instruction that has no kernel. A copy's last two loops may go to the instruction set's
// copier, and a sum's last to its summer.
class PlainCode {
public:
    PlainCode(const graph::Instruction &instruction, const KernelFactory &factory)
        : instruction_(&instruction) {
        const graph::Shape &shape = instruction.shape;
        const size_t rank = shape.size();
        if (const auto *map = std::get_if<graph::Map>(&instruction.work);
            map != nullptr && map->function == graph::Map::Function::copy &&
            !map->first.block->holds_integers && !map->output.block->holds_integers &&
            map->output.strides.back() == 1) {
            const auto of_rows = [&](const graph::Shape &list, int64_t otherwise) {
                return rank > 1 ? list[rank - 2] : otherwise;
            };
            plane_ = {of_rows(shape, 1), shape.back(), of_rows(map->first.strides, 0),
                      map->first.strides.back(), of_rows(map->output.strides, 0)};
            use(factory.copier_for(plane_), map->first, map->output, std::max<size_t>(rank, 2) - 2);
        } else if (const auto *reduce = std::get_if<graph::Reduce>(&instruction.work);
                   reduce != nullptr && reduce->kind == graph::Reduce::Kind::sum &&
                   !reduce->input.block->holds_integers) {
            plane_ = {shape.back(), reduce->length, reduce->input.strides.back(), reduce->step,
                      reduce->output.strides.back()};
            use(factory.summer_for(plane_), reduce->input, reduce->output, rank - 1);
        }
        instruction.for_each_view([&](const graph::View &view, bool) {
            if (view.turn_step != 0 && routine_ == nullptr && !moved_)
                moved_ = std::make_unique<Moved>(instruction);
        });
    }

    void follow_blocks() {
        if (routine_ == nullptr) return;
        from_ = source_->start<float>();
        to_ = target_->start<float>();
    }

    void run(int64_t turn) const {
        if (routine_ == nullptr) return evaluate(moved_ ? moved_->to(turn) : *instruction_);
        const float *from = from_ + turn * source_->turn_step;
        float *to = to_ + turn * target_->turn_step;
        if (outer_rank_ == 0) return routine_(plane_, from, to);
        graph::for_each_index<2>(
            instruction_->shape, outer_rank_, {source_->strides.data(), target_->strides.data()},
            [&](const auto &at) { routine_(plane_, from + at[0], to + at[1]); });
    }

private:
    // A copy of the instruction, whose views follow a loop's turns.
    struct Moved {
        const graph::Instruction &to(int64_t wanted) {
            for (const auto &[view, is_written] : views)
                view->offset += (wanted - turn) * view->turn_step;
            turn = wanted;
            return instruction;
        }

        explicit Moved(graph::Instruction own) : instruction(std::move(own)) {}

        graph::Instruction instruction;
        graph::Instruction::Views views = instruction.views();
        int64_t turn = 0;
    };

    void use(PlaneCopier *routine, const graph::View &source, const graph::View &target,
             size_t outer_rank) {
        routine_ = routine;
        source_ = &source;
        target_ = &target;
        outer_rank_ = outer_rank;
        follow_blocks();
    }

    PlaneCopier *routine_ = nullptr;
    const float *from_ = nullptr;
    float *to_ = nullptr;
    Plane plane_{};
    size_t outer_rank_ = 0;
    const graph::View *source_ = nullptr;
    const graph::View *target_ = nullptr;
    const graph::Instruction *instruction_;
    std::unique_ptr<Moved> moved_;
};

// Threads each run a copy of the instruction that has a part of one loop.
class PlainTask final : public Task {
public:
    PlainTask(const graph::Instruction &instruction, const KernelFactory &factory)
        : code_(instruction, factory), whole_(instruction), factory_(factory) {}

    void run(bool /*backward*/) override { code_.run(0); }

    void follow_blocks() override {
        code_.follow_blocks();
        for (PlainCode &part : code_of_parts_) part.follow_blocks();
    }

    Sharing share_between(int most_threads) override {
        parts_.clear();
        code_of_parts_.clear();
        const int64_t nanoseconds = estimated_nanoseconds();
        const std::optional<size_t> axis =
            nanoseconds >= 2 * least_nanoseconds_each ? axis_to_cut(most_threads) : std::nullopt;
        if (!axis) return {1, nanoseconds};
        const Sharing sharing = evenly(nanoseconds, most_threads);
        for (int part = 0; part < sharing.threads && sharing.threads > 1; ++part)
            add_part(*axis, share_of(whole_.shape[*axis], part, sharing.threads));
        for (const graph::Instruction &part : parts_) code_of_parts_.emplace_back(part, factory_);
        return sharing;
    }

    void run_share(const Share &share, bool /*backward*/) const override {
        run_parts(0, share.thread, share.threads);
    }

    void run_turn(int64_t turn, int member, int members, int /*thread*/) const override {
        members == 1 ? code_.run(turn) : run_parts(turn, member, members);
    }

private:
    void run_parts(int64_t turn, int member, int members) const {
        for (size_t part = member; part < parts_.size(); part += members)
            code_of_parts_[part].run(turn);
    }

    int64_t estimated_nanoseconds() const {
        constexpr int64_t call = 20;
        constexpr int64_t copied_per_nanosecond = 8;
        constexpr int64_t library_function = 8;
        const int64_t count = graph::count_of(whole_.shape);
        if (const auto *reduce = std::get_if<graph::Reduce>(&whole_.work))
            return call +
                   count * reduce->length / (reduce->kind == graph::Reduce::Kind::sum ? 8 : 2);
        const auto *map = std::get_if<graph::Map>(&whole_.work);
        const bool copies = map == nullptr || map->function == graph::Map::Function::copy;
        return call + (copies ? count / copied_per_nanosecond : count * library_function);
    }

    // Only what cannot fail is shared, and only where no result depends on an earlier one. The
    // outermost loop keeps the parts apart in memory, and leaves the inner ones as they are.
    std::optional<size_t> axis_to_cut(int64_t threads) const {
        const graph::View *output = nullptr;
        if (const auto *map = std::get_if<graph::Map>(&whole_.work);
            map != nullptr && !map->first.block->holds_integers)
            output = &map->output;
        // Overlapping rows are summed in another order where few are left over.
        if (const auto *reduce = std::get_if<graph::Reduce>(&whole_.work);
            reduce != nullptr && !reduce->first_totals.exists() &&
            (reduce->step != 1 || reduce->input.strides.back() != 1))
            output = &reduce->output;
        std::optional<size_t> best;
        for (size_t axis = 0; output != nullptr && axis < whole_.shape.size(); ++axis) {
            const int64_t size = whole_.shape[axis];
            if ((size % threads == 0 || size >= 4 * threads) &&
                (!best || std::abs(output->strides[axis]) > std::abs(output->strides[*best])))
                best = axis;
        }
        return best;
    }

    void add_part(size_t axis, Range turns) {
        graph::Instruction &part = parts_.emplace_back(whole_);
        part.shape[axis] = turns.size();
        const auto move = [&](std::initializer_list<graph::View *> views) {
            for (graph::View *view : views) view->offset += turns.first * view->strides[axis];
        };
        if (auto *map = std::get_if<graph::Map>(&part.work))
            return move({&map->first, &map->second, &map->output});
        auto &reduce = std::get<graph::Reduce>(part.work);
        move({&reduce.input, &reduce.output});
    }

    PlainCode code_;
    const graph::Instruction &whole_;
    const KernelFactory &factory_;
    std::vector<graph::Instruction> parts_;
    std::vector<PlainCode> code_of_parts_;
};

} // namespace

std::unique_ptr<Task> bind_chain(std::unique_ptr<LayersCall> layers) {
    return std::make_unique<ChainTask>(std::move(layers));
}

std::unique_ptr<Task> bind_task(StageContext &context, const graph::Instruction &instruction,
                                bool is_in_loop) {
    if (std::holds_alternative<graph::Loop>(instruction.work))
        return bind_loop(context, instruction);
    std::unique_ptr<Task> task = std::holds_alternative<graph::Stage>(instruction.work)
                                     ? bind_stage(context, instruction, is_in_loop)
                                     : nullptr;
    return task ? std::move(task)
                : std::make_unique<PlainTask>(instruction, *context.kernels.factory);
}

} // namespace rnnc::cpu
