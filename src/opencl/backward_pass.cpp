#include "opencl/backward_pass.hpp"

namespace rnnc::opencl {
namespace {

class BackwardPass {
public:
    BackwardPass(Workspace &workspace, Gradients &gradients, const DeviceTape &tape,
                 const BackwardCall &call)
        : stack_(workspace.stack), queue_(workspace.queue), scratch_(workspace.scratch),
          gradients_(gradients), tape_(tape), sizes_(tape.sizes), call_(call),
          sequence_(tape.rows.positions(sizes_, {0, sizes_.steps})),
          positions_(picks() ? tape.rows.picked_positions(sizes_) : sequence_),
          gradient_(scratch_.sequences.front().view()) {}

    void run() {
        start();
        for (int index = static_cast<int>(stack_.layers.size()) - 1; index >= 0; --index) {
            undo_finish(index);
            if (picks() && index == stack_.picked_layer()) unpick(index);
            run_layer(index);
        }
        if (call_.input_gradient.exists())
            CallerArrays(queue_, stack_.copier, sizes_, tape_.rows, sequence_)
                .store(gradient_, stack_.structure.input_size, call_.input_gradient);
    }

private:
    bool picks() const { return sizes_.result != Result::every_step; }
    View other() const { return scratch_.other_than(gradient_); }
    View ones() const {
        return stack_.weights.numbers.view() + stack_.weights.one;
    } // with strides of 0
    std::optional<View> gradient_of(int index, int side, Role role) const {
        const Tensors &tensors = stack_.weights.tensors;
        const std::optional<size_t> tensor = tensors.find(index, side, role);
        return tensor ? std::optional(gradients_.of_weights.view() + tensors.list()[*tensor].offset)
                      : std::nullopt;
    }

    void start() {
        if (!call_.accumulates)
            queue_.fill_with_zeros(gradients_.of_weights.memory(), gradients_.of_weights.bytes());
        queue_.fill_with_zeros(gradients_.of_attention.memory(), gradients_.of_attention.bytes());
        gradients_.of_states.clear(sizes_.batch);
        for (int index = 0; index < std::ssize(stack_.layers); ++index)
            for (const State state : {State::hidden, State::cell})
                for (int side = 0; side < stack_.layers[index].sizes.direction_count(); ++side)
                    if (const std::vector<float> &given = call_.final_states[index].of(state);
                        !given.empty())
                        gradients_.of_states.write(
                            {index, side, state, {0, sizes_.batch}, side * sizes_.batch},
                            given.data());
        if (stack_.recomputes)
            gradients_.recomputed_states.restore(sizes_.batch, tape_.first_states.view(),
                                                 tape_.first_parity);
        CallerArrays(queue_, stack_.copier, output_sizes(sizes_), tape_.rows, positions_)
            .load(call_.output_gradient, stack_.structure.output_size(), gradient_);
    }

    // From the gradient of the layer's result to that of its output.
    void undo_finish(int index) {
        const CompiledLayer &layer = stack_.layers[index];
        const int64_t width = layer.result_width();
        if (tape_.dropout.probability != 0 && stack_.structure.has_dropout_after(index))
            stack_.row_kernels.drop_out(queue_, tape_.dropout, index, gradient_.memory, positions_,
                                        width);
        if (layer.softmax)
            stack_.row_kernels.undo_softmax(queue_, *layer.softmax, gradient_.memory,
                                            tape_.inputs[index + 1].memory(), positions_, width);
        if (!layer.adds_directions) return;
        stack_.copier.copy(queue_, {gradient_, {width, 0, 1}}, {other(), {2 * width, width, 1}},
                           {positions_.count(), 2}, width);
        gradient_ = other();
    }

