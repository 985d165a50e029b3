#include "opencl/runner.hpp"

namespace rnnc::opencl {
namespace {

class Runner {
public:
    Runner(const CompiledProgram &program, Workspace &workspace, const Call &call,
           const DeviceTape *tape)
        : program_(program), kit_(program.kit), workspace_(workspace), queue_(workspace.queue),
          call_(call), rows_(tape != nullptr ? tape->rows : workspace.rows),
          dropout_(tape != nullptr ? tape->dropout : Dropout{}),
          plan_(program.layout.plan(!has_head())), blocks_(plan_.blocks.size()),
          sequence_(rows_.positions(call, {0, call.steps})) {
        workspace.scratch.find(plan_, blocks_);
        if (tape != nullptr) tape->blocks.find(plan_, blocks_);
    }

    void run_forward() {
        occasion_ = {call_.result, call_.scores.exists(), dropout_.probability != 0};
        const int64_t chunk = program_.chunk_steps(call_.steps, call_.batch);
        int64_t first = 0;
        do {
            sequence_ = rows_.positions(call_, {first, std::min(first + chunk, call_.steps)});
            if (program_.backward.empty()) use_callers_tensors();
            for (const CompiledInstruction &instruction : program_.forward)
                if (!has_head() || instruction.source.rows != Rows::outputs) run(instruction);
            workspace_.states.advance(sequence_.extent.steps);
        } while ((first += chunk) < call_.steps);
        for (const CompiledInstruction &instruction : program_.forward)
            if (has_head() && instruction.source.rows == Rows::outputs) run(instruction);
    }

    void run_backward(const BackwardCall &call, Gradients &gradients) {
        occasion_ = call.occasion(call_.result, dropout_);
        backward_ = &call;
        gradients_ = &gradients;
        for (const CompiledInstruction &instruction : program_.backward) run(instruction);
    }

private:
    bool has_head() const { return call_.result != Result::every_step; }

    Positions positions_of(Rows rows) const {
        if (rows == Rows::outputs && has_head()) return rows_.picked_positions(call_);
        return rows == Rows::batch || rows == Rows::checkpoints ? Positions(1, call_.batch)
                                                                : sequence_;
    }
    CallerArrays arrays_for(Rows rows) const {
        return {queue_, kit_.copier, rows == Rows::outputs ? output_sizes(call_) : call_, rows_,
                positions_of(rows)};
    }

    void use_callers_tensors() {
        in_place_.clear();
        for (const Instruction &instruction : program_.source.forward) {
            const auto *transfer = std::get_if<Transfer>(&instruction.work);
            if (transfer == nullptr ||
                (transfer->port != Port::input && transfer->port != Port::output))
                continue;
            const Tensor *tensor =
                transfer->loads() ? call_.input.on_device() : call_.output.on_device();
            if (const auto start = arrays_for(instruction.rows)
                                       .in_place(tensor, program_.source.width_of(transfer->view)))
                in_place_[plan_.held_as[transfer->view.value]] = *start;
        }
    }

    Address start_of(ValueId value) const {
        if (const auto found = in_place_.find(plan_.held_as[value]); found != in_place_.end())
            return found->second;
        const std::optional<size_t> block = plan_.block_of[value];
        return block ? blocks_[*block] : workspace_.states.address();
    }
    // A state that is not the session's starts in its first copy.
    int64_t parity_of(ValueId state, bool has_ended) const {
        if (program_.source.values[state].is_in_session) return workspace_.states.parity();
        return has_ended ? call_.steps % 2 : 0;
    }
    Matrix matrix_of(View view, bool is_read = true) const {
        if (!view.exists()) return {};
        const auto [stride, offset] = program_.layout.columns_of(view);
        const bool is_state = program_.source.values[view.value].rows == Rows::state;
        return {start_of(view.value) + offset +
                    (is_state ? parity_of(view.value, is_read) * stride / 2 : 0),
                stride, program_.source.width_of(view)};
    }

    void run(const CompiledInstruction &instruction) {
        const Instruction &source = instruction.source;
        if (!occasion_.calls_for(source.when)) return;
        const Positions positions = positions_of(source.rows);
        std::visit(
            Overloaded{
                [&](const Stage &stage) { run_stages(instruction, &stage, 0, positions); },
                [&](const Scan &scan) {
                    run_stages(instruction, nullptr,
                               parity_of(scan.directions.front().state, false), positions);
                },
                [&](const Gather &each) { gather(each, positions); },
                [&](const RowFunction &each) { run_row_function(each, source.layer, positions); },
                [&](const Accumulate &sums) { accumulate(sums, positions); },
                [&](const Transfer &each) { transfer(each, source, positions); },
                [](const Segments & /*refused*/) {}},
            source.work);
    }

