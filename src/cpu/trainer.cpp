#include "cpu/trainer.hpp"

namespace rnnc::cpu {
namespace {

RowOrder order_of(const Call &call) {
    RowOrder order;
    if (call.lengths == nullptr) return order;
    order.reserve(call.batch);
    order.sort(call, 1);
    return order;
}

// Every crew's rows must fit in the hoisted sums at once.
ScratchRows scratch_rows(int64_t batch, int64_t positions, int64_t largest_segment) {
    return {positions, batch, std::min(positions, std::max(batch, max_group_rows)),
            std::max(largest_segment, batch)};
}

} // namespace

// What a recorded call leaves for backward: the order of its rows, and the values that the memory
// plan puts in the record.
struct CpuTape final : Tape {
    explicit CpuTape(const Call &call)
        : sizes{call.steps, call.batch, call.batch_first, call.result}, order(order_of(call)),
          batch(order.group(call, {0, call.batch})), segments(batch) {}

    int64_t bytes() const override {
        return memory.bytes() + order.bytes() +
               std::ssize(segments.list) * int64_t{sizeof(Segment)};
    }
    std::array<std::pair<Arena, int64_t>, 3> rows_of_arenas() const {
        return {{{record_positions, segments.positions},
                 {record_batch, sizes.batch},
                 {record_checkpoints, segments.checkpoint_rows}}};
    }
    ScratchRows scratch() const {
        return scratch_rows(sizes.batch, segments.positions, segments.largest);
    }

    const Call sizes; // without its arrays
    const RowOrder order;
    const RowGroup batch;
    const SegmentList segments;
    Dropout dropout;
    AlignedBuffer memory;
};

CpuTrainer::CpuTrainer(const CpuExecutable &executable, States &states, Dispatcher &dispatcher,
                       ScratchMemory &memory)
    : executable_(executable), program_(executable.training()), states_(states),
      dispatcher_(dispatcher), memory_(memory), schedule_(executable.inference(), 1),
      gradients_(program_.weights.table()) {}

int CpuTrainer::threads_worth(int64_t nanoseconds) const {
    constexpr int64_t least_nanoseconds_each = 40'000;
    return static_cast<int>(
        std::clamp<int64_t>(nanoseconds / least_nanoseconds_each, 1, dispatcher_.usable_threads()));
}

int64_t CpuTrainer::most_scratch(const CompiledProgram &program, int64_t steps, int64_t batch) {
    return scratch_rows(batch, steps * batch, SegmentList::most_positions(steps, batch))
        .size_for(program);
}

void CpuTrainer::make_scratch_for(const CpuTape &tape) {
    scratch_ = memory_.provide(tape.scratch().size_for(program_));
}

// The schedule shares out the steps. All else can be shared finely, so it may use more threads.
void CpuTrainer::run_pass(const CpuTape &tape, const Call &call, const BackwardCall *backward) {
    const Job job{.program = program_,
                  .layers = executable_.inference().layers,
                  .machine = executable_.machine,
                  .schedule = forced_ ? *forced_ : schedule_,
                  .call = call,
                  .occasion = backward != nullptr ? backward->occasion(call.result, tape.dropout)
                                                  : Occasion{call.result, call.scores.exists(),
                                                             tape.dropout.probability != 0},
                  .parity = states_.parity(),
                  .segments = tape.segments.list,
                  .dropout = tape.dropout,
                  .backward = backward,
                  .gradients = &gradients_,
                  .found = call_gradients_ ? &*call_gradients_ : nullptr};
    Memory shared;
    tape.scratch().place(shared, scratch_, program_, call.result);
    shared.arenas[session_states] = states_.region(0);
    float *next = tape.memory.data();
    for (const auto &[arena, rows] : tape.rows_of_arenas()) next = shared.place(arena, next, rows);
    const auto on_thread = [&](Team &team) {
        Memory own = shared;
        Runner runner(job, team, own, tape.batch);
        if (backward == nullptr) return runner.run_forward();
        if (!backward->accumulates) gradients_.clear(team);
        runner.run_backward();
    };
    if (forced_) return run(forced_->threads(), on_thread);

    const auto choose = [&](int threads) {
        const FloatMode mode; // no longer than this, or new threads would inherit it
        choose_schedule(schedule_, executable_.inference(), executable_.machine,
                        divide_up(tape.segments.positions, call.batch), call.batch, threads);
    };
    choose(1);
    const int64_t work = schedule_.one_thread_nanoseconds * (backward != nullptr ? 2 : 1);
    if (threads_worth(work) == 1) return run(1, on_thread);
    dispatcher_.govern(work, 1 + call.steps, [&](int allowed) {
        const int threads = std::min(threads_worth(work), allowed);
        choose(threads);
        run(threads, on_thread);
    });
}

void CpuTrainer::prepare_record(const Call &call, std::unique_ptr<Tape> &tape) {
    auto fresh = std::make_unique<CpuTape>(call);
    make_scratch_for(*fresh);
    int64_t size = 0;
    for (const auto &[arena, rows] : fresh->rows_of_arenas())
        size += checked_product(
            rows, program_.layout.placement(call.result == Result::every_step).widths[arena]);
    auto *old = dynamic_cast<CpuTape *>(tape.get());
    fresh->memory =
        old != nullptr && old->memory.size() >= size ? std::move(old->memory) : AlignedBuffer(size);
    tape = std::move(fresh);
}

void CpuTrainer::record(const Call &call, const Dropout &dropout, Tape &tape) {
    auto &own = dynamic_cast<CpuTape &>(tape);
    own.dropout = dropout;
    states_.begin_call(own.batch);
    run_pass(own, call, nullptr);
    states_.end_call(own.batch, call.steps);
}

void CpuTrainer::prepare_backward(const Tape &tape) {
    const auto &own = dynamic_cast<const CpuTape &>(tape);
    make_scratch_for(own);
    gradients_.allocate();
    // Last, as it cannot be undone.
    call_gradients_ = CallGradients(program_.weights.design().structure(), own.sizes);
}

void CpuTrainer::backward(const Tape &tape, const BackwardCall &call) {
    const auto &own = dynamic_cast<const CpuTape &>(tape);
    run_pass(own, own.sizes, &call);
}

double CpuTrainer::gradient_norm() {
    run_over_weights([&](Team &team) { gradients_.sum_squares(team); });
    return gradients_.norm();
}

} // namespace rnnc::cpu
