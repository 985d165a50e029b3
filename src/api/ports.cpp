// The entry points for ports and graphs.
#include "api/arguments.hpp"
#include "api/handles.hpp"
#include "graph/joining.hpp"
#include "graph/lowering.hpp"

using namespace rnnc;

namespace {

int32_t as_side(int32_t side) { return check_constant(Family::port_side, "side", side); }

bool is_input_side(int32_t side) {
    if (as_side(side) == RNN_WEIGHT_PORT)
        fail(RNN_INVALID_ARGUMENT,
             "side is RNN_WEIGHT_PORT; add weights with rnn_model_add_constant");
    return side == RNN_INPUT_PORT;
}

// It holds the graph, which a chain makes on request.
std::shared_ptr<const std::vector<graph::Port>> ports_of(const rnn_model *model, int32_t side) {
    const Model &own = required(model, "model").model;
    if (as_side(side) != RNN_WEIGHT_PORT) {
        const std::shared_ptr<const graph::PortModel> all = own.ports();
        return {all, side == RNN_INPUT_PORT ? &all->network.inputs : &all->network.outputs};
    }
    const WeightTable table(own);
    const auto weights = std::make_shared<std::vector<graph::Port>>();
    for (const WeightTable::Named &each : table.named())
        weights->push_back({each.name, graph::DataType::f32, each.shape});
    return weights;
}

std::shared_ptr<const graph::Port> port_of(const rnn_model *model, int32_t side, int64_t index) {
    const auto ports = ports_of(model, side);
    if (index < 0 || index >= std::ssize(*ports))
        fail(RNN_INVALID_ARGUMENT, "index is ", index, ", but the model has ",
             counted(std::ssize(*ports), constant_name(side)), ", numbered from 0");
    return {ports, &(*ports)[index]};
}

int64_t partner_of(const rnn_model *model, int32_t side, size_t index) {
    const std::shared_ptr<const graph::PortModel> all = model->model.ports();
    for (const auto &[output, input] : all->carried)
        if (side != RNN_WEIGHT_PORT && index == (is_input_side(side) ? input : output))
            return static_cast<int64_t>(is_input_side(side) ? output : input);
    return -1;
}

int64_t number_of(std::optional<size_t> axis) { return axis ? static_cast<int64_t>(*axis) : -1; }

graph::DataType port_type_of(ElementType type) {
    using enum graph::DataType;
    constexpr std::array types{f32, bf16, f16, u8, s8, s16, s32, s64, boolean};
    return types.at(static_cast<size_t>(type) - RNN_TYPE_F32);
}

std::string checked_name(const char *text, const char *argument) {
    const std::string_view name = required_text(text, argument);
    if (valid_utf8_length(name) != name.size())
        fail(RNN_INVALID_ARGUMENT, argument, " is not UTF-8 text, at byte ",
             valid_utf8_length(name));
    return std::string(name);
}

// Refuses a tensor of another shape.
size_t checked_weights(const WeightTable &table, const char *name, const Tensor &tensor) {
    const size_t entry = table.index_of(required_text(name, "name"));
    tensor.check_holds_numbers("weights");
    tensor.check_shape("weights", table.named()[entry].shape, "their shape in the model");
    return entry;
}

} // namespace

rnn_status rnn_model_get_port_count(const rnn_model *model, int32_t side, int64_t *count) {
    return guarded([&] {
        const auto ports = ports_of(model, side);
        required(count, "count") = std::ssize(*ports);
    });
}

rnn_status rnn_model_get_port_name(const rnn_model *model, int32_t side, int64_t index,
                                   const char **name) {
    return guarded([&] {
        const auto port = port_of(model, side, index);
        const std::lock_guard lock(model->names_mutex);
        required(name, "name") = side == RNN_WEIGHT_PORT
                                     ? model->weight_names.insert(port->name).first->c_str()
                                     : model->model.lasting_name(port->name);
    });
}

