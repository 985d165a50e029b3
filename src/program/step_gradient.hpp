// The part of differentiation that concerns one step. It binds the hand-written backward step to
// values, and derives from its deltas the products that it leaves unsaid.
#pragma once

#include "program/step.hpp"

namespace rnnc {

// The value that holds each value's gradient. Where several instructions read a value, the first to
// be differentiated writes its gradient, and the others add to it.
class GradientValues {
public:
    explicit GradientValues(Program &program) : program_(program) {}

    View of(View view);
    bool is_written(View view) const;
    // For the next instruction that contributes to it.
    Stage::Output claim(View view);

private:
    Program &program_;
    std::map<ValueId, ValueId> gradients_;
    std::set<View> written_;
};

class StepGradient {
public:
    // The deltas go into a new value with these rows.
    StepGradient(Program &program, GradientValues &gradients, const Equations &equations,
                 Rows rows);

    // What the forward step must keep.
    const std::set<Slot> &slots_read() const { return slots_read_; }
    bool has_deltas() const { return !deltas_.empty(); }

    // The backward step, which reads what forward has `kept`. In a recurrence `state` holds the
    // gradients of the states, and gains a part for each delta that the next step multiplies.
    std::vector<Stage> bind(const std::map<Slot, View> &kept, ValueId state);

    // These follow from the deltas.
    Accumulate weight_gradients(const std::map<Slot, View> &kept) const;
    std::vector<std::pair<View, Stage>> input_gradients();
    std::optional<RowFunction> attention_gradient();
    // Empty if no product reads the slot. `state` is laid out as the one that bind() was given.
    std::optional<Stage> through_products(Slot source, Stage::Output target, ValueId state) const;

private:
    // What the backward step writes for each position, for later instructions or its later stages.
    struct Delta {
        StepStage::Output of;
        int64_t width;
        int part = 0;
        std::optional<int> carried_part{};
    };

    // In the order in which the deltas lie, and not that in which they were written.
    std::vector<Delta *> by_matrix();
    Sum terms_through(Slot source, ValueId state) const;
    View find_delta(Slot slot) const;
    Stage::Input bind_input(const StepStage::Input &input, const std::map<Slot, View> &kept,
                            ValueId state);

    Program &program_;
    GradientValues &gradients_;
    const Equations &equations_;
    Step step_;
    std::set<Slot> slots_read_;
    std::vector<Delta> deltas_;
    ValueId value_;
};

} // namespace rnnc
