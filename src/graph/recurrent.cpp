// Recurrent nodes. Each becomes a model of one layer, which the engine compiles once for the plan.
// In a graph that is a chain, the model's own layers stand for all of them, in one call. In one
// that is trained, each becomes a Loop.
#include "graph/cell_loop.hpp"
#include "graph/draft.hpp"
#include "graph/lowering.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace rnnc::graph {
namespace {

// ONNX Runtime's DynamicQuantizeLSTM has an LSTM's inputs, with its matrices transposed and as
// codes, and then a scale and a zero point for each of those.
bool holds_codes(const Call &call) { return !call.node.domain.empty(); }

Value matrix_of(Call &call, size_t index) {
    if (!holds_codes(call)) return call.floating(index);
    const size_t first = peephole_input + 2 * index - 1;
    const auto by_row = [&](const Value &given) {
        return call.builder.reshaped(
            given, {call[index].shape[0], given.rank() == 2 ? given.shape[1] : 1, 1});
    };
    return call.builder.combine(
        DataType::f32,
        {call[index].transposed({0, 2, 1}), by_row(call[first]), by_row(call[first + 1])},
        [](std::span<const Expr> x) { return (x[0] - x[2]) * x[1]; });
}

// Asks for int8 with the file's own codes, or for int16 if they do not fit without a zero point.
void keep_codes(Call &call, Model &model, int directions) {
    Builder &builder = call.builder;
    const auto numbers = [&](size_t index) { return builder.known_numbers(call[index]); };
    const auto is_plain = [&](size_t index) {
        const size_t first = peephole_input + 2 * index - 1;
        const float middle = call[index].type == DataType::u8 ? 128 : 0;
        return std::ranges::all_of(numbers(first + 1),
                                   [&](float zero) { return zero == middle; }) &&
               std::ranges::all_of(numbers(first),
                                   [](float step) { return step > 1e-20F && step < 1e20F; });
    };
    const bool fits = is_plain(input_weights_input) && is_plain(hidden_weights_input);
    model.set_precision(fits ? Precision::int8 : Precision::int16);
    if (!fits) return;
    for (const size_t index : {input_weights_input, hidden_weights_input}) {
        std::vector<float> scales = numbers(peephole_input + 2 * index - 1);
        for (float &scale : scales) scale = 1 / scale;
        for (int direction_index = 0; direction_index < directions; ++direction_index)
            model.keep_codes(
                0, direction_index,
                index == input_weights_input ? Role::input_weights : Role::hidden_weights,
                Convention::onnx, share_of(std::span(scales), direction_index, directions));
    }
}

LayerDraft draft_for(Call &call, const RecurrentSettings &settings, bool needs_constants) {
    Values weights(peephole_input + 1);
    for (const size_t index :
         {input_weights_input, hidden_weights_input, bias_input, peephole_input}) {
        if (!call.has(index)) continue;
        const Value given =
            index <= hidden_weights_input ? matrix_of(call, index) : call.floating(index);
        weights[index] = needs_constants ? call.builder.known(given) : call.builder.stored(given);
    }
    return recurrent_draft(call.node, settings, weights, needs_constants);
}

Model layer_for(Call &call, const RecurrentSettings &settings) {
    Model model = model_of({draft_for(call, settings, true)});
    if (holds_codes(call)) keep_codes(call, model, settings.direction_count());
    return model;
}

std::shared_ptr<const Executable> executable_of(Call &call, const RecurrentSettings &settings) {
    PlanMemory &plan = call.lowering.plan;
    for (size_t index = input_weights_input; index < call.inputs.size(); ++index)
        if ((index < lengths_input || index >= peephole_input) && call.has(index) &&
            !call[index].is_static)
            return plan.compile(layer_for(call, settings));
    std::shared_ptr<const Executable> &kept = plan.layers[&call.node];
    if (!kept) kept = plan.compile(layer_for(call, settings));
    return kept;
}

// Of the layer that a chain has for this node.
int layer_of(const Call &call) {
    const PlanMemory &plan = call.lowering.plan;
    const std::vector<std::string> &names =
        plan.model->chain->recurrent; // NOLINT(*-optional-access)
    auto before = std::ranges::find_first_of(names, call.node.outputs) - names.begin();
    for (int layer = 0; layer < std::ssize(plan.structure.layers); ++layer)
        if (plan.structure.layers[layer].is_recurrent() && before-- == 0 &&
            plan.structure.layers[layer].direction_count() == call[input_weights_input].shape[0] &&
            plan.structure.layers[layer].unit_count == call[hidden_weights_input].shape[2] &&
            (plan.structure.layers[layer].state_size(State::cell) != 0) == call.node.is("LSTM"))
            return layer;
    fail(RNN_BAD_FILE, "it is none of the chain's layers");
}

// Between a state as the node has it and [directions, batch, units].
Value turned(const RecurrentSettings &settings, const Value &state) {
    return settings.is_batch_first && state.rank() == 3 ? state.transposed({1, 0, 2}) : state;
}

Value given_state(Call &call, const RecurrentSettings &settings, size_t input, const Shape &shape) {
    if (!call.has(input)) return {};
    Value initial = call.builder.stored(turned(settings, call.floating(input)));
    if (initial.shape != shape)
        reject("its initial state ", in_quotes(call.node.input(input)), " is ",
               shape_text(call[input].shape), "; expected ", counted(shape[0], "direction"), " of ",
               counted(shape[1], "row"), " of ", shape[2]);
    return initial;
}

Value given_lengths(Call &call, int64_t batch) {
    if (call[lengths_input].shape != Shape{batch})
        reject("its sequence_lens are ", shape_text(call[lengths_input].shape), "; expected [",
               batch, "]");
    return call.builder.cast(call[lengths_input], DataType::s64);
}

// The node's weights of one direction, with their gates in the cell's own order.
std::map<Role, Value> weights_for_loop(Builder &builder, const Layer &layer,
                                       std::span<const LayerDraft::Part> parts, int side) {
    std::map<Role, Value> all;
    for (const auto &[direction_index, role, weights] : parts) {
        const WeightShape shape = layer.weight_shape(role);
        Values gates;
        for (int64_t gate = 0; direction_index == side && gate < shape.blocks; ++gate)
            gates.push_back(weights.sliced(
                0, row_in(Convention::onnx, layer, role, gate * shape.rows), shape.rows));
        if (direction_index == side) all[role] = builder.concatenated(gates, 0);
    }
    return all;
}

// The sequence is [steps, batch, width].
[[maybe_unused]] Values as_loops(Call &call, const RecurrentSettings &settings,
                                 const Value &sequence) {
    Builder &builder = call.builder;
    LayerDraft draft = draft_for(call, settings, false);
    const std::vector<LayerDraft::Part> parts = std::exchange(draft.parts, {});
    const Model model = model_of({draft});
    const Layer &layer = model.structure().layers.front();
    const int64_t steps = sequence.shape[0];
    const Shape shape{settings.direction_count(), sequence.shape[1], settings.unit_count};
    Value is_valid;
    if (call.has(lengths_input))
        is_valid = arithmetic(
            builder, Map::Function::less, along_axis(builder.counting(steps), 0, 3),
            along_axis(builder.map(Map::Function::checked_length, given_lengths(call, shape[1]),
                                   scalar(static_cast<double>(steps), DataType::s64)),
                       1, 3));
    const auto masked = [&](const Value &value) {
        return is_valid.exists() ? select(builder, is_valid, value, scalar(0)) : value;
    };
    const Value input = builder.stored(masked(sequence));
    std::vector<Values> results(1 + layer.declared.states.size());
    for (int side = 0; side < shape[0]; ++side) {
        CellCall own{layer,
                     model.parameters(0, side).options,
                     weights_for_loop(builder, layer, parts, side),
                     settings.direction == Direction::reverse || side == 1,
                     input,
                     {},
                     is_valid};
        for (size_t index = 1; index < results.size(); ++index) {
            const Value given =
                given_state(call, settings, initial_hidden_input + index - 1, shape);
            own.states.push_back(
                (given.exists() ? given : scalar(0).broadcast_to(shape)).picked(0, side));
        }
        const CellResult result =
            steps != 0 ? run_cell(builder, own)
                       : CellResult{own.states.front().with_new_axis(0, 0), own.states};
        results[0].push_back(masked(result.output).with_new_axis(2));
        for (size_t index = 1; index < results.size(); ++index)
            results[index].push_back(result.states[index - 1].with_new_axis(0));
    }
    Values outputs{builder.concatenated(results[0], 2)
                       .transposed(settings.is_batch_first ? Axes{1, 0, 2, 3} : Axes{0, 2, 1, 3})};
    for (const Values &sides : std::span(results).subspan(1))
        outputs.push_back(turned(settings, builder.concatenated(sides, 0)));
    return outputs;
}

// Returns the final states, in the node's layout.
Values add_states(Call &call, const RecurrentSettings &settings, int layer, Layers &work) {
    Builder &builder = call.builder;
    const Shape shape{settings.direction_count(), work.batch, settings.unit_count};
    Values finals;
    for (int index = 0; index < (settings.cell == RNN_CELL_LSTM ? 2 : 1); ++index) {
        Value initial = given_state(call, settings, initial_hidden_input + index, shape);
        // A chain's layers have their own constant ones, which training may have changed.
        if (call.lowering.plan.chain && initial.exists() && initial.view().block->ports == 0)
            initial = {};
        const Value final = builder.allocate(call[sequence_input].type, shape, {}, false);
        for (int direction_index = 0; direction_index < shape[0]; ++direction_index)
            work.states.push_back({layer, direction_index, index, settings.unit_count,
                                   initial.exists()
                                       ? builder.dense(initial.picked(0, direction_index)).view()
                                       : View{},
                                   final.picked(0, direction_index).view()});
        finals.push_back(turned(settings, final));
    }
    return finals;
}

Values recurrent(Call &call) {
    Builder &builder = call.builder;
    for (const size_t index : {sequence_input, input_weights_input, hidden_weights_input})
        if (call[index].rank() != 3)
            reject("its input ", in_quotes(call.node.input(index)), " is ",
                   shape_text(call[index].shape), "; expected three axes");
    const RecurrentSettings settings(call,
                                     call[hidden_weights_input].shape[holds_codes(call) ? 1 : 2]);
    const Value given = settings.is_batch_first
                            ? call.floating(sequence_input).transposed({1, 0, 2})
                            : call.floating(sequence_input);
    const auto [steps, batch, width] = std::tie(given.shape[0], given.shape[1], given.shape[2]);
    if (const int64_t read = call[input_weights_input].shape[holds_codes(call) ? 1 : 2];
        read != width)
        reject("its weights read ", read, " numbers, but its input has ", width);

#ifndef RNN_WITHOUT_TRAINING
    if (builder.choices.differentiates) return as_loops(call, settings, given);
#endif
    const bool is_in_chain = call.lowering.plan.chain != nullptr;
    std::optional<Layers> alone;
    std::optional<Layers> &own = is_in_chain ? call.lowering.chain_call : alone;
    if (!own)
        own = Layers{is_in_chain ? call.lowering.plan.chain : executable_of(call, settings),
                     steps,
                     batch,
                     width,
                     settings.direction_count() * settings.unit_count,
                     0};
    Layers &work = *own;
    if (work.steps != steps || work.batch != batch)
        reject("its input has other steps or rows than the chain's first layer");
    if (call.has(lengths_input)) work.lengths = builder.dense(given_lengths(call, batch)).view();
    Values outputs = add_states(call, settings, is_in_chain ? layer_of(call) : 0, work);

    // The layer takes its rows first where they lie so already.
    const Axes order = given.order();
    const bool rows_first = std::ranges::find(order, 1) < std::ranges::find(order, 0);
    const Value sequence = builder.allocate(
        given.type, {steps, batch, settings.direction_count(), settings.unit_count},
        rows_first ? Axes{1, 0, 2, 3} : Axes{}, false);
    outputs.insert(
        outputs.begin(),
        sequence.transposed(settings.is_batch_first ? Axes{1, 0, 2, 3} : Axes{0, 2, 1, 3}));
    if (is_in_chain || batch == 0) return outputs;
    work.flags = rows_first ? RNN_BATCH_FIRST : 0;
    work.input = builder.dense(rows_first ? given.transposed({1, 0, 2}) : given).view();
    work.output = sequence.view();
    builder.emit({std::move(work), {}});
    return outputs;
}

// Past a row's length a chain gives zeros, but the file takes its last recurrent layer's zeros
// through the later ones. So does a call without steps that starts from zeros and returns the final
// state.
Value with_files_padding(Builder &builder, const Layers &call, const Structure &structure,
                         const Value &result) {
    const int last = static_cast<int>(structure.first_head_layer()) - 1;
    const Value padding = builder.allocate(result.type, {structure.output_size()}, {}, false);
    Layers head = call;
    head.steps = 0;
    head.batch = 1;
    head.flags = RNN_FINAL_STATE;
    head.lengths = {};
    head.output = padding.view();
    head.states.clear();
    const int64_t size = structure.layers[last].direction_size();
    const View zeros = builder.dense(scalar(0).broadcast_to({size})).view();
    for (int direction_index = 0; direction_index < structure.layers[last].direction_count();
         ++direction_index)
        head.states.push_back({last, direction_index, 0, size, zeros, {}});
    builder.emit({std::move(head), {}});

    const Value steps = builder.counting(call.steps);
    Value lengths(DataType::s64, {call.batch}, call.lengths.block);
    lengths.operands.front().offset = call.lengths.offset;
    const size_t steps_axis = (call.flags & RNN_BATCH_FIRST) != 0 ? 1 : 0;
    const Value is_valid =
        arithmetic(builder, Map::Function::less, along_axis(steps, steps_axis, 3),
                   along_axis(lengths, 1 - steps_axis, 3));
    return select(builder, is_valid, result, padding);
}

// A chain's call goes before the first instruction that needs a final state, and after all that
// need not wait for that.
void place_among_instructions(Builder &builder, const Layers &call) {
    std::unordered_set<const Block *> written_later;
    std::unordered_set<const Block *> read_later;
    for (const Layers::State &state : call.states) written_later.insert(state.final.block.get());
    std::vector<Instruction> after;
    for (Instruction &instruction : std::exchange(builder.instructions, {})) {
        bool waits = false;
        instruction.for_each_view([&](const View &view, bool is_written) {
            waits = waits || written_later.contains(view.block.get()) ||
                    (is_written && read_later.contains(view.block.get()));
        });
        instruction.for_each_view([&](const View &view, bool is_written) {
            if (waits) (is_written ? written_later : read_later).insert(view.block.get());
        });
        (waits ? after : builder.instructions).push_back(std::move(instruction));
    }
    Instruction{call, {}}.for_each_view([&](const View &view, bool is_written) {
        if (!is_written && written_later.contains(view.block.get()))
            fail(RNN_BAD_FILE, "the chain's layers read what their own results change");
    });
    if (call.batch != 0) builder.emit({call, {}});
    std::ranges::move(after, std::back_inserter(builder.instructions));
}

} // namespace

