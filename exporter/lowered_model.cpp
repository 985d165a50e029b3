#include "exporter/lowered_model.hpp"

#include "api/handles.hpp"
#include "model/constants.hpp"
#include "model/lowering.hpp"
#include "os/float_mode.hpp"

#include <numeric>

namespace rnnc::exporter {
namespace {

using graph::DataType;
using graph::Shape;

// No C compiler would be glad of more.
constexpr int64_t max_exported_instructions = 1 << 16;

void check_program(const graph::FixedProgram &program) {
    const auto check_is_held = [](const graph::Block &block) {
        if (block.number < 0 && block.address == nullptr)
            fail(RNN_BAD_FILE, "the graph computes from weights that the model does not hold");
    };
    for (const graph::Instruction &instruction : program.instructions)
        instruction.for_each_view(
            [&](const graph::View &view, bool) { check_is_held(*view.block); });
    for (const graph::PortValue &output : program.outputs) check_is_held(*output.block);
    check_size("the number of operations to export, with every turn of a loop,",
               std::ssize(program.instructions), 0, max_exported_instructions);
}

// As `rnn convert --precision int8` would save it.
Model with_int8_weights(Model model) {
    model.set_precision(Precision::int8);
    model.check_fits(Precision::int8);
    return model.rounded();
}

int64_t largest_divisor(int64_t number, int64_t most) {
    int64_t divisor = std::clamp<int64_t>(most, 1, number);
    while (number % divisor != 0) --divisor;
    return divisor;
}

} // namespace

KeptChain::KeptChain(Model layers, bool has_int8_weights, bool fast_activations)
    : model(std::move(layers)), has_int8_weights(has_int8_weights) {
    model.check_complete();
    program = rnnc::lower(model, Precision::f32, false, fast_activations);
}

LoweredModel::LoweredModel(const Model &model, const Request &request)
    : has_int8_weights(request.has_int8_weights) {
    const Model own = has_int8_weights ? with_int8_weights(model) : model;
    const bool is_fast = request.fast_activations;
    const auto chain =
        own.is_chain() ? std::make_shared<KeptChain>(own, has_int8_weights, is_fast) : nullptr;
    if (request.sequences) {
        own.check_is_chain();
        lower_sequences(chain, *request.sequences);
        return;
    }
    if (!own.has_graph()) fail(RNN_INVALID_ARGUMENT, "a chain without a graph takes sequences");
    plan_ = std::make_unique<graph::PlanMemory>(graph::PlanMemory{
        own.ports(),
        [is_narrow = has_int8_weights, is_fast](const Model &layer) {
            // A layer that its file has quantized keeps its codes.
            return std::make_shared<KeptChain>(
                layer, is_narrow || layer.precision() == Precision::int8, is_fast);
        },
        chain,
        own.structure(),
        {.has_fast_activations = is_fast}});
    const graph::PortModel &ports = *plan_->model;
    take_inputs(ports, request.inputs);
    if (std::ranges::any_of(ports.network.inputs,
                            [](const graph::Port &port) { return port.step_axis.has_value(); }))
        lower_stream(request.max_delay);
    else
        lower_whole();
    take_outputs(ports);
}

bool LoweredModel::needs_flush() const {
    return form && (form->delay != 0 ||
                    std::ranges::any_of(form->outputs, [](const stream::Layout &output) {
                        return output.timing && output.timing->extra > 0;
                    }));
}

graph::PortValue LoweredModel::value_for(const LoweredInput &input, const Shape &shape) const {
    const auto block = std::make_shared<graph::Block>(input.type, graph::count_of(shape));
    block->address = input.address;
    return {input.type, shape, block};
}

graph::View LoweredModel::add_argument(const std::string &name, DataType type, const Shape &shape) {
    inputs.push_back({.name = name, .type = type, .shape = shape, .address = new_address()});
    return {value_for(inputs.back(), shape).block};
}

void LoweredModel::lower_sequences(const std::shared_ptr<KeptChain> &chain,
                                   const Sequences &sequences) {
    const auto [steps, batch, flags] = sequences;
    const Structure &structure = chain->model.structure();
    if ((flags & RNN_FINAL_STATE) != 0 && !structure.has_final_state())
        fail(RNN_INVALID_ARGUMENT,
             "the model has no recurrent layer whose final state alone decides the output");
    graph::Layers call{chain,
                       steps,
                       batch,
                       structure.input_size,
                       structure.output_size(),
                       flags & ~RNN_USE_LENGTHS,
                       structure.vocabulary_size()};
    const Shape positions =
        (flags & RNN_BATCH_FIRST) != 0 ? Shape{batch, steps} : Shape{steps, batch};
    const auto of_width = [](Shape shape, int64_t width) {
        shape.push_back(width);
        return shape;
    };
    call.input = call.vocabulary_size != 0
                     ? add_argument("tokens", DataType::s32, positions)
                     : add_argument("input", DataType::f32, of_width(positions, call.input_size));
    chain->refuses_negative_tokens = true;
    if (structure.uses_attention())
        chain->attention = add_argument("attention", DataType::f32, positions);
    if ((flags & RNN_USE_LENGTHS) != 0)
        call.lengths = add_argument("lengths", DataType::s32, {batch});

    const Shape shape =
        of_width((flags & (RNN_LAST_STEP | RNN_FINAL_STATE)) != 0 ? Shape{batch} : positions,
                 call.output_size);
    call.output = {std::make_shared<graph::Block>(DataType::f32, graph::count_of(shape))};
    outputs.push_back({"output", DataType::f32, shape});
    steady.program.outputs.push_back({DataType::f32, shape, call.output.block});
    if (structure.is_forward_only()) carry_states(*chain, call);
    steady.program.instructions.push_back({std::move(call), {}});
}

void LoweredModel::carry_states(const KeptChain &chain, graph::Layers &call) {
    for (const auto &[layer, direction_index, value, initial_weights] : chain.program.states) {
        for (int index = 0; index < std::ssize(initial_weights); ++index) {
            const int64_t size = chain.program.values[value].parts[index];
            const Shape shape{call.batch, size};
            const std::string name = concat("layer ", layer, " state ", index);
            const graph::View initial = add_argument(name, DataType::f32, shape);
            LoweredInput &input = inputs.back();
            input.role = LoweredInput::Role::carried;
            if (const std::optional<int> entry = initial_weights[index]) {
                input.values = graph::Block::constant(DataType::f32, initial.block->count);
                for (int64_t row = 0; row < call.batch; ++row)
                    std::ranges::copy(chain.model.weights_of(chain.program.weights[*entry]),
                                      &input.values->elements<float>()[row * size]);
            }
            const auto final = std::make_shared<graph::Block>(DataType::f32, initial.block->count);
            call.states.push_back({layer, direction_index, index, size, initial, {final}});
            outputs.push_back({name, DataType::f32, shape, {inputs.size() - 1}});
            steady.program.outputs.push_back({DataType::f32, shape, final});
        }
    }
}

void LoweredModel::take_inputs(const graph::PortModel &ports, std::span<const GivenInput> given) {
    for (const graph::Port &port : ports.network.inputs) {
        const size_t index = inputs.size();
        const Tensor &tensor = given[index].tensor->held;
        check_suits(port, port.type, tensor);
        check_declared_shape(port, tensor.shape());
        add_argument(port.name, port.type, {tensor.shape().begin(), tensor.shape().end()});
        LoweredInput &input = inputs.back();
        if (given[index].has_values) {
            input.values = graph::Block::constant(port.type, graph::count_of(input.shape));
            load(tensor, {port.type, input.shape, input.values});
        }
        if (std::ranges::count(ports.carried, index, &graph::Carry::input) != 0) {
            input.role = LoweredInput::Role::carried;
        } else if (input.values) {
            if (port.step_axis)
                fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name),
                     " has the stream's steps, and so cannot be a constant");
            input.role = LoweredInput::Role::constant;
            input.address = input.values->address;
        }
    }
}