rnn_status rnn_model_query_port(const rnn_model *model, int32_t side, int64_t index, int32_t key,
                                int64_t *value) {
    return guarded([&] {
        const auto port = port_of(model, side, index);
        int64_t &result = required(value, "value");
        switch (key) {
        case RNN_PORT_TYPE: result = static_cast<int32_t>(element_type_of(port->type)); break;
        case RNN_PORT_RANK: result = port->shape ? std::ssize(*port->shape) : -1; break;
        case RNN_PORT_CARRIED_WITH: result = partner_of(model, side, index); break;
        case RNN_PORT_STEP_AXIS: result = number_of(port->step_axis); break;
        case RNN_PORT_ROW_AXIS: result = number_of(port->row_axis); break;
        case RNN_PORT_IS_FROZEN:
            result = side == RNN_WEIGHT_PORT && !WeightTable(model->model).list()[index].is_trained
                         ? 1
                         : 0;
            break;
        default: fail_unknown_key(key, "an RNN_PORT_* constant");
        }
    });
}

rnn_status rnn_model_get_port_shape(const rnn_model *model, int32_t side, int64_t index,
                                    int64_t *shape, int64_t rank) {
    return guarded([&] {
        const auto port = port_of(model, side, index);
        if (!port->shape)
            fail(RNN_INVALID_STATE, "the model does not say the shape of ", in_quotes(port->name));
        if (rank != std::ssize(*port->shape))
            fail(RNN_INVALID_ARGUMENT, "rank is ", rank, "; expected ", port->shape->size());
        std::ranges::replace_copy(*port->shape, buffer(shape, "shape", rank, "rank").begin(), 0,
                                  -1);
    });
}

rnn_status rnn_model_carry(rnn_model *model, const char *output, const char *input) {
    return guarded([&] {
        required(model, "model")
            .model.carry(required_text(output, "output"), required_text(input, "input"));
    });
}

rnn_status rnn_model_set_step_axis(rnn_model *model, const char *input, int32_t axis) {
    return guarded(
        [&] { required(model, "model").model.set_step_axis(required_text(input, "input"), axis); });
}

rnn_status rnn_model_set_row_axis(rnn_model *model, const char *input, int32_t axis) {
    return guarded(
        [&] { required(model, "model").model.set_row_axis(required_text(input, "input"), axis); });
}

rnn_status rnn_model_set_named_weights(rnn_model *model, const char *name,
                                       const rnn_tensor *weights) {
    return guarded([&] {
        Model &own = required(model, "model").model;
        checked_weights(WeightTable(own), name, required(weights, "weights").held);
        own.set_named_weights(name, weights->held.read_all());
    });
}

rnn_status rnn_model_get_named_weights(const rnn_model *model, const char *name,
                                       rnn_tensor *weights) {
    return guarded([&] {
        const WeightTable table(required(model, "model").model);
        const size_t entry = checked_weights(table, name, required(weights, "weights").held);
        weights->held.write_all(table.named()[entry].values);
    });
}

rnn_status rnn_model_create_graph(rnn_model **model) {
    return create(model, "model", [] {
        Model made;
        made.set_ports({});
        return made;
    });
}

rnn_status rnn_model_add_port(rnn_model *model, int32_t side, const char *name, int32_t type,
                              const int64_t *shape, int64_t rank) {
    return guarded([&] {
        graph::Port port{checked_name(name, "name"), port_type_of(as_type(type)), {}};
        check_size("rank", rank, -1, graph::max_rank);
        if (rank != -1) port.shape.emplace();
        for (const int64_t size : buffer(shape, "shape", std::max<int64_t>(rank, 0), "rank")) {
            if (size != -1)
                check_size("a fixed size in the shape", size, 1, graph::max_tensor_elements);
            port.shape->push_back(
                std::max<int64_t>(size, 0)); // NOLINT(*-optional-access): it has a rank
        }
        required(model, "model").model.add_port(is_input_side(side), std::move(port));
    });
}