// The nodes' own arithmetic then reaches no output, and is removed.
void link_chain(Lowering &lowering, const Value &sequence, Values &outputs) {
    Builder &builder = lowering.builder;
    const PortModel &model = *lowering.plan.model;
    const Structure &structure = lowering.plan.structure;
    if (!model.chain || !lowering.chain_call)
        fail(RNN_BAD_FILE, "the graph of the chain has no recurrent node");
    Layers &work = *lowering.chain_call;
    work.flags = model.chain->call_flags;
    work.input_size = structure.input_size;
    work.output_size = structure.output_size();
    work.vocabulary_size = structure.vocabulary_size();
    const int64_t steps = (work.flags & ~RNN_BATCH_FIRST) != 0 ? 1 : work.steps;
    const bool batch_first = (work.flags & RNN_BATCH_FIRST) != 0;
    Value input = work.vocabulary_size != 0 ? lowering.chain_tokens : sequence;
    if (!input.exists()) fail(RNN_BAD_FILE, "the graph of the chain has no embedding");
    input = builder.cast(input, work.vocabulary_size != 0 ? DataType::s64 : DataType::f32);
    if (model.chain->turns_tokens)
        input = builder
                    .reshaped(input, batch_first ? Shape{work.steps, work.batch}
                                                 : Shape{work.batch, work.steps})
                    .transposed({1, 0});
    work.input =
        builder.dense(builder.reshaped(input, {work.steps * work.batch, structure.input_size}))
            .view();
    Value result = builder.allocate(DataType::f32,
                                    {batch_first ? work.batch : steps,
                                     batch_first ? steps : work.batch, structure.output_size()},
                                    {}, false);
    work.output = result.view();

    place_among_instructions(builder, work);

    if (model.chain->result.empty()) return;
    Value &output = outputs[model.output_named(model.chain->result)];
    if (work.lengths.exists() && (work.flags & ~RNN_BATCH_FIRST) == 0 &&
        !structure.layers.back().is_recurrent())
        result = with_files_padding(builder, work, structure, result);
    // A node's own output has its directions before its rows.
    const bool is_bare = std::ranges::any_of(model.network.nodes, [&](const Node &node) {
        return node.is_recurrent() && !node.outputs.empty() &&
               node.outputs.front() == model.chain->result && !Attributes(node).take_flag("layout");
    });
    const Axes turn = is_bare ? Axes{0, 2, 1, 3} : in_order(output.rank());
    if (!is_floating(output.type))
        fail(RNN_BAD_FILE, "the chain's result is ", name_of(output.type));
    result.type = output.type;
    output = builder.reshaped(result, output.transposed(turn).shape).transposed(turn);
}