void LoweredModel::require_constants(uint64_t ports) const {
    for (size_t index = 0; index < inputs.size(); ++index) {
        const LoweredInput &input = inputs[index];
        if ((ports & graph::bit_of_port(index)) == 0 || input.role == LoweredInput::Role::constant)
            continue;
        fail(RNN_UNSUPPORTED, "a shape or a branch depends on the values of the input ",
             in_quotes(input.name),
             input.role == LoweredInput::Role::carried
                 ? ", which is carried, so the sizes are not fixed"
                 : "; make it a constant, with NAME=NUMBER or NAME=FILE.npy");
    }
}

// As graph::lower, which would take the values of any input.
void LoweredModel::lower_whole() {
    const FloatMode mode;
    std::vector<graph::PortValue> values;
    values.reserve(inputs.size());
    for (const LoweredInput &input : inputs) values.push_back(value_for(input, input.shape));
    for (uint64_t known_ports = 0;;) {
        try {
            graph::Builder builder;
            steady.program = graph::Lowering(*plan_, builder).run(values, known_ports);
            return check_program(steady.program);
        } catch (const graph::NeedsValues &needed) {
            require_constants(needed.ports);
            known_ports |= needed.ports;
        }
    }
}

void LoweredModel::lower_stream(int64_t max_delay) {
    const std::vector<graph::Port> &ports = plan_->model->network.inputs;
    std::vector<graph::PortValue> values;
    int64_t steps = 0;
    for (const LoweredInput &input : inputs) {
        const std::optional<size_t> axis = ports[values.size()].step_axis;
        graph::PortValue &value = values.emplace_back(value_for(input, input.shape));
        if (axis) steps = std::exchange(value.shape[*axis], 0);
        if (input.role != LoweredInput::Role::constant) value.block = nullptr;
    }
    try {
        form = stream::find_form(*plan_, ports, values);
    } catch (const stream::NeedsInputs &needed) {
        fail(RNN_UNSUPPORTED, needed.what(),
             "; make it a constant, with NAME=NUMBER or NAME=FILE.npy");
    }
    const stream::Form &found = *form;
    if (found.delay > max_delay)
        fail(RNN_UNSUPPORTED, "the ", found.late_node->mention(),
             " looks ahead, so the outputs would come ", counted(found.delay, "step"),
             " late; to allow that, set RNN_OPTION_MAX_DELAY to at least ", found.delay);
    check_multiple("the chunk", steps, found.period);
    periods = std::max<int64_t>(steps / found.period, 1);
    for (size_t index = 0; index < inputs.size(); ++index) {
        if (!found.inputs[index].timing) continue;
        inputs[index].steps = found.inputs[index];
        inputs[index].shape = found.inputs[index].shape_for(periods);
    }
    for (size_t index = 0; index < found.memories.size(); ++index)
        memories.push_back({new_address(), 0, 0});
    for (size_t index = 0; index < found.gauges.size(); ++index) gauges.push_back(new_address());

    steady = lower_piece(found, largest_divisor(periods, found.longest_piece), false);
    if (!found.has_ends() && !needs_flush()) return;
    // No piece may pass the first step, or one at which a state begins.
    int64_t common = std::gcd(periods, found.lead);
    for (const int64_t cut : found.cuts) common = std::gcd(common, cut);
    edge = lower_piece(found, largest_divisor(common, found.longest_piece), true);
}