rnn_status rnn_model_add_constant(rnn_model *model, const char *name, const rnn_tensor *value) {
    return guarded([&] {
        const Tensor &tensor = required(value, "value").held;
        const graph::DataType type = is_integer(tensor.type()) && !tensor.lacks_quantization()
                                         ? graph::DataType::f32
                                         : port_type_of(tensor.type());
        graph::Constant constant{type,
                                 {tensor.shape().begin(), tensor.shape().end()},
                                 graph::Block::constant(type, graph::count_of(tensor.shape()))};
        load(tensor, {type, constant.shape, constant.block});
        graph::Initializer named{checked_name(name, "name"), std::move(constant)};
        required(model, "model").model.own_network().initializers.push_back(std::move(named));
    });
}

rnn_status rnn_model_add_node(rnn_model *model, const char *operator_name, const char *inputs,
                              const char *outputs, const char *attributes) {
    return guarded([&] {
        graph::Node node = graph::node_from_text(
            required_text(operator_name, "operator_name"), checked_name(inputs, "inputs"),
            checked_name(outputs, "outputs"),
            attributes != nullptr ? checked_name(attributes, "attributes") : "");
        required(model, "model").model.own_network().nodes.push_back(std::move(node));
    });
}

rnn_status rnn_model_add_model(rnn_model *model, const rnn_model *part, const char *name,
                               const char *inputs, const char *outputs, int32_t each_step) {
    return guarded([&] {
        if (each_step != 0 && each_step != 1)
            fail(RNN_INVALID_ARGUMENT, "each_step is ", each_step, "; expected 0 or 1");
        graph::add_model(required(model, "model").model, required(part, "part").model,
                         {checked_name(name, "name"), checked_name(inputs, "inputs"),
                          checked_name(outputs, "outputs"), each_step == 1});
    });
}

rnn_status rnn_session_bind_input(rnn_session *session, const char *name,
                                  const rnn_tensor *tensor) {
    return guarded([&] {
        Exclusive(session)->ports().bind_input(required_text(name, "name"), shared(tensor));
    });
}

rnn_status rnn_session_bind_output(rnn_session *session, const char *name, rnn_tensor *tensor) {
    return guarded([&] {
        Exclusive(session)->ports().bind_output(required_text(name, "name"), shared(tensor));
    });
}

rnn_status rnn_session_set_carried(rnn_session *session, const char *input,
                                   const rnn_tensor *value) {
    return guarded([&] {
        Exclusive(session)->ports().set_carried(required_text(input, "input"),
                                                required(value, "value").held);
    });
}

rnn_status rnn_session_get_carried(const rnn_session *session, const char *input,
                                   rnn_tensor *value) {
    return guarded([&] {
        Exclusive(session)->ports().get_carried(required_text(input, "input"),
                                                required(value, "value").held);
    });
}

rnn_status rnn_session_prepare(rnn_session *session) {
    return guarded([&] { Exclusive(session)->prepare_ports(); });
}

rnn_status rnn_session_run(rnn_session *session, int32_t flags) {
    return guarded([&] { Exclusive(session)->run_ports(flags); });
}

rnn_status rnn_session_query_output(const rnn_session *session, const char *name, int32_t key,
                                    int64_t *value) {
    return guarded([&] {
        required(value, "value") =
            Exclusive(session)->query_output(required_text(name, "name"), key);
    });
}

rnn_status rnn_session_copy_output(const rnn_session *session, const char *name,
                                   rnn_tensor **tensor) {
    return create(tensor, "tensor", [&] {
        const Exclusive held(session);
        const graph::PortValue value = held->ports().output(required_text(name, "name"));
        rnn_tensor made = rnn_tensor::on_host(held->plan().shared_engine(),
                                              Tensor(element_type_of(value.type), value.shape));
        if (value.block) store(value, made.held);
        return made;
    });
}
