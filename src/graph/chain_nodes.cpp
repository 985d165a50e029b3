// Writes a chain's layers as nodes, so that it can become part of a graph.
//
// A chain that came from an ONNX file still has the file's nodes, but its weights are in its
// layers, folded together and perhaps trained since. So the file's nodes keep the job that they
// have in recurrent.cpp: they give the shapes, and the ways between the ports and the states. Zeros
// stand in for their weights, and since no output reads their arithmetic, none of it is run.
#include "graph/joining.hpp"
#include "graph/lowering.hpp"
#include "graph/node_writer.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

// As an operator, and among a recurrent node's activations. Empty for the identity.
std::string_view onnx_name_of(const Activation &activation) {
    static constexpr std::array<std::string_view, 14> names{
        "",          "LeakyRelu",       "Tanh", "Sigmoid",     "Softmax",    "LogSoftmax",
        "LeakyRelu", "ThresholdedRelu", "Elu",  "HardSigmoid", "ScaledTanh", "Affine",
        "Softsign",  "Softplus"};
    return names.at(static_cast<int32_t>(activation.kind) - RNN_IDENTITY);
}

std::string cell_attributes(const Layer &layer, const CellOptions &options, bool is_reverse) {
    std::vector<Activation> activations;
    if (layer.cell->has_gates) activations = {options.gate, options.candidate};
    if (layer.cell->has_output_activation) activations.push_back(options.output);
    std::vector<std::string_view> names;
    std::vector<float> alphas;
    std::vector<float> betas;
    for (Activation &each : activations) {
        if (each.kind == ActivationKind::identity) each = Activation(ActivationKind::affine);
        names.push_back(onnx_name_of(each));
        if (each.parameter_count() > 0) alphas.push_back(each.alpha);
        if (each.parameter_count() > 1) betas.push_back(each.beta);
    }
    return concat("hidden_size=", layer.unit_count, ",activations=", shape_text(names),
                  ",activation_alpha=", shape_text(alphas), ",activation_beta=", shape_text(betas),
                  is_reverse ? ",direction=reverse" : "",
                  std::isinf(options.clip) ? "" : concat(",clip=", options.clip),
                  options.coupled_gates ? ",input_forget=1" : "",
                  layer.cell->constant == RNN_CELL_LBR_GRU ? ",linear_before_reset=1" : "");
}

// Whether it gives 1 - f(x) for -x.
bool is_symmetric(const Activation &gate) {
    return gate.kind == ActivationKind::sigmoid ||
           (gate.beta == 0.5F &&
            (gate.kind == ActivationKind::hard_sigmoid || gate.kind == ActivationKind::affine));
}

// The tensors of an ONNX file that are computed from the values of its inputs.
std::set<std::string_view> computed_from_ports(const ResolvedGraph &graph) {
    std::set<std::string_view> names;
    for (const Port &port : graph.network->inputs) names.insert(port.name);
    for (const ResolvedGraph::Step &step : graph.steps) {
        const Node &node = *step.node;
        if (node.is("Shape") || node.is("Size")) continue;
        // CastLike reads only the type of its second input.
        for (size_t index = 0; index < (node.is("CastLike") ? 1 : node.inputs.size()); ++index)
            if (!node.input(index).empty() && names.contains(node.input(index)))
                names.insert(node.outputs.begin(), node.outputs.end());
    }
    names.erase("");
    return names;
}

class ChainWriter : NodeWriter {
public:
    explicit ChainWriter(const Model &model)
        : NodeWriter{*model.ports()}, model_(model), structure_(model.structure()),
          file_(model.ports()) {
        graph.chain.reset();
        for (bool is_taken = true; is_taken;) {
            prefix += '#';
            is_taken = false;
            for_each_definition(graph.network, [&](const Name &name) {
                is_taken = is_taken || name.starts_with(prefix);
            });
        }
    }

    PortModel write() && {
        if (file_->chain) {
            write_into_file(*file_->chain);
        } else {
            const int32_t flags = structure_.call_flags;
            const Name input =
                (flags & RNN_BATCH_FIRST) != 0 ? swapped("input", input_rank()) : "input";
            add("Identity", {layers(input, flags)}, "", {"output"});
        }
        return std::move(graph);
    }

private:
    // A recurrent layer's results for each direction, as its node gives them.
    struct Directions {
        Names sequences;
        Names hidden_states;
        Names cell_states;
    };

    // ---- Nodes and constants ----

    size_t input_rank() const { return structure_.vocabulary_size() != 0 ? 2 : 3; }
    Name swapped(const Name &tensor, size_t rank = 3) {
        return add("Transpose", {tensor}, rank == 2 ? "perm=[1,0]" : "perm=[1,0,2]");
    }
    Name reshaped(const Name &tensor, const Name &shape, const Names &outputs = {}) {
        return add("Reshape", {tensor, shape}, "allowzero=1", outputs);
    }