    void run_stages(const CompiledInstruction &instruction, const Stage *stage, int64_t parity,
                    const Positions &positions) const {
        if (positions.count() == 0) return;
        for (const Product &product : instruction.products) {
            MatrixProduct taken = matrix_product(product, positions);
            taken.target = workspace_.sums.address() + product.first_sum;
            taken.target_stride = instruction.sums_width;
            if (!instruction.stages) {
                const Matrix output = matrix_of(stage->outputs.front().view);
                taken.target = output.start;
                taken.target_stride = output.stride;
                taken.adds = stage->outputs.front().adds || &product != instruction.products.data();
            }
            kit_.by_matrix.multiply(queue_, taken);
        }
        if (instruction.stages)
            instruction.stages->run(queue_, positions,
                                    {[&](ValueId value) { return start_of(value); },
                                     workspace_.sums.memory(), workspace_.mail, parity});
    }

    MatrixProduct matrix_product(const Product &product, const Positions &positions) const {
        const auto &[view, matrix, bias, is_transposed] = product.first;
        const WeightShape &own = program_.source.weights[matrix.entry].shape;
        const PackedMatrix &packed = kit_.weights.matrix(matrix.entry);
        const ProductShape shape = product.shape(program_.source);
        const int64_t first_unit = product.gates.first * own.rows;
        const Matrix source = matrix_of(view);
        return {.rows = positions.count(),
                .units = shape.units * shape.gates,
                .depth = shape.depth,
                .source = source.start,
                .source_stride = source.stride,
                .source_step = 1,
                .weights = {kit_.weights.matrices.get(),
                            is_transposed ? packed.by_unit + first_unit * own.columns
                                          : packed.by_depth + first_unit},
                .weight_step = is_transposed ? own.columns : own.all_rows(),
                .packed =
                    is_transposed ? std::nullopt : std::optional(packed.from_unit(first_unit))};
    }

    void gather(const Gather &gather, const Positions &positions) const {
        RowKernels::Table table;
        if (gather.index == Gather::Index::token)
            table = {kit_.weights.numbers.address() + kit_.weights.vector_offset(gather.table),
                     program_.source.weights[gather.table].rows()};
        kit_.row_kernels.gather(queue_, gather, matrix_of(gather.from), matrix_of(gather.to, false),
                                table, positions);
    }

    // With strides of 0.
    Address ones() const { return kit_.weights.numbers.address() + kit_.weights.one; }
    void multiply_numbers(const MatrixProduct &product) const {
        kit_.by_numbers->multiply(queue_, product); // NOLINT(*-optional-access): the plan trains
    }

    void run_row_function(const RowFunction &function, int layer,
                          const Positions &positions) const {
        const Matrix from = matrix_of(function.from);
        const Matrix to = matrix_of(function.to);
        if (function.kind == RowFunction::Kind::drop_out)
            return kit_.row_kernels.drop_out(queue_, dropout_, layer, to, function.first_unit,
                                             positions);
        if (function.kind != RowFunction::Kind::sum)
            return kit_.row_kernels.reduce(queue_, function, from, to, matrix_of(function.saved),
                                           kit_.weights, positions);
        multiply_numbers({.rows = positions.count(),
                          .units = 1,
                          .depth = from.width,
                          .source = from.start,
                          .source_stride = from.stride,
                          .source_step = 1,
                          .weights = ones(),
                          .weight_step = 0,
                          .target = to.start,
                          .target_stride = to.stride,
                          .adds = function.adds});
    }

    void accumulate(const Accumulate &sums, const Positions &positions) const {
        for (auto item = sums.items.begin(); item != sums.items.end();) {
            // Neighbouring gates whose deltas are neighbours too make one product.
            const auto end =
                std::adjacent_find(item, sums.items.end(), [](const auto &left, const auto &right) {
                    return right.target != WeightBlock{left.target.entry, left.target.block + 1} ||
                           right.deltas != View{left.deltas.value, left.deltas.part + 1} ||
                           right.source != left.source;
                });
            const int64_t gates = end - item + (end != sums.items.end() ? 1 : 0);
            accumulate(sums.method, *item, gates, positions);
            item += gates;
        }
    }

    void accumulate(Accumulate::Method method, const Accumulate::Item &item, int64_t gates,
                    const Positions &positions) const {
        const WeightEntry &entry = program_.source.weights[item.target.entry];
        const Address total = gradients_->of_weights.address() + entry.offset +
                              item.target.block * entry.shape.rows * entry.shape.columns;
        const Matrix deltas = matrix_of(item.deltas);
        const Matrix source = matrix_of(item.source);
        if (!item.source.exists())
            return multiply_numbers({.rows = 1,
                                     .units = gates * deltas.width,
                                     .depth = positions.count(),
                                     .source = ones(),
                                     .source_stride = 0,
                                     .source_step = 0,
                                     .weights = deltas.start,
                                     .weight_step = deltas.stride,
                                     .target = total,
                                     .adds = true});
        if (method == Accumulate::Method::by_token)
            return kit_.row_kernels.add_to_table(queue_, source, deltas, {total, entry.rows()},
                                                 positions);
        multiply_numbers({.rows = gates * deltas.width,
                          .units = source.width,
                          .depth = positions.count(),
                          .source = deltas.start,
                          .source_stride = 1,
                          .source_step = deltas.stride,
                          .weights = source.start,
                          .weight_step = source.stride,
                          .target = total,
                          .target_stride = source.width,
                          .adds = true});
    }

