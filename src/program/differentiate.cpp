#include "program/differentiate.hpp"

#include "program/step_gradient.hpp"

#include <algorithm>
#include <utility>

namespace rnnc {
namespace {

class Differentiator {
public:
    Differentiator(Program program, TrainingChoices choices)
        : program_(std::move(program)), choices_(choices), gradients_(program_) {}

    Program run() && {
        const std::vector<Instruction> plain = std::exchange(program_.forward, {});
        for (size_t index = plain.size(); index-- > 0;) {
            origin_ = &plain[index];
            recording_ = {*origin_};
            std::visit([&](const auto &work) { derive(work); }, origin_->work);
            program_.forward.insert(program_.forward.end(), recording_.rbegin(), recording_.rend());
        }
        std::ranges::reverse(program_.forward);
        return std::move(program_);
    }

private:
    Instruction instruction(Instruction::Work work, When when = When::always) const {
        return {std::move(work), origin_->layer, origin_->rows, when};
    }
    void emit(Instruction::Work work, When when = When::always, std::optional<Rows> rows = {}) {
        if (auto *sums = std::get_if<Accumulate>(&work)) {
            std::erase_if(sums->items, [&](const Accumulate::Item &item) {
                return !program_.weights[item.target.entry].is_trained;
            });
            if (sums->items.empty()) return;
        }
        program_.backward.push_back(instruction(std::move(work), when));
        program_.backward.back().rows = rows.value_or(origin_->rows);
    }
    // Wraps in Segments, where the engine wants them, what the list has from `first` on.
    void segment(std::vector<Instruction> &list, size_t first, bool descends) const {
        if (!choices_.uses_segments) return;
        std::vector body(list.begin() + static_cast<int64_t>(first), list.end());
        list.resize(first, instruction(Scan{}));
        list.push_back(instruction(Segments{descends, std::move(body)}));
    }
    Rows local_rows() const { return choices_.uses_segments ? Rows::segment : origin_->rows; }

    void derive(const Transfer &transfer) {
        if (transfer.port == Port::output)
            emit(Transfer{Port::output_gradient, gradients_.claim(transfer.view).view});
        if (!transfer.loads() || !gradients_.is_written(transfer.view)) return;
        if (transfer.port == Port::attention)
            return emit(Transfer{Port::attention_gradient, gradients_.of(transfer.view)});
        emit(Transfer{Port::input_gradient, gradients_.of(transfer.view)},
             When::with_input_gradient);
    }

    void derive(const Gather &gather) {
        using Index = Gather::Index;
        const View given = gradients_.of(gather.to);
        if (gather.index == Index::token)
            return emit(
                Accumulate{Accumulate::Method::by_token, {{{gather.table}, given, gather.from}}});
        if (program_.values[gather.from.value].rows == Rows::state)
            return emit(Gather{Index::same,
                               given,
                               {gradient_state(gather.from.value), gather.from.part},
                               true},
                        origin_->when);
        const auto [target, adds] = gradients_.claim(gather.from);
        if (gather.index != Index::last_step)
            return emit(Gather{gather.index, given, target, adds}, when_wanted(gather.from));
        emit(Gather{Index::at_last_step, given, target}, When::last_step);
        emit(Gather{Index::none, {}, target}, When::final_state);
    }

    void derive(const RowFunction &function) {
        using Kind = RowFunction::Kind;
        RowFunction converse = function;
        converse.from = converse.to = gradients_.of(function.to);
        if (function.kind == Kind::normalize) return derive_normalization(function, converse);
        if (function.kind != Kind::drop_out) {
            converse.kind = function.kind == Kind::softmax ? Kind::softmax_gradient
                                                           : Kind::log_softmax_gradient;
            converse.saved = function.to;
        }
        emit(converse, origin_->when);
    }

    void derive_normalization(const RowFunction &function, RowFunction converse) {
        const auto add_rows_to = [&](std::optional<int> entry) {
            if (entry) emit(Accumulate{Accumulate::Method::long_sums, {{{*entry}, converse.from}}});
        };
        const auto [target, adds] = gradients_.claim(function.from);
        converse.kind = RowFunction::Kind::normalize_gradient;
        converse.saved = function.from;
        converse.to =
            adds ? View{program_.add_value({origin_->rows, {program_.width_of(target)}})} : target;
        add_rows_to(function.bias);
        emit(converse);
        add_rows_to(function.weights);
        if (adds) emit(Gather{Gather::Index::same, converse.to, target, true});
    }

    void derive(const Stage &stage) {
        StepGradient step(program_, gradients_, *stage.equations, local_rows());
        BoundStep kept = bind_forward(program_, *stage.equations, step.slots_read(), origin_->rows);
        recording_ = {instruction(std::move(kept.stages.front()))};
        const size_t first = program_.backward.size();
        for (Stage &each : step.bind(kept.temporaries, no_value)) emit(std::move(each));
        emit_products(step, kept.temporaries);
        if (step.has_deltas()) segment(program_.backward, first, true);
    }

    void derive(const Scan &scan) {
        const std::span directions = scan.directions;
        const size_t together = choices_.uses_segments ? 1 : directions.size();
        recording_.clear();
        for (size_t first = 0; first < directions.size(); first += together)
            derive_directions(directions.subspan(first, together));
    }