    std::vector<float> weights(int index, int direction_index, Role role,
                               Convention convention = Convention::onnx) const {
        std::vector<float> values(structure_.layers[index].weight_shape(role).count());
        model_.get_weights(index, direction_index, role, convention, values);
        return values;
    }

    // ---- Layers ---- Their sequences are [steps, rows, width].

    Name layers(Name tensor, int32_t flags) {
        const int32_t picked = flags & ~RNN_BATCH_FIRST;
        Names towers;
        for (int index = 0; index < std::ssize(structure_.layers); ++index) {
            const Layer &layer = structure_.layers[index];
            const bool picks = picked != 0 && index + 1 == structure_.first_head_layer();
            node_name = structure_.mention(index);
            if (layer.is_recurrent()) {
                towers = squeezed(recurrent_layer(index, layer.towers ? towers : Names(2, tensor)),
                                  picks && picked == RNN_FINAL_STATE);
                tensor = layer.direction == Direction::sum ? add("Add", towers)
                                                           : side_by_side(towers, -1);
            } else {
                tensor = plain_layer(index, tensor);
            }
            if (picks && picked == RNN_LAST_STEP) tensor = last_step(tensor);
        }
        node_name.clear();
        return flags == RNN_BATCH_FIRST ? swapped(tensor) : tensor;
    }

    // Without the axis of the directions.
    Names squeezed(const Directions &results, bool takes_states) {
        Names tensors = takes_states ? results.hidden_states : results.sequences;
        for (Name &each : tensors) each = add("Squeeze", {each, integers({takes_states ? 0 : 1})});
        return tensors;
    }

    // As a sum, it is zeros where there are no steps.
    Name last_step(const Name &sequence) {
        const Name last = add("Slice", {sequence, integers({-1}), integers({INT64_MAX})});
        return add("ReduceSum", {last, integers({0})}, "keepdims=0");
    }

    Name plain_layer(int index, Name tensor) {
        const Layer &layer = structure_.layers[index];
        const CellOptions &options = model_.parameters(index, 0).options;
        const auto vector = [&](Role role) {
            return numbers(weights(index, 0, role), {layer.unit_count});
        };
        switch (layer.kind()) {
        case LayerKind::embedding:
            return add("Gather", {numbers(weights(index, 0, Role::embedding_weights),
                                          {layer.vocabulary_size, layer.unit_count}),
                                  tensor});
        case LayerKind::normalization:
            return add(
                "LayerNormalization",
                {tensor, vector(Role::normalization_weights), vector(Role::normalization_bias)},
                concat("epsilon=", options.epsilon));
        case LayerKind::dense:
            tensor = add("MatMul",
                         {tensor, numbers(weights(index, 0, Role::input_weights, Convention::keras),
                                          {layer.input_size, layer.unit_count})});
            tensor = add("Add", {tensor, vector(Role::input_bias)});
            break;
        case LayerKind::scaling:
            tensor = add("Mul", {tensor, vector(Role::normalization_weights)});
            tensor = add("Add", {tensor, vector(Role::normalization_bias)});
            break;
        case LayerKind::activation: break;
        default: refuse("no ONNX node expresses ", structure_.mention(index), " of the part");
        }
        const Activation &activation = options.output;
        if (activation.kind == ActivationKind::identity) return tensor;
        return add(
            onnx_name_of(activation), {tensor},
            concat(activation.parameter_count() > 0 ? concat("alpha=", activation.alpha) : "",
                   activation.parameter_count() > 1 ? concat(",beta=", activation.beta) : ""));
    }

    // Each direction is a node, since each may have options and an input of its own.
    Directions recurrent_layer(int index, const Names &inputs) {
        Directions results;
        for (int side = 0; side < structure_.layers[index].direction_count(); ++side)
            add_direction(index, side, inputs[side], results);
        if (file_->chain) replace_files_node(results);
        return results;
    }

    void check_expressible(int index, int direction_index) const {
        const Layer &layer = structure_.layers[index];
        const Parameters &given = model_.parameters(index, direction_index);
        const std::span<const float> start = given.find(Role::initial_hidden);
        const char *cause = nullptr;
        if (layer.cell->takes_attention) cause = "attention";
        if (layer.cell->constant > RNN_CELL_MGU) cause = "equations of its own";
        if (layer.cell->constant == RNN_CELL_MGU && !is_symmetric(given.options.gate))
            cause = "a gate activation that is not symmetric, as the sigmoid is";
        if (layer.projection_size != 0 && std::ranges::count(start, 0.0F) != std::ssize(start))
            cause = "a projection and an initial hidden state";
        if (cause != nullptr)
            refuse("no ONNX node expresses ", structure_.mention(index), " of the part, which has ",
                   cause);
    }