    void transfer(const Transfer &transfer, const Instruction &instruction,
                  const Positions &positions) const {
        if (positions.count() == 0) return;
        const Matrix own = matrix_of(transfer.view, !transfer.loads());
        const CallerArrays arrays = arrays_for(instruction.rows);
        const auto copy = [&](const Matrix &from, const Matrix &to) {
            kit_.row_kernels.gather(queue_, {Gather::Index::same, {}, {}}, from, to, {}, positions);
        };
        const auto given_states = [&] {
            return gradients_->of_states.matrix_of(instruction.layer, transfer.direction_index);
        };
        switch (transfer.port) {
        case Port::input:
            if (in_place_.contains(transfer.view.value)) return;
            if (program_.source.takes_tokens) return arrays.load_tokens(call_, own.start);
            return arrays.load(call_.input, own.width, own.start);
        case Port::attention:
            return copy(
                {{rows_.attention.memory(), positions.extent.first_step * call_.batch}, 1, 1}, own);
        case Port::output_gradient:
            return arrays.load(backward_->output_gradient, own.width, own.start);
        case Port::final_gradients:
            kit_.row_kernels.gather(queue_, {Gather::Index::none, {}, {}}, {}, own, {}, positions);
            return copy(given_states(), {own.start, own.stride, given_states().width});
        case Port::output: return arrays.store(own.start, own.width, call_.output);
        case Port::scores: return arrays.store(own.start, own.width, call_.scores);
        case Port::input_gradient:
            return arrays.store(own.start, own.width, backward_->input_gradient);
        case Port::attention_gradient: return copy(own, {gradients_->of_attention.address(), 1, 1});
        case Port::initial_gradients: return copy(own, given_states());
        case Port::watcher: return watch(own, positions.count());
        }
    }

    void watch(const Matrix &rows, int64_t count) const {
        std::vector<float> values((count - 1) * rows.stride + rows.width);
        queue_.read(rows.start, std::as_writable_bytes(std::span(values)));
        for (int64_t row = 0; row < count; ++row)
            program_.source.watch(std::span(values).subspan(row * rows.stride, rows.width));
    }

    const CompiledProgram &program_;
    const Toolkit &kit_;
    Workspace &workspace_;
    const Queue &queue_;
    const Call &call_;
    const RowData &rows_;
    const Dropout dropout_;
    const MemoryPlan &plan_;
    std::vector<Address> blocks_;
    std::map<ValueId, Address> in_place_; // the values that are the caller's own tensors
    Positions sequence_;                  // the steps at hand
    Occasion occasion_{};
    const BackwardCall *backward_ = nullptr;
    Gradients *gradients_ = nullptr;
};

} // namespace

void Workspace::reserve(const CompiledProgram &program, bool returns_every_step, int64_t steps,
                        int64_t batch) {
    const int64_t chunk = std::max<int64_t>(program.chunk_steps(steps, batch), 1);
    const int64_t sums_size = checked_product(checked_product(chunk, batch), program.sums_width);
    queue.device.check_fits(sums_size, float_bytes);
    scratch.reserve(queue.device, program.layout.plan(returns_every_step), chunk, batch);
    sums.reserve(queue.device, sums_size);
}

void run_forward(const CompiledProgram &program, Workspace &workspace, const Call &call,
                 const DeviceTape *tape) {
    Runner(program, workspace, call, tape).run_forward();
    workspace.queue.finish();
}

void run_backward(const CompiledProgram &program, Workspace &workspace, Gradients &gradients,
                  const DeviceTape &tape, const BackwardCall &call) {
    const Queue &queue = workspace.queue;
    const int64_t batch = tape.sizes.batch;
    if (!call.accumulates)
        queue.fill_with_zeros(gradients.of_weights.memory(), gradients.of_weights.bytes());
    gradients.of_states.clear(batch);
    for (const auto &[layer, direction_index, value, initial_weights] : program.source.states)
        for (int index = 0; index < std::ssize(initial_weights); ++index)
            if (const std::vector<float> &given = call.final_states[layer][index]; !given.empty())
                gradients.of_states.write(
                    {layer, direction_index, index, {0, batch}, direction_index * batch},
                    given.data());
    Runner(program, workspace, tape.sizes, &tape).run_backward(call, gradients);
    queue.finish();
}

} // namespace rnnc::opencl
