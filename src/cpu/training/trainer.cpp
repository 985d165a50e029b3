#include "cpu/training/trainer.hpp"

#include "cpu/training/backward_pass.hpp"
#include "cpu/training/forward_pass.hpp"

#include <utility>

namespace rnnc::cpu {
namespace {

// Each pointer of the scratch, with the size of what it points to.
auto parts_of(PassScratch &scratch, const TrainedStack &trained, int64_t batch, int64_t positions,
              int64_t largest_segment) {
    const int64_t segment = std::max(largest_segment, batch);
    const int64_t recomputed = trained.recomputes ? segment : 0;
    const int64_t sequence = checked_product(std::max(positions, batch), trained.widest_sequence);
    const int64_t states = checked_product(batch, trained.widest_state);
    return std::array{std::pair(&scratch.sequences.front(), sequence),
                      std::pair(&scratch.sequences.back(), sequence),
                      std::pair(&scratch.picked, batch * trained.widest_sequence),
                      std::pair(&scratch.states.front(), states),
                      std::pair(&scratch.states.back(), states),
                      std::pair(&scratch.gradient_states.front(), states),
                      std::pair(&scratch.gradient_states.back(), states),
                      std::pair(&scratch.deltas, checked_product(segment, trained.widest_deltas)),
                      std::pair(&scratch.kept, checked_product(recomputed, trained.widest_kept)),
                      std::pair(&scratch.output, recomputed * trained.widest_sequence)};
}

int64_t total_size(std::span<const std::pair<float **, int64_t>> parts) {
    int64_t total = 0;
    for (const auto &[pointer, size] : parts) total += size;
    return total;
}

} // namespace

CpuTrainer::CpuTrainer(const TrainedStack &trained, const Machine &machine, const States &states,
                       Dispatcher &dispatcher, ScratchMemory &memory)
    : trained_(trained), machine_(machine), states_(states), dispatcher_(dispatcher),
      memory_(memory), schedule_(trained.stack, 1), gradients_(trained.tensors) {}

int CpuTrainer::threads_worth(int64_t nanoseconds) const {
    constexpr int64_t least_nanoseconds_each = 40'000;
    return static_cast<int>(
        std::clamp<int64_t>(nanoseconds / least_nanoseconds_each, 1, dispatcher_.usable_threads()));
}

int64_t CpuTrainer::most_scratch(const TrainedStack &trained, int64_t steps, int64_t batch) {
    PassScratch unused{};
    return total_size(
        parts_of(unused, trained, batch, steps * batch, Timeline::most_in_a_segment(steps, batch)));
}

void CpuTrainer::make_scratch_for(const CpuTape &tape) {
    const auto parts = parts_of(scratch_, trained_, tape.sizes.batch, tape.sequence.positions(),
                                tape.sequence.largest_segment());
    float *next = memory_.provide(total_size(parts));
    for (const auto &[pointer, size] : parts) *pointer = std::exchange(next, next + size);
}

// The schedule shares out the steps. All else can be shared finely, so it may use more threads.
template <class Body>
void CpuTrainer::run_pass(const CpuTape &tape, int64_t cost_in_forward_passes, Body body) {
    const PassJob job{trained_, machine_, forced_ ? *forced_ : schedule_, scratch_, tape};
    const auto on_thread = [&](PassThread &thread) { body(job, thread); };
    if (forced_) return run(forced_->threads(), on_thread);

    const auto choose = [&](int threads) {
        const FloatMode mode; // no longer than this, or new threads would inherit it
        const int64_t batch = tape.sizes.batch;
        choose_schedule(schedule_, trained_.stack, machine_,
                        divide_up(tape.sequence.positions(), batch), batch, threads);
    };
    choose(1);
    const int64_t work = schedule_.one_thread_nanoseconds * cost_in_forward_passes;
    if (threads_worth(work) == 1) return run(1, on_thread);
    dispatcher_.govern(work, [&](int allowed) {
        const int threads = std::min(threads_worth(work), allowed);
        choose(threads);
        run(threads, on_thread);
    });
}

void CpuTrainer::prepare_record(const Call &call, std::unique_ptr<Tape> &tape) {
    auto fresh = std::make_unique<CpuTape>(trained_, call);
    make_scratch_for(*fresh);
    fresh->allocate(dynamic_cast<CpuTape *>(tape.get()));
    tape = std::move(fresh);
}

void CpuTrainer::record(const Call &call, const Dropout &dropout, Tape &tape) {
    auto &own = dynamic_cast<CpuTape &>(tape);
    own.dropout = dropout;
    own.sequence.for_each_position({0, std::ssize(own.tokens)},
                                   [&](int64_t at, int64_t step, int64_t row) {
                                       own.tokens[at] = call.tokens[own.index_of(step, row)];
                                   });
    run_pass(own, 1, [&](const PassJob &job, PassThread &thread) {
        ForwardPass(job, thread, call, states_).run();
    });
}

void CpuTrainer::prepare_backward(const Tape &tape) {
    const auto &own = dynamic_cast<const CpuTape &>(tape);
    make_scratch_for(own);
    gradients_.allocate();
    call_gradients_ =
        CallGradients(trained_.design().structure(), own.sizes); // last, as it cannot be undone
}

void CpuTrainer::backward(const Tape &tape, const BackwardCall &call) {
    run_pass(dynamic_cast<const CpuTape &>(tape), 2, [&](const PassJob &job, PassThread &thread) {
        BackwardPass(job, thread, call, gradients_, *call_gradients_).run();
    });
}

double CpuTrainer::gradient_norm() {
    run_over_weights([&](PassThread &thread) { gradients_.sum_squares(thread); });
    return gradients_.norm();
}

} // namespace rnnc::cpu