    // A minimal gated unit is a GRU that resets by its gate, and updates by one less that.
    std::vector<float> gate_weights(int index, int direction_index, Role role) const {
        const Layer &layer = structure_.layers[index];
        std::vector<float> values = weights(index, direction_index, role);
        if (layer.cell->constant == RNN_CELL_MGU) {
            std::vector<float> update(values.size() / 2);
            for (size_t at = 0; at < update.size(); ++at) update[at] = -values[at];
            values.insert(values.begin(), update.begin(), update.end());
        }
        if (role != Role::hidden_weights || layer.projection_size == 0) return values;
        // The node's state is the one before the projection.
        const int64_t units = layer.unit_count;
        const int64_t width = layer.projection_size;
        const std::vector<float> projection =
            weights(index, direction_index, Role::projection_weights);
        std::vector<float> product;
        for (int64_t row = 0; row < std::ssize(values) / width; ++row) {
            std::vector<double> sums(units);
            for (int64_t at = 0; at < width; ++at)
                for (int64_t unit = 0; unit < units; ++unit)
                    sums[unit] += double{values[row * width + at]} * projection[at * units + unit];
            product.insert(product.end(), sums.begin(), sums.end());
        }
        return product;
    }

    void add_direction(int index, int direction_index, const Name &input, Directions &results) {
        check_expressible(index, direction_index);
        const Layer &layer = structure_.layers[index];
        const Parameters &given = model_.parameters(index, direction_index);
        const int32_t cell = layer.cell->constant;
        const int64_t units = layer.unit_count;
        const auto gates = [&](Role role) { return gate_weights(index, direction_index, role); };
        std::vector<float> biases = gates(Role::input_bias);
        const int64_t rows = std::ssize(biases);
        count_of(Shape{rows, std::max(units, layer.input_size)});
        std::ranges::copy(gates(Role::hidden_bias), std::back_inserter(biases));
        Names inputs{input,
                     numbers(gates(Role::input_weights), {1, rows, layer.input_size}),
                     numbers(gates(Role::hidden_weights), {1, rows, units}),
                     numbers(biases, {1, 2 * rows}),
                     file_->chain ? Name(files_node().input(lengths_input)) : "",
                     initial_state(index, direction_index, Role::initial_hidden, input)};
        Names outputs{new_name(), new_name()};
        if (cell == RNN_CELL_LSTM) {
            inputs.push_back(initial_state(index, direction_index, Role::initial_cell, input));
            if (given.has(Role::peephole_weights))
                inputs.push_back(numbers(gates(Role::peephole_weights), {1, 3 * units}));
            results.cell_states.push_back(outputs.emplace_back(new_name()));
        }
        const bool is_reverse = layer.direction == Direction::reverse || direction_index == 1;
        add(cell == RNN_CELL_LSTM      ? "LSTM"
            : cell == RNN_CELL_VANILLA ? "RNN"
                                       : "GRU",
            inputs, cell_attributes(layer, given.options, is_reverse), outputs);
        if (layer.projection_size != 0) {
            const Name projection = numbers(
                weights(index, direction_index, Role::projection_weights, Convention::keras),
                {units, layer.projection_size});
            for (const size_t at : {0, 1}) outputs[at] = add("MatMul", {outputs[at], projection});
        }
        results.sequences.push_back(outputs[0]);
        results.hidden_states.push_back(outputs[1]);
    }

    // The file's if it comes from a port, or else the layer's own. Empty for zeros.
    Name initial_state(int index, int direction_index, Role role, const Name &input) {
        const Layer &layer = structure_.layers[index];
        const size_t place = role == Role::initial_cell ? initial_cell_input : initial_hidden_input;
        if (file_->chain && from_ports_.contains(files_node().input(place))) {
            const Name given(files_node().input(place));
            Name state = has_rows_first(files_node()) ? swapped(given) : given;
            if (layer.direction_count() == 1) return state;
            return add("Slice",
                       {state, integers({direction_index}), integers({direction_index + 1})});
        }
        if (!model_.parameters(index, direction_index).has(role) ||
            (role == Role::initial_hidden && layer.projection_size != 0))
            return "";
        const Name rows = add("Shape", {input}, "start=1,end=2");
        return add("Expand",
                   {numbers(weights(index, direction_index, role), {1, 1, layer.unit_count}),
                    side_by_side({rows, integers({1})}, 0)});
    }

    // ---- The nodes of a file ----

