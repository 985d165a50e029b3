#include "opencl/forward_pass.hpp"

namespace rnnc::opencl {
namespace {

class ForwardPass {
public:
    ForwardPass(Workspace &workspace, const Call &call, const DeviceTape *tape)
        : stack_(workspace.stack), queue_(workspace.queue), states_(workspace.states),
          scratch_(workspace.scratch), rows_(workspace.rows), call_(call), tape_(tape) {}

    void run() {
        if (call_.result == Result::last_step)
            queue_.fill_with_zeros(picked().memory,
                                   call_.batch * picked_layer().output_width() * float_bytes);
        const int64_t chunk =
            tape_ != nullptr ? call_.steps : stack_.chunk_steps(call_.steps, call_.batch);
        for (int64_t first = 0; first < call_.steps; first += chunk)
            run_chunk(rows_.positions(call_, {first, std::min(first + chunk, call_.steps)}));
        if (call_.result != Result::every_step) run_head(rows_.picked_positions(call_));
    }

private:
    int last_layer() const { return static_cast<int>(stack_.layers.size()) - 1; }
    const CompiledLayer &picked_layer() const { return stack_.layers[stack_.picked_layer()]; }
    View picked() const {
        const bool is_result = tape_ != nullptr && !picked_layer().adds_directions;
        return (is_result ? tape_->inputs[stack_.picked_layer() + 1] : scratch_.picked).view();
    }
    CallerArrays output_arrays(const Positions &positions) const {
        return {queue_, stack_.copier, output_sizes(call_), rows_, positions};
    }

    View load_input(const Positions &positions) const {
        const CallerArrays arrays(queue_, stack_.copier, call_, rows_, positions);
        const int64_t width = stack_.structure.input_size;
        if (const auto own = arrays.in_place(call_.input.on_device(), width);
            own && tape_ == nullptr)
            return *own;
        const View input =
            (tape_ != nullptr ? tape_->inputs.front() : scratch_.sequences.front()).view();
        stack_.structure.vocabulary_size() != 0 ? arrays.load_tokens(call_, input)
                                                : arrays.load(call_.input, width, input);
        return input;
    }

    View place_for_result(int index, const Positions &positions, View used) const {
        if (tape_ != nullptr) return tape_->inputs[index + 1].view();
        const Array *output = index == last_layer() ? call_.output.on_device() : nullptr;
        return output_arrays(positions)
            .in_place(output, stack_.structure.output_size())
            .value_or(scratch_.other_than(used));
    }

    void run_pass(int index, const Positions &positions, View input, View output) const {
        const bool keeps = tape_ != nullptr && !stack_.recomputes;
        stack_.run_layer(queue_, index, keeps ? Pass::recording : Pass::forward, positions,
                         {input, output, states_.memory(),
                          (keeps ? tape_->kept[index] : scratch_.kept).memory(),
                          scratch_.sums.memory(), rows_.attention.memory(), states_.parity()});
    }

    // Makes the layer's output its result.
    View finish_rows(int index, const Positions &positions, View output) const {
        const CompiledLayer &layer = stack_.layers[index];
        const int64_t width = layer.result_width();
        const View result =
            layer.adds_directions ? place_for_result(index, positions, output) : output;
        if (layer.adds_directions) {
            const Strided sum = sequence_at(result, positions, width);
            stack_.copier.copy(queue_, sequence_at(output, positions, 2 * width), sum, positions,
                               width);
            stack_.copier.add(queue_, sequence_at(output + width, positions, 2 * width), sum,
                              positions, width);
        }
        if (index == last_layer() && call_.scores.exists())
            output_arrays(positions).store(result, width, call_.scores);
        if (layer.softmax)
            stack_.row_kernels.softmax(queue_, *layer.softmax, result, positions, width);
        if (tape_ != nullptr && tape_->dropout.probability != 0 &&
            stack_.structure.has_dropout_after(index))
            stack_.row_kernels.drop_out(queue_, tape_->dropout, index, result.memory, positions,
                                        width);
        return result;
    }

    View run_layer(int index, const Positions &positions, View input) const {
        const View output = stack_.layers[index].adds_directions
                                ? scratch_.other_than(input)
                                : place_for_result(index, positions, input);
        run_pass(index, positions, input, output);
        return finish_rows(index, positions, output);
    }

    void run_chunk(const Positions &positions) {
        const bool picks = call_.result != Result::every_step;
        const int last = picks ? static_cast<int>(stack_.picked_layer()) : last_layer();
        View input = load_input(positions);
        for (int index = 0; index < last; ++index) input = run_layer(index, positions, input);
        if (picks) {
            const View output = scratch_.other_than(input);
            run_pass(last, positions, input, output);
            if (call_.result == Result::last_step)
                stack_.row_kernels.pick_last_steps(queue_, output.memory, picked().memory,
                                                   positions, picked_layer().output_width());
        } else {
            output_arrays(positions).store(run_layer(last, positions, input),
                                           stack_.structure.output_size(), call_.output);
        }
        states_.advance(positions.extent.steps);
    }

    void run_head(const Positions &positions) const {
        auto index = static_cast<int>(stack_.picked_layer());
        const CompiledLayer &layer = picked_layer();
        for (int side = 0;
             call_.result == Result::final_state && side < layer.sizes.direction_count(); ++side)
            stack_.copier.copy(
                queue_, states_.rows_of(index, side, State::hidden),
                rows_at(picked() + layer.directions[side].output.offset, layer.output_width()),
                positions, layer.sizes.direction_size());
        View result = finish_rows(index, positions, picked());
        while (++index <= last_layer()) result = run_layer(index, positions, result);
        output_arrays(positions).store(result, stack_.structure.output_size(), call_.output);
    }

    const CompiledStack &stack_;
    const Queue &queue_;
    States &states_;
    const Scratch &scratch_;
    const RowData &rows_;
    const Call &call_;
    const DeviceTape *tape_;
};

} // namespace

void run_forward(Workspace &workspace, const Call &call, const DeviceTape *tape) {
    ForwardPass(workspace, call, tape).run();
    workspace.queue.finish();
}

} // namespace rnnc::opencl
