// Activations: by name within a layer, and as layers of their own.
#include "importer/keras/layer_kinds.hpp"

#include <algorithm>

namespace rnnc::importer::keras {
namespace {

struct NamedFunction {
    std::string_view name;
    std::string_view operator_name;
    // Before that, a function of this name was the user's own.
    Release since = {2, 0, 0};
};

constexpr auto named_functions = std::to_array<NamedFunction>({
    {"linear", "Affine"},
    {"relu", "Relu"},
    {"tanh", "Tanh"},
    {"sigmoid", "Sigmoid"},
    {"hard_sigmoid", "HardSigmoid"},
    {"softsign", "Softsign"},
    {"softplus", "Softplus"},
    {"elu", "Elu"},
    {"leaky_relu", "LeakyRelu", {2, 4, 0}},
    {"selu", "Selu"},
    {"exponential", "Exp"},
    {"softmax", "Softmax"},
    {"softmax_v2", "Softmax"},
    {"log_softmax", "LogSoftmax"},
    {"log_softmax_v2", "LogSoftmax"},
    {"relu6", "Clip"},
    {"swish", "Silu", {2, 3, 0}},
    {"silu", "Silu", {2, 3, 0}},
    {"gelu", "Gelu", {2, 4, 0}},
    {"mish", "Mish", {2, 12, 0}},
    {"hard_silu", "HardSwish", {3, 0, 0}},
    {"hard_swish", "HardSwish", {3, 0, 0}},
    {"celu", "Celu", {3, 7, 0}},
});

// The slope of a LeakyReLU layer.
float slope_in(const Json &config) {
    return static_cast<float>(config[config["alpha"] ? "alpha" : "negative_slope"].number());
}

CellActivation function_in(const Json &activation, const Version &version) {
    // A layer may serve as a function.
    if (activation["class_name"].text("") == "LeakyReLU")
        return {"LeakyRelu", {slope_in(activation["config"])}};
    const bool is_described = activation.is(Json::Kind::object);
    const std::string_view name =
        is_described
            ? activation[activation["config"].is(Json::Kind::text) ? "config" : "class_name"].text()
            : activation.text("linear");
    // Keras 3 describes TensorFlow's own functions as it does the user's, and two without a module.
    if (is_described && !activation["module"].text("").starts_with("tensorflow.") &&
        !name.ends_with("softmax_v2"))
        refuse("its activation ", in_quotes(name),
               " is none of Keras's named ones, and its code is never run");
    const auto *found = std::ranges::find(named_functions, name, &NamedFunction::name);
    if (found == named_functions.end() || !version.is_from(found->since))
        refuse("its activation ", in_quotes(name),
               " is a custom one, or one of Keras's that is not read");
    if (name == "linear") return {"Affine", {1, 0}};
    if (name == "hard_sigmoid")
        return {"HardSigmoid", {version.is_keras_3() ? 1.0F / 6 : 0.2F, 0.5F}};
    if (name == "elu") return {"Elu", {1}};
    if (name == "leaky_relu") return {"LeakyRelu", {0.2F}};
    return {found->operator_name, {}};
}

Tensor relu(Writer &writer, const Json &config, const Tensor &x) {
    const auto slope = static_cast<float>(config["negative_slope"].number(0));
    const float threshold =
        config["threshold"] ? numbers_in(config["threshold"]).values.front() : 0;
    Tensor y = threshold == 0 ? writer.map("Relu", {x})
                              : writer.map("ThresholdedRelu", {x}, concat("alpha=", threshold));
    if (const Json most = config["max_value"])
        y = writer.map("Clip",
                       {y, writer.scalar(0), writer.scalar(numbers_in(most).values.front())});
    if (slope == 0) return y;
    const Tensor below = writer.map("Relu", {writer.map("Sub", {writer.scalar(threshold), x})});
    return writer.map("Sub", {y, writer.map("Mul", {below, writer.scalar(slope)})});
}

Tensors activation_layer(const Call &call) {
    return {activated(call, call.config["activation"], call.float_input())};
}

Tensors relu_layer(const Call &call) {
    return {relu(call.writer, call.config, call.float_input())};
}

Tensors with_alpha(const Call &call, std::string_view operator_name, double alpha) {
    return {call.writer.map(operator_name, {call.float_input()}, concat("alpha=", alpha))};
}

Tensors prelu(const Call &call) {
    const Tensor x = call.float_input();
    x.axis(1);
    return {call.writer.map("PRelu", {x, call.weight("alpha", Shape(x.rank() - 1, open_size))})};
}

Tensors softmax(const Call &call) {
    Writer &writer = call.writer;
    Tensor x = call.float_input();
    const int64_t axis =
        x.axis(integers_in(call.config["axis"], 1, -graph::max_rank, graph::max_rank)[0]);
    // From 2.4 on it takes the mask for one of its elements, which that of the steps is not.
    if (x.mask && writer.version.is_from({2, 4, 0})) {
        if (x.mask->rank() != x.rank())
            refuse("it gets a mask of the steps, and not of its elements");
        x = writer.map("Where", {*x.mask, x, writer.scalar(-1e9F)});
    }
    return {writer.map("Softmax", {x}, concat("axis=", axis))};
}

} // namespace

CellActivation cell_activation(const Json &activation, const Version &version) {
    CellActivation function = function_in(activation, version);
    for (const std::string_view known : {"Affine", "Relu", "Tanh", "Sigmoid", "HardSigmoid",
                                         "Softsign", "Softplus", "Elu", "LeakyRelu"})
        if (function.name == known) return function;
    refuse("its activation ",
           in_quotes(activation.is(Json::Kind::text) ? activation.text() : function.name),
           " is none that a recurrent cell has here");
}

Tensor activated(const Call &call, const Json &activation, const Tensor &x) {
    Writer &writer = call.writer;
    if (activation["class_name"].text("") == "ReLU") return relu(writer, activation["config"], x);
    const auto [name, parameters] = function_in(activation, writer.version);
    if (name == "Affine") return x;
    if (name == "Silu") return writer.map("Mul", {x, writer.map("Sigmoid", {x})});
    if (name == "Clip") return writer.map(name, {x, writer.scalar(0), writer.scalar(6)});
    return writer.map(name, {x},
                      concat(parameters.empty() ? "" : concat("alpha=", parameters[0]),
                             parameters.size() == 2 ? concat(",beta=", parameters[1]) : ""));
}

LayerKinds activation_kinds() {
    using enum Masks;
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"Activation", activation_layer, passed},
        {"ReLU", relu_layer, passed},
        {"LeakyReLU",
         [](const Call &call) { return with_alpha(call, "LeakyRelu", slope_in(call.config)); },
         passed},
        {"ELU",
         [](const Call &call) { return with_alpha(call, "Elu", call.config["alpha"].number()); },
         passed},
        {"ThresholdedReLU",
         [](const Call &call) {
             return with_alpha(call, "ThresholdedRelu", call.config["theta"].number());
         },
         passed},
        {"PReLU", prelu, passed, [](const Layer &) { return Slots{{"alpha"}}; }},
        {"Softmax", softmax, passed},
    });
    return kinds;
}

} // namespace rnnc::importer::keras
