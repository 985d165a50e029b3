// A cell run over the steps, in one direction or in both.
#include "base/error.hpp"
#include "ops/operator.hpp"

namespace rnnc {
namespace {

Declaration declare_recurrent(const Layer &layer) {
    return layer.cell->declare(layer.cell_sizes());
}

Recurrence write_direction(LayerWriter &writer, int direction_index, View output) {
    const Layer &layer = writer.layer;
    const auto &[options, weights] = writer.directions[direction_index];
    const CellSetup setup{layer.cell_sizes(), options, weights};
    const View input = writer.inputs.front();
    Equations equations{
        .forward = [setup, cell = layer.cell](Step &step) { cell->forward(step, setup); },
        .backward = [setup, cell = layer.cell](Step &step) { cell->backward(step, setup); },
        .inputs = {layer.towers ? View{input.value, direction_index} : input},
        .weights = weights,
        .output = {output.value, direction_index},
        .attention = layer.cell->takes_attention ? writer.attention() : View{},
        .hidden_coding = writer.hidden_coding};

    Value state{.rows = Rows::state, .parts = {}, .is_in_session = true};
    std::vector<std::optional<int>> initial_weights;
    for (const StateShape &each : layer.declared.states) {
        state.parts.push_back(each.size);
        initial_weights.push_back(equations.find(each.initial));
    }
    equations.state = writer.program.add_value(state);
    writer.program.states.push_back(
        {writer.index, direction_index, equations.state, initial_weights});
    return {layer.direction == Direction::reverse || direction_index == 1, equations.state,
            bind_forward(writer.program, equations, {}, Rows::step).stages,
            std::make_shared<Equations>(equations)};
}

// The output has a part for each direction.
View write_recurrent(LayerWriter &writer) {
    const Layer &layer = writer.layer;
    if (layer.cell->forward == nullptr)
        fail(RNN_UNSUPPORTED, "layer ", writer.index, " (", layer.cell->name,
             ") has no static int8, and is not exported as C");
    const View output =
        writer.add_value(std::vector(layer.direction_count(), layer.direction_size()),
                         layer.direction != Direction::sum && !writer.feeds_towers);
    Scan scan;
    for (int direction_index = 0; direction_index < layer.direction_count(); ++direction_index)
        scan.directions.push_back(write_direction(writer, direction_index, output));
    writer.emit(std::move(scan));
    return output;
}

View add_directions(LayerWriter &writer, View output) {
    if (writer.layer.direction != Direction::sum || writer.feeds_towers) return output;
    writer.inputs = {{output.value, 0}, {output.value, 1}};
    return residual_operator.write(writer);
}

} // namespace

const Operator recurrent_operator{.name = "recurrent",
                                  .kind = LayerKind::recurrent,
                                  .declare = declare_recurrent,
                                  .write = write_recurrent,
                                  .finish = add_directions};

} // namespace rnnc
