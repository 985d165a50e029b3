#include "stream/chunk.hpp"

#include "os/float_mode.hpp"

namespace rnnc::stream {
namespace {

// Like an input, it has no value until the program runs.
Value placed_at(std::byte *address, DataType type, const Shape &shape) {
    const auto block = std::make_shared<graph::Block>(type, graph::count_of(shape));
    block->address = address;
    block->ports = graph::bit_of_port(SIZE_MAX);
    return {type, shape, block};
}

} // namespace

graph::FixedProgram lower_chunk(graph::PlanMemory &plan, const Form &form, int64_t periods,
                                const ChunkPlaces &places) {
    const FloatMode mode;
    graph::Builder builder;
    try {
        return Chunk(plan, builder, form, periods, places).run(places.inputs, form.known_ports);
    } catch (const graph::NeedsValues &) {
        graph::refuse("a shape or a branch of the stream depends on one of its states");
    }
}

Values Chunk::apply(const graph::Operator &op, graph::Call &call) {
    const auto found = form.rewrites.find(&call.node);
    return found != form.rewrites.end() ? found->second(*this, call, op) : op.lower(call);
}

void Chunk::finish(Values &outputs) {
    for (size_t index = 0; index < form.endings.size(); ++index) {
        outputs[index] = form.endings[index](*this, outputs[index]);
        if (outputs[index].shape != form.outputs[index].shape_for(periods))
            fail(RNN_INTERNAL_ERROR, "a chunk's output is ", shape_text(outputs[index].shape));
    }
    for (const auto &[memory, next] : next_states_) outputs.push_back(next);
}

Chunk::WithPast Chunk::with_past(const Value &value, size_t memory) {
    const Memory &own = form.memories[memory];
    const size_t axis = own.order.front();
    const int64_t count = value.shape[axis];
    // Taps that became neighbours would be summed as one run, and in int8 share a scale.
    const int64_t dilation = std::min(own.dilation, std::max<int64_t>(count, 2));
    Shape shape = value.shape;
    shape[axis] += (own.taps - 1) * dilation;
    const Value steps = builder.allocate(value.type, shape, own.order, false);
    builder.store(value, steps.sliced(axis, shape[axis] - count, count));
    builder.emit({graph::Delay{{steps.view().block},
                               places_.memories[memory],
                               own.taps,
                               own.dilation,
                               dilation,
                               count},
                  {}});
    return {steps, dilation};
}

Value Chunk::state(size_t memory) const {
    const Layout &layout = form.memories[memory].layout;
    return placed_at(places_.memories[memory]->start, layout.type, layout.shape);
}

Value Chunk::gauge(size_t index, const Layout &layout) {
    const int64_t count = form.gauges[index].count_for(periods);
    Value numbers = placed_at(places_.gauges[index], DataType::f32, {form.rows, count});
    const std::optional<RowPlace> &rows = layout.rows;
    const bool has_rows = rows && form.rows > 1;
    if (has_rows) {
        const int64_t size = layout.shape[rows->axis];
        numbers = builder.reshaped(
            numbers.with_new_axis(1, size / rows->outer / form.rows).with_new_axis(0, rows->outer),
            {size, count});
    }
    Value result = numbers;
    Shape &strides = result.operands.front().strides;
    result.shape.assign(layout.shape.size(), 1);
    strides.assign(layout.shape.size(), 0);
    const auto turn = [&](size_t from, size_t to) {
        result.shape[to] = numbers.shape[from];
        strides[to] = numbers.view().strides[from];
    };
    if (has_rows) turn(0, rows->axis);
    if (layout.timing) turn(1, layout.timing->axis);
    return result;
}

} // namespace rnnc::stream