    void derive_directions(std::span<const Recurrence> directions) {
        for (const Recurrence &direction : directions) gradient_state(direction.state);
        const size_t first_recording = recording_.size();
        const size_t first = program_.backward.size();
        Scan recording;
        Scan replay;
        Scan backward;
        std::vector<std::pair<StepGradient, std::map<Slot, View>>> steps;
        for (const Recurrence &direction : directions) {
            Equations equations = *direction.equations;
            StepGradient step(program_, gradients_, *direction.equations, local_rows());
            if (choices_.recomputes) {
                recording.directions.push_back(direction);
                equations.state = restore_checkpoint(direction.state);
                equations.output = {};
            }
            BoundStep kept = bind_forward(program_, equations, step.slots_read(),
                                          choices_.recomputes ? local_rows() : Rows::positions);
            (choices_.recomputes ? replay : recording)
                .directions.push_back({direction.reverse, equations.state, std::move(kept.stages)});
            const ValueId state = gradient_state(direction.state);
            backward.directions.push_back(
                {!direction.reverse, state, step.bind(kept.temporaries, state)});
            steps.emplace_back(std::move(step), std::move(kept.temporaries));
        }
        recording_.push_back(instruction(std::move(recording)));
        if (choices_.recomputes) {
            segment(recording_, first_recording, directions.front().reverse);
            emit(std::move(replay));
        }
        emit(std::move(backward));
        for (auto &[step, kept] : steps) emit_products(step, kept);
        segment(program_.backward, first, !directions.front().reverse);
        for (size_t index = 0; index < directions.size(); ++index)
            emit_initial_gradients(directions[index].state, steps[index].first);
    }

    // Saves the state in forward, and returns a new one that backward fills from there.
    ValueId restore_checkpoint(ValueId state) {
        const std::vector<int64_t> parts = program_.values[state].parts;
        const View checkpoints{program_.add_value({Rows::checkpoints, parts})};
        const View restored{program_.add_value({Rows::state, parts})};
        recording_.push_back(instruction(Gather{Gather::Index::same, {state}, checkpoints}));
        recording_.back().rows = Rows::checkpoints;
        emit(Gather{Gather::Index::same, checkpoints, restored}, When::always, Rows::checkpoints);
        return restored.value;
    }

    void emit_products(StepGradient &step, const std::map<Slot, View> &kept) {
        if (const std::optional<RowFunction> sum = step.attention_gradient()) emit(*sum);
        const Accumulate of_weights = step.weight_gradients(kept);
        if (of_weights.items.empty()) return;
        emit(of_weights);
        for (auto &[input, stage] : step.input_gradients()) {
            emit(std::move(stage), when_wanted(input));
            program_.backward.back().is_independent = true;
        }
    }

    const SessionState &session_state(ValueId state) const {
        return *std::ranges::find(program_.states, state, &SessionState::value);
    }

    // The state of the backward Scan. It starts as the gradient of the final states.
    ValueId gradient_state(ValueId state) {
        const auto [found, is_new] = gradient_states_.try_emplace(state);
        if (!is_new) return found->second;
        found->second = program_.add_value({Rows::state, program_.values[state].parts});
        emit(Transfer{Port::final_gradients, {found->second}, session_state(state).direction_index},
             When::always, Rows::batch);
        return found->second;
    }

    // The first step's deltas have yet to go through the products that read the initial states.
    void emit_initial_gradients(ValueId state, const StepGradient &step) {
        const SessionState &own = session_state(state);
        const ValueId carried = gradient_state(state);
        const ValueId ended = program_.add_value({Rows::batch, program_.values[carried].parts});
        emit(Gather{Gather::Index::same, {carried}, {ended}}, When::always, Rows::batch);
        Accumulate of_weights{Accumulate::Method::by_token, {}};
        for (int part = 0; part < std::ssize(own.initial_weights); ++part) {
            if (std::optional<Stage> stage =
                    step.through_products(Slot::state(part), {{ended, part}, true}, ended))
                emit(std::move(*stage), When::always, Rows::batch);
            if (const std::optional<int> entry = own.initial_weights[part])
                of_weights.items.push_back({{*entry}, {ended, part}});
        }
        emit(Transfer{Port::initial_gradients, {ended}, own.direction_index}, When::always,
             Rows::batch);
        if (!of_weights.items.empty()) emit(of_weights, When::from_initial_weights, Rows::batch);
    }

    // The caller's input is the first value.
    static When when_wanted(View of) {
        return of.value == 0 ? When::with_input_gradient : When::always;
    }
    static void derive(const Accumulate & /*only in backward*/) {}
    static void derive(const Segments & /*only in training*/) {}

    Program program_;
    TrainingChoices choices_;
    GradientValues gradients_;
    std::map<ValueId, ValueId> gradient_states_;
    const Instruction *origin_ = nullptr;
    std::vector<Instruction> recording_; // what takes its place in forward
};

} // namespace

Program differentiate(Program inference, TrainingChoices choices) {
    return Differentiator(std::move(inference), choices).run();
}

} // namespace rnnc