    static bool has_rows_first(const Node &node) { return Attributes(node).take_flag("layout"); }
    // That of the recurrent layer at hand.
    const Node &files_node() const { return *files_nodes_.at(nodes_replaced_); }

    void replace_files_node(const Directions &results) {
        const Node &node = files_node();
        ++nodes_replaced_;
        const std::array all{&results.sequences, &results.hidden_states, &results.cell_states};
        for (size_t place = 0; place < std::min(node.outputs.size(), all.size()); ++place) {
            if (node.outputs[place].empty() || all.at(place)->empty()) continue;
            const Name whole = side_by_side(*all.at(place), place == 0 ? 1 : 0);
            if (has_rows_first(node))
                add("Transpose", {whole}, place == 0 ? "perm=[2,0,1,3]" : "perm=[1,0,2]",
                    {node.outputs[place]});
            else
                add("Identity", {whole}, "", {node.outputs[place]});
        }
    }

    void put_zeros_for_weights() {
        std::vector<std::pair<Name, Shape>> missing;
        std::erase_if(graph.network.initializers, [&](const Initializer &each) {
            if (!each.tensor.block) missing.emplace_back(each.name, each.tensor.shape);
            return !each.tensor.block;
        });
        std::erase_if(graph.network.nodes, [&](const Node &node) {
            const Attribute *value = node.attribute("value");
            if (!node.is("Constant") || node.outputs.empty() || value == nullptr ||
                value->tensor.block)
                return false;
            missing.emplace_back(node.outputs.front(), value->tensor.shape);
            return true;
        });
        for (const auto &[name, shape] : missing)
            add("ConstantOfShape", {integers(shape)}, "", {name});
    }

    // As link_chain reads it: with the steps and the rows of the first recurrent node.
    Name files_input(const ChainLinks &links) {
        Name input = links.sequence;
        if (structure_.vocabulary_size() != 0) {
            const auto &nodes = file_->network.nodes;
            const auto lookup = std::ranges::find_if(nodes, [&](const Node &node) {
                return node.is("Gather") && node.outputs == Names{links.embedding};
            });
            if (lookup == nodes.end())
                fail(RNN_BAD_FILE, "the graph of the chain has no embedding");
            input = lookup->input(1);
        }
        const bool rows_first = ((links.call_flags & RNN_BATCH_FIRST) != 0) != links.turns_tokens;
        const bool is_turned = rows_first != has_rows_first(files_node());
        Name shape = add("Gather", {add("Shape", {Name(files_node().input(sequence_input))}),
                                    integers(is_turned ? Shape{1, 0} : Shape{0, 1})});
        if (input_rank() == 3) shape = side_by_side({shape, integers({structure_.input_size})}, 0);
        input = reshaped(input, shape);
        return rows_first ? swapped(input, input_rank()) : input;
    }

    void write_into_file(const ChainLinks &links) {
        const ResolvedModel resolved(file_->network);
        from_ports_ = computed_from_ports(resolved.graph);
        // A node that no output needs may hold weights in a graph of its own, which are gone.
        graph.network.nodes.clear();
        for (const ResolvedGraph::Step &step : resolved.graph.steps)
            graph.network.nodes.push_back(*step.node);
        const auto gives = [](const Node &node, const Name &name) {
            return std::ranges::count(node.outputs, name) != 0;
        };
        for (const Name &name : links.recurrent) {
            const auto is_it = [&](const Node &node) { return gives(node, name); };
            const auto found = std::ranges::find_if(file_->network.nodes, is_it);
            if (found == file_->network.nodes.end())
                fail(RNN_BAD_FILE, "no node of the chain gives ", in_quotes(name));
            files_nodes_.push_back(&*found);
            std::erase_if(graph.network.nodes, is_it);
        }
        put_zeros_for_weights();

        // A recurrent node's own output is the real one already.
        const bool has_head =
            !links.result.empty() && std::ranges::none_of(files_nodes_, [&](const Node *node) {
                return gives(*node, links.result);
            });
        const Name outline = new_name();
        for (Node &node : graph.network.nodes)
            if (has_head) std::ranges::replace(node.outputs, links.result, outline);
        const Name result = layers(files_input(links), links.call_flags);
        if (has_head) reshaped(result, add("Shape", {outline}), {links.result});
    }

    const Model &model_;
    const Structure &structure_;
    std::shared_ptr<const PortModel> file_;
    std::vector<const Node *> files_nodes_; // for each recurrent layer
    size_t nodes_replaced_ = 0;
    std::set<std::string_view> from_ports_;
};

} // namespace

PortModel chain_as_graph(const Model &chain) {
    chain.check_complete();
    return ChainWriter(chain).write();
}

} // namespace rnnc::graph
