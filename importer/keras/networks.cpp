#include "importer/keras/networks.hpp"

#include "chain/finder.hpp"
#include "importer/keras/functional.hpp"

namespace rnnc::importer::keras {
namespace {

Json declared_shape(const Layer &layer) {
    return layer.config[layer.config["batch_shape"] ? "batch_shape" : "batch_input_shape"];
}

Tensors sequential(const Call &call) {
    const std::vector<Layer> &layers = call.layer.parts;
    if (call.writer.version.is_tensorflows && !call.writer.version.is_from({2, 3, 0}) &&
        !layers.empty() && !declared_shape(layers.front()) && call.argument(0, "inputs").mask)
        refuse(call.layer.mention(), " gets a mask but has no input shape, so whether it heeded "
                                     "the mask depends on TensorFlow's version");
    Tensors tensors = call.inputs;
    for (const Layer &layer : layers)
        if (layer.class_name != "InputLayer") tensors = apply(call.of(layer, tensors));
    return tensors;
}

Tensors functional(const Call &call) { return Functional(call.layer).write(call); }

Tensors misplaced_input(const Call & /*call*/) { reject("it is called as a layer"); }

DataType type_of(const Layer &input) {
    const Json dtype = input.config["dtype"];
    const std::string_view name = dtype.is(Json::Kind::text) ? dtype.text() : "float32";
    if (name.find("float") != std::string_view::npos) return DataType::f32;
    if (name == "int64") return DataType::s64;
    if (name == "bool") return DataType::boolean;
    if (name.find("int") != std::string_view::npos) return DataType::s32;
    refuse("its input ", in_quotes(input.name), " is of the type ", in_quotes(name),
           ", and not of numbers");
}

Shape sizes_in(const Json &list) {
    Shape shape;
    for (const Json &size : listed(list)) {
        check_size("the rank of an input", std::ssize(shape) + 1, 0, graph::max_rank);
        shape.push_back(size.integer(1, graph::max_tensor_elements, open_size));
    }
    return shape;
}

// Old versions do not record the input of a Sequential model that was built by its first call.
Shape shape_that_suits(const Layer &layer, const WeightFile &file) {
    if (layer.class_name == "Embedding") return {open_size, open_size};
    if ((layer.class_name == "Bidirectional" || layer.class_name == "RNN"))
        return shape_that_suits(layer.parts.front(), file);
    if (layer.slots.size() > 1 && layer.slots[1].role == "recurrent_kernel")
        if (const Shape kernel = file.shape_of(layer.slots[0]); kernel.size() == 2)
            return {open_size, open_size, kernel[0]};
    reject("the model does not say the shape of its input; in Keras, give it an Input, and save it "
           "again");
}

Tensor first_input(const Layer &model, const WeightFile &file) {
    if (model.parts.empty()) reject("the model has no layers");
    const Layer &first = model.parts.front();
    const bool is_input = first.class_name == "InputLayer";
    Tensor input{is_input ? Name(first.name) : concat(first.name, "_input"),
                 {},
                 is_input ? type_of(first) : DataType::f32};
    for (const Json &shape : {declared_shape(first), model.config["build_input_shape"],
                              model.entry["build_config"]["input_shape"]})
        if (input.shape.empty()) input.shape = sizes_in(shape);
    if (input.shape.empty())
        input.shape = first.class_name == "Sequential" ? first_input(first, file).shape
                                                       : shape_that_suits(first, file);
    return input;
}

bool is_stateful(const Layer &layer) {
    return layer.config["stateful"].flag() || std::ranges::any_of(layer.parts, is_stateful);
}

// Keras 3 records the length of a Sequential model's first texts, but does not hold it to that.
bool takes_texts_of_any_length(const Layer &model, const Version &version) {
    const auto may_fix_length = [](const Layer &layer) {
        const Json axis = layer.config["axis"];
        return layer.is_model() || layer.class_name == "Flatten" || layer.class_name == "Reshape" ||
               layer.class_name == "Permute" || layer.class_name == "PReLU" ||
               (axis && integers_in(axis, 0, -graph::max_rank, graph::max_rank) != Shape{-1});
    };
    return version.is_keras_3() && model.class_name == "Sequential" && model.parts.size() > 1 &&
           model.parts[1].class_name == "Embedding" &&
           std::ranges::none_of(model.parts, may_fix_length);
}

Tensors inputs_of(const Layer &model, const Version &version, const WeightFile &file) {
    Tensors inputs;
    if (model.class_name == "Sequential")
        inputs = {first_input(model, file)};
    else
        for (const Layer *layer : Functional(model).input_layers())
            inputs.push_back(
                {Name(layer->name), sizes_in(declared_shape(*layer)), type_of(*layer)});
    if (takes_texts_of_any_length(model, version) && inputs[0].rank() == 2)
        inputs[0].shape[1] = open_size;
    // Keras records the first batch that it has met, but only states bind a model to it.
    if (!is_stateful(model))
        for (Tensor &input : inputs) input.shape[input.axis(0)] = open_size;
    return inputs;
}

Names output_names(const Layer &model, size_t count) {
    if (model.class_name == "Functional") return Functional(model).output_names();
    return Names(count, Name(model.parts.back().name));
}

graph::Port port_for(const Name &name, const Tensor &tensor) {
    Shape shape = tensor.shape;
    std::ranges::replace(shape, open_size, 0);
    return {name, tensor.type, shape};
}

} // namespace

LayerKinds network_kinds() {
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"Sequential", sequential, Masks::own},
        {"Functional", functional, Masks::own},
        {"InputLayer", misplaced_input},
    });
    return kinds;
}

Model write_model(const Layer &model, const Version &version, WeightFile &file) {
    Writer writer(version, file);
    const Tensors inputs = inputs_of(model, version, file);
    const Tensors outputs = apply({writer, model, model.config, inputs});

    graph::Network &network = writer.graph.network;
    std::set<Name> taken;
    std::map<Name, int64_t> numbers;
    const auto add_input = [&](const Tensor &tensor) {
        if (!taken.insert(tensor.name).second)
            refuse("it has two inputs or states named ", in_quotes(tensor.name),
                   "; a stateful layer may be called only once");
        network.inputs.push_back(port_for(tensor.name, tensor));
    };
    // A layer may give several of the outputs, which are then numbered.
    const auto add_output = [&](const Name &wanted, const Tensor &tensor) {
        Name name = wanted;
        for (int64_t &number = numbers[wanted]; !taken.insert(name).second;)
            name = concat(wanted, "_", ++number);
        network.outputs.push_back(
            port_for(writer.add("Identity", {tensor.name}, "", {name}), tensor));
    };
    std::ranges::for_each(inputs, add_input);
    const Names names = output_names(model, outputs.size());
    for (size_t at = 0; at < outputs.size(); ++at) add_output(names[at], outputs[at]);
    for (const auto &[before, after] : writer.states) {
        writer.graph.carried.push_back({network.outputs.size(), network.inputs.size()});
        add_input(before);
        add_output(before.name + "_next", after);
    }
    return blame_file("its graph", [&] { return chain::model_with(std::move(writer.graph)); });
}

} // namespace rnnc::importer::keras