Piece LoweredModel::lower_piece(const stream::Form &found, int64_t piece_periods,
                                bool is_at_an_end) {
    stream::ChunkPlaces places;
    for (const LoweredInput &input : inputs)
        places.inputs.push_back(
            value_for(input, input.steps ? input.steps->shape_for(piece_periods) : input.shape));
    for (graph::Ring &memory : memories) places.memories.push_back(&memory);
    if (is_at_an_end) places.gauges = gauges;
    Piece piece{stream::lower_chunk(*plan_, found, piece_periods, places), piece_periods};
    check_program(piece.program);
    return piece;
}

void LoweredModel::take_outputs(const graph::PortModel &ports) {
    for (const graph::Port &port : ports.network.outputs) {
        const size_t index = outputs.size();
        const graph::PortValue &value = steady.program.outputs[index];
        LoweredOutput &output =
            outputs.emplace_back(LoweredOutput{port.name, value.type, value.shape});
        if (!form || !form->outputs[index].timing) continue;
        output.steps = form->outputs[index];
        output.shape = output.steps->shape_for(periods);
    }
    for (const auto [from, to] : ports.carried) {
        LoweredOutput &output = outputs[from];
        const LoweredInput &input = inputs[to];
        if (output.shape != input.shape || !are_interchangeable(output.type, input.type))
            fail(RNN_UNSUPPORTED, "the state ", in_quotes(input.name), " is ", name_of(input.type),
                 " ", shape_text(input.shape), ", but what is carried to it is ",
                 name_of(output.type), " ", shape_text(output.shape),
                 ", and its size must be fixed; where the model leaves that open, give it with "
                 "--shape");
        output.carried_to.push_back(to);
    }
}

} // namespace rnnc::exporter