    void unpick(int index) {
        const CompiledLayer &layer = stack_.layers[index];
        if (sizes_.result == Result::last_step) {
            stack_.row_kernels.spread_last_steps(queue_, gradient_.memory, other().memory,
                                                 sequence_, layer.output_width());
        } else {
            for (int side = 0; side < layer.sizes.direction_count(); ++side)
                stack_.copier.add(
                    queue_,
                    rows_at(gradient_ + layer.directions[side].output.offset, layer.output_width()),
                    gradients_.of_states.rows_of(index, side, State::hidden), positions_,
                    layer.sizes.direction_size());
            queue_.fill_with_zeros(other().memory,
                                   sequence_.count() * layer.output_width() * float_bytes);
        }
        gradient_ = other();
        positions_ = sequence_;
    }

    void run_layer(int index) {
        const CompiledLayer &layer = stack_.layers[index];
        const View input = tape_.inputs[index].view();
        if (const std::optional<View> table = gradient_of(index, 0, Role::embedding_weights))
            return stack_.row_kernels.add_to_table(queue_, layer.sizes, input.memory,
                                                   gradient_.memory, *table, positions_);
        if (layer.normalization) return undo_normalization(index, *layer.normalization);

        cl_mem kept = (stack_.recomputes ? scratch_.kept : tape_.kept[index]).memory();
        cl_mem attention = tape_.rows.attention.memory();
        if (const States &states = gradients_.recomputed_states; stack_.recomputes)
            stack_.run_layer(queue_, index, Pass::recording, positions_,
                             {input, other(), states.memory(), kept, scratch_.sums.memory(),
                              attention, states.parity()});
        layer.passes.at(Pass::backward)
            .run(queue_, positions_,
                 {other(), gradient_, gradients_.of_states.memory(), kept, scratch_.sums.memory(),
                  attention, 0});
        for (int side = 0; side < layer.sizes.direction_count(); ++side) {
            add_to_matrices(index, side, kept);
            add_to_vectors(index, side);
            if (index != 0 || call_.input_gradient.exists()) take_input_gradient(index, side);
        }
        gradient_ = other();
    }

    void undo_normalization(int index, const RowKernels::Normalization &normalization) {
        const int64_t width = stack_.layers[index].sizes.unit_count;
        const auto add_rows_to = [&](Role role) {
            add_rows(gradient_of(index, 0, role), gradient_, width, positions_.count(), width);
        };
        add_rows_to(Role::normalization_bias);
        stack_.row_kernels.undo_normalize(queue_, normalization, tape_.inputs[index].memory(),
                                          gradient_.memory, other().memory, positions_, width);
        add_rows_to(Role::normalization_weights);
        gradient_ = other();
    }

    // The direction's deltas, and where they lie.
    struct DeltaRows {
        const Deltas &deltas;
        View start;
        int64_t stride;
    };
    DeltaRows deltas_of(int index, int side) const {
        const DirectionLayout &direction = stack_.layers[index].directions[side];
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the plan is for training
        return {*direction.deltas, scratch_.sums.view() + direction.delta_columns.offset,
                direction.delta_columns.stride};
    }

    void add_to_matrices(int index, int side, cl_mem kept) const {
        const DirectionLayout &direction = stack_.layers[index].directions[side];
        const auto [deltas, start, stride] = deltas_of(index, side);
        for (const auto &[role, source, gates] : deltas.uses) {
            const WeightShape shape = stack_.layers[index].sizes.weight_shape(role);
            const bool reads_input = source == Slot::input;
            const View sources =
                reads_input ? tape_.inputs[index].view() + direction.input.offset
                            : View{kept, direction.kept.offset +
                                             direction.temporaries.offsets.at(kept_source(source))};
            const int64_t first_row = gates.first * shape.rows;
            if (const std::optional<View> total = gradient_of(index, side, role))
                gradients_.by_numbers.multiply(
                    queue_, {.rows = gates.size() * shape.rows,
                             .units = shape.columns,
                             .depth = positions_.count(),
                             .source = start + deltas.of_roles.at(role) + first_row,
                             .source_stride = 1,
                             .source_step = stride,
                             .weights = sources,
                             .weight_step = (reads_input ? direction.input : direction.kept).stride,
                             .target = *total + first_row * shape.columns,
                             .target_stride = shape.columns,
                             .adds = true});
        }
    }