// A chain's layers have their own, which a call without steps leaves as its final ones.
Value initial_state_of(Call &call, size_t input) {
    const PlanMemory &plan = call.lowering.plan;
    Value given = call.inputs[input];
    if (!plan.chain || (given.exists() && call.builder.stored(given).view().block->ports != 0))
        return given;
    const RecurrentSettings settings(call, call[hidden_weights_input].shape[2]);
    const int64_t rows = call[sequence_input].shape[settings.is_batch_first ? 0 : 1];
    const Value state =
        call.builder.allocate(DataType::f32, {1, rows, settings.unit_count}, {}, false);
    const View none = call.builder.allocate(DataType::f32, {0}, {}, false).view();
    Layers work{plan.chain,
                0,
                rows,
                plan.structure.input_size,
                plan.structure.output_size(),
                0,
                plan.structure.vocabulary_size(),
                none,
                {},
                none};
    work.states.push_back({layer_of(call),
                           0,
                           static_cast<int>(input - initial_hidden_input),
                           settings.unit_count,
                           {},
                           state.view()});
    call.builder.emit({std::move(work), {}});
    return settings.is_batch_first ? state.transposed({1, 0, 2}) : state;
}

Operators recurrent_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"RNN", initial_hidden_input + 1,
         "activation_alpha activation_beta activations clip direction hidden_size layout",
         recurrent},
        {"GRU", initial_hidden_input + 1,
         "activation_alpha activation_beta activations clip direction hidden_size layout "
         "linear_before_reset",
         recurrent},
        {"LSTM", peephole_input + 1,
         "activation_alpha activation_beta activations clip direction hidden_size input_forget "
         "layout",
         recurrent},
        {"com.microsoft.DynamicQuantizeLSTM", peephole_input + 5,
         "activation_alpha activation_beta activations clip direction hidden_size input_forget",
         recurrent},
    });
    return list;
}

} // namespace rnnc::graph
