#include "importer/keras/cells.hpp"

namespace rnnc::importer::keras {
namespace {

bool is_cudnns(const Layer &layer) { return layer.class_name.starts_with("CuDNN"); }

// cuDNN's block for each gate is [units, width], and Keras stores those bytes as [width, units].
std::vector<float> from_cudnn(const FloatArray &stored, int64_t units) {
    const int64_t width = stored.shape[0];
    const int64_t sums = stored.shape[1];
    std::vector<float> values(stored.values.size());
    for (int64_t row = 0; row < width; ++row)
        for (int64_t column = 0; column < sums; ++column) {
            const int64_t in_block = column % units * width + row;
            values[row * sums + column] =
                stored.values[in_block / units * sums + column / units * units + in_block % units];
        }
    return values;
}

void set_direction(Model &model, int direction_index, const Cell &cell, WeightFile &file) {
    const rnnc::Layer &shapes = model.structure().layers.front();
    const int64_t sums = shapes.weight_shape(Role::input_weights).all_rows();
    const auto read = [&](const char *role, const Shape &shape) {
        const Slot &slot = slot_of(*cell.layer, role);
        check_shape(role, file.shape_of(slot), shape);
        return file.read(slot);
    };
    const auto set = [&](Role role, std::span<const float> values) {
        model.set_weights(0, direction_index, role, Convention::keras, values);
    };
    const auto set_matrix = [&](Role role, const FloatArray &matrix) {
        set(role, is_cudnns(*cell.layer) ? from_cudnn(matrix, cell.units) : matrix.values);
    };
    set_matrix(Role::input_weights, read("kernel", {shapes.input_size, sums}));
    set_matrix(Role::hidden_weights, read("recurrent_kernel", {cell.units, sums}));
    if (cell.layer->slots.size() == 2) return;
    const std::vector<float> biases =
        read("bias", is_cudnns(*cell.layer)              ? Shape{2 * sums}
                     : cell.constant == RNN_CELL_LBR_GRU ? Shape{2, sums}
                                                         : Shape{sums})
            .values;
    set(Role::input_bias, std::span(biases).first(sums));
    if (std::ssize(biases) > sums) set(Role::hidden_bias, std::span(biases).last(sums));
}

Names weights_of(Writer &writer, std::span<const Cell> cells, int64_t width) {
    std::string key = concat(width);
    for (const Cell &cell : cells) key += concat("\n", cell.layer->slots.front().tensor);
    Names &made = writer.constants[key];
    if (!made.empty()) return made;
    Model model(width);
    model.add_recurrent(cells.front().constant, cells.front().units, 0,
                        cells.size() == 2 ? Direction::concat : Direction::forward);
    for (int side = 0; side < std::ssize(cells); ++side)
        set_direction(model, side, cells[side], writer.file);
    return made = writer.recurrent_weights(model);
}

std::string attributes_of(std::span<const Cell> cells, bool is_reverse) {
    std::vector<std::string_view> names;
    std::array<std::vector<float>, 2> parameters;
    for (const Cell &cell : cells)
        for (const CellActivation &activation : cell.activations) {
            names.push_back(activation.name);
            for (size_t at = 0; at < activation.parameters.size(); ++at)
                parameters.at(at).push_back(activation.parameters[at]);
        }
    return concat("layout=1,hidden_size=", cells.front().units, ",activations=", shape_text(names),
                  ",activation_alpha=", shape_text(parameters[0]),
                  ",activation_beta=", shape_text(parameters[1]),
                  cells.size() == 2 ? ",direction=bidirectional"
                  : is_reverse      ? ",direction=reverse"
                                    : "",
                  cells.front().constant == RNN_CELL_LBR_GRU ? ",linear_before_reset=1" : "");
}

} // namespace

Slots cell_slots(const Layer &layer) {
    const char *folder = layer.class_name.ends_with("Cell") ? "" : "cell/";
    Slots slots{{"kernel", true, folder}, {"recurrent_kernel", true, folder}};
    if (layer.config["use_bias"].flag(true)) slots.push_back({"bias", true, folder});
    return slots;
}

Cell::Cell(const Layer &given, const Version &version)
    : layer(&given), constant(RNN_CELL_VANILLA), units(0) {
    if (given.kind->slots != cell_slots) reject(given.mention(), " is no recurrent layer or cell");
    const Json &config = given.config;
    units = config["units"].integer(1, max_width);
    const auto activation = [&](const char *key, std::string_view in_cudnn) {
        return is_cudnns(given) ? CellActivation{in_cudnn, {}}
                                : cell_activation(config[key], version);
    };
    activations = {activation("activation", "Tanh")};
    if (given.class_name.starts_with("SimpleRNN")) return;
    activations.insert(activations.begin(), activation("recurrent_activation", "Sigmoid"));
    if (given.class_name.find("LSTM") == std::string_view::npos) {
        constant =
            is_cudnns(given) || config["reset_after"].flag() ? RNN_CELL_LBR_GRU : RNN_CELL_GRU;
        return;
    }
    constant = RNN_CELL_LSTM;
    activations.push_back(activations.back());
}

NodeResults write_node(Writer &writer, std::span<const Cell> cells, bool is_reverse,
                       const Tensor &x, const Tensors &initial, const Name &lengths) {
    const Cell &cell = cells.front();
    const auto directions = std::ssize(cells);
    Names inputs = weights_of(writer, cells, x.fixed_size(-1));
    inputs.insert(inputs.begin(), x.name);
    inputs.push_back(lengths);
    for (const Tensor &state : initial) {
        check_shape("initial state", state.shape, {open_size, directions * cell.units});
        inputs.push_back(writer.reshaped(writer.floats(state), 1, {directions, cell.units}).name);
    }
    Names outputs(1 + cell.state_count());
    for (Name &name : outputs) name = writer.new_name();
    writer.add(cell.constant == RNN_CELL_LSTM      ? "LSTM"
               : cell.constant == RNN_CELL_VANILLA ? "RNN"
                                                   : "GRU",
               inputs, attributes_of(cells, is_reverse), outputs);

    NodeResults results{
        writer.reshaped({outputs[0], {x.shape[0], x.shape[1], directions, cell.units}}, 2,
                        {open_size}),
        {}};
    for (const Name &state : std::span(outputs).subspan(1))
        results.states.push_back(
            writer.reshaped({state, {x.shape[0], directions, cell.units}}, 1, {open_size}));
    return results;
}

} // namespace rnnc::importer::keras