    void add_rows(std::optional<View> total, View rows, int64_t stride, int64_t count,
                  int64_t width) const {
        if (total)
            gradients_.by_numbers.multiply(queue_, {.rows = 1,
                                                    .units = width,
                                                    .depth = count,
                                                    .source = ones(),
                                                    .source_stride = 0,
                                                    .source_step = 0,
                                                    .weights = rows,
                                                    .weight_step = stride,
                                                    .target = *total,
                                                    .target_stride = 0,
                                                    .adds = true});
    }

    void add_to_vectors(int index, int side) const {
        const Layer &sizes = stack_.layers[index].sizes;
        const auto [deltas, start, stride] = deltas_of(index, side);
        for (const auto &[role, offset] : deltas.of_roles)
            if (const std::optional<Role> vector =
                    sizes.weight_shape(role).is_matrix ? bias_of(role) : role)
                add_rows(gradient_of(index, side, *vector), start + offset, stride,
                         positions_.count(), sizes.weight_shape(role).all_rows());
        for (const auto &[state, role] : {std::pair(State::hidden, Role::initial_hidden),
                                          std::pair(State::cell, Role::initial_cell)}) {
            const Strided rows = gradients_.of_states.rows_of(index, side, state);
            if (call_.reaches_initial_weights)
                add_rows(gradient_of(index, side, role), rows.start, rows.strides[1], sizes_.batch,
                         sizes.state_size(state));
        }
        if (const auto parts = deltas.of_slots.find(Slot::attention_gradient);
            parts != deltas.of_slots.end())
            gradients_.by_numbers.multiply(queue_, {.rows = positions_.count(),
                                                    .units = 1,
                                                    .depth = sizes.unit_count,
                                                    .source = start + parts->second,
                                                    .source_stride = stride,
                                                    .source_step = 1,
                                                    .weights = ones(),
                                                    .weight_step = 0,
                                                    .target = gradients_.of_attention.view(),
                                                    .target_stride = 1,
                                                    .adds = true});
    }

    void take_input_gradient(int index, int side) const {
        const CompiledLayer &layer = stack_.layers[index];
        const WeightShape shape = layer.sizes.weight_shape(Role::input_weights);
        if (shape.count() == 0) return; // an activation has written its own
        const auto [deltas, start, stride] = deltas_of(index, side);
        stack_.by_matrix.multiply(
            queue_, {.rows = positions_.count(),
                     .units = shape.columns,
                     .depth = shape.all_rows(),
                     .source = start + deltas.of_roles.at(Role::input_weights),
                     .source_stride = stride,
                     .source_step = 1,
                     .weights = {stack_.weights.matrices.get(),
                                 stack_.weights.matrix(index, side, Role::input_weights).by_unit},
                     .weight_step = shape.columns,
                     .target = other() + layer.directions[side].input.offset,
                     .target_stride = layer.input_width(),
                     .adds = side == 1 && !layer.sizes.towers});
    }

    const CompiledStack &stack_;
    const Queue &queue_;
    const Scratch &scratch_;
    Gradients &gradients_;
    const DeviceTape &tape_;
    const Call &sizes_;
    const BackwardCall &call_;
    const Positions sequence_;
    Positions positions_; // of the layer at hand
    View gradient_;       // of its result, then of its output
};

} // namespace

Gradients::Gradients(const Workspace &workspace)
    : by_numbers(workspace.queue.device, workspace.stack.weights,
                 format_definitions(Precision::f32)),
      of_states(workspace.stack, workspace.queue),
      recomputed_states(workspace.stack, workspace.queue) {}

void run_backward(Workspace &workspace, Gradients &gradients, const DeviceTape &tape,
                  const BackwardCall &call) {
    BackwardPass(workspace, gradients, tape, call).run();
    workspace.queue.finish();
}

} // namespace rnnc::opencl
