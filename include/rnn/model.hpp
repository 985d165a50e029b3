#ifndef RNN_MODEL_HPP
#define RNN_MODEL_HPP

#include "layer.hpp"
#include "port.hpp"
#include "tensor.hpp"

#include <filesystem>
#include <utility>

namespace rnn {
namespace detail {

// The C API takes UTF-8 on Windows, where a path's string() may be in a code page.
inline std::string text_of(const std::filesystem::path &path) {
    const auto text = path.u8string();
    return {text.begin(), text.end()};
}
inline std::filesystem::path path_named(std::string_view text) {
#ifdef __cpp_lib_char8_t
    return std::u8string(text.begin(), text.end());
#else
    return std::filesystem::u8path(text);
#endif
}

} // namespace detail

// How often a model runs within the one to which it was added.
enum class PartRuns : uint8_t {
    once,      // its carried pairs become the model's
    each_step, // for each index of a further first axis, and carries its pairs along that
};

// A chain of layers or a graph of nodes, with its weights, on no device. Layers are numbered from 0
// as they are added, and direction_index is 0, or 1 for the reverse half of a bidirectional layer.
// Any number of threads may read a model, while none changes it.
class Model {
public:
    // A model that takes token ids has an input size of 1.
    explicit Model(int64_t input_size)
        : handle_(detail::create<rnn_model>(rnn_model_create, input_size)) {}

    // ---- Files ---- As rnn_model_load. A selection is like "#0,#1" or "lstm,head:sigmoid".

    static Model load(const std::filesystem::path &path,
                      const std::optional<std::string> &selection = std::nullopt) {
        return Model(detail::create<rnn_model>(rnn_model_load,
                                               detail::c_text("the path", detail::text_of(path)),
                                               selection_or_null(selection)));
    }
    static Model from_bytes(Span<const std::byte> bytes,
                            const std::optional<std::string> &selection = std::nullopt) {
        return Model(detail::create<rnn_model>(rnn_model_load_memory, bytes.data(),
                                               detail::count_of(bytes),
                                               selection_or_null(selection)));
    }
    // Takes over a handle from the C API.
    static Model adopt(rnn_model *handle) { return Model(detail::Handle<rnn_model>(handle)); }
    // Replaces the file atomically: on failure the old one is whole.
    void save(const std::filesystem::path &path) const {
        detail::check(rnn_model_save(raw(), detail::c_text("the path", detail::text_of(path))));
    }
    // The files that load read: the one named, then an ONNX file's external data.
    std::vector<std::filesystem::path> sources() const {
        std::vector<std::filesystem::path> paths(
            static_cast<size_t>(query(RNN_MODEL_SOURCE_COUNT)));
        int64_t index = 0;
        for (std::filesystem::path &path : paths)
            path = detail::path_named(
                detail::output<const char *>(rnn_model_get_source, raw(), index++));
        return paths;
    }

    // ---- Ports ---- Those of an ONNX file are its own. Any other chain has "input" and "output".

    std::vector<Port> inputs() const { return ports(PortSide::input_port); }
    std::vector<Port> outputs() const { return ports(PortSide::output_port); }
    // Makes the pair a state, which a session on a later plan keeps from each run to the next.
    void carry(PortName output, PortName input) {
        detail::check(rnn_model_carry(raw(), output.c_str(), input.c_str()));
    }
    // Says that this axis is time, so that calls with CallFlags::continue_ are chunks of one run.
    void set_step_axis(PortName input, int32_t axis) {
        detail::check(rnn_model_set_step_axis(raw(), input.c_str(), axis));
    }
    // Says that this axis counts independent streams, which can then rest, be reset or move.
    void set_row_axis(PortName input, int32_t axis) {
        detail::check(rnn_model_set_row_axis(raw(), input.c_str(), axis));
    }
    // Whether it has layers. If not, it runs through its ports, or as a stream.
    bool is_chain() const { return layer_count() != 0; }
    // Of its graph, without those within branches and loops.
    int64_t node_count() const { return query(RNN_MODEL_NODE_COUNT); }

    // ---- Graphs by hand ---- Nodes read and write tensors by name, and may come in any order.

    static Model graph() { return Model(detail::create<rnn_model>(rnn_model_create_graph)); }
    // A size may be open_size, and {} is a scalar's shape. Without a shape, any will do.
    void add_input(PortName name, ElementType type) {
        add_port(PortSide::input_port, name, type, nullptr);
    }
    void add_input(PortName name, ElementType type, const std::vector<int64_t> &shape) {
        add_port(PortSide::input_port, name, type, &shape);
    }
    void add_output(PortName name, ElementType type) {
        add_port(PortSide::output_port, name, type, nullptr);
    }
    void add_output(PortName name, ElementType type, const std::vector<int64_t> &shape) {
        add_port(PortSide::output_port, name, type, &shape);
    }
    // It is copied.
    void add_constant(const std::string &name, const Tensor &value) {
        detail::check(rnn_model_add_constant(raw(), detail::c_text("the name", name), value.raw()));
    }
    // One of ONNX's operators, in its newest form. An empty name leaves an optional tensor out.
    // Attributes are such as "group=2, pads=[1, 1]".
    void add_node(const std::string &operator_name, const std::vector<std::string> &input_names,
                  const std::vector<std::string> &output_names,
                  const std::string &attributes = "") {
        detail::check(rnn_model_add_node(raw(), detail::c_text("the operator", operator_name),
                                         detail::name_list(input_names).c_str(),
                                         detail::name_list(output_names).c_str(),
                                         detail::c_text("the attributes", attributes)));
    }
    // Copies a graph or a chain as if it were one node, and puts "name/" before its names. The
    // lists name a tensor for each of its ports that is not carried; an empty output is left out.
    void add_model(const Model &part, const std::string &name,
                   const std::vector<std::string> &input_names,
                   const std::vector<std::string> &output_names, PartRuns runs = PartRuns::once) {
        detail::check(rnn_model_add_model(raw(), part.raw(), detail::c_text("the name", name),
                                          detail::name_list(input_names).c_str(),
                                          detail::name_list(output_names).c_str(),
                                          runs == PartRuns::each_step ? 1 : 0));
    }

    // ---- Layers ----

    void add_recurrent(Cell cell, int64_t hidden_size, Direction direction = Direction::forward) {
        detail::check(rnn_model_add_recurrent(raw(), detail::raw(cell), hidden_size, 0,
                                              detail::raw(direction)));
    }
    void add_projected_lstm(int64_t hidden_size, int64_t projection_size,
                            Direction direction = Direction::forward) {
        detail::check(rnn_model_add_recurrent(raw(), RNN_CELL_LSTM, hidden_size, projection_size,
                                              detail::raw(direction)));
    }
    void add_dense(int64_t output_size, Activation activation = Activation::identity) {
        detail::check(rnn_model_add_dense(raw(), output_size, detail::raw(activation)));
    }
    void add_activation(Activation activation) {
        detail::check(rnn_model_add_activation(raw(), detail::raw(activation)));
    }
    // A scale and shift for each unit, in a normalization's roles, which training leaves alone.
    void add_scaling(Activation activation = Activation::identity) {
        detail::check(rnn_model_add_scaling(raw(), detail::raw(activation)));
    }
    // Only as the first layer.
    void add_embedding(int64_t vocabulary_size, int64_t output_size) {
        detail::check(rnn_model_add_embedding(raw(), vocabulary_size, output_size));
    }
    // Layer normalization. The default is PyTorch's; Keras's is 1e-3.
    void add_normalization(double epsilon = 1e-5) {
        detail::check(rnn_model_add_normalization(raw(), epsilon));
    }
    // Adds to the last layer's output what went into the last `span` layers, which must be as wide.
    void add_residual(int64_t span) { detail::check(rnn_model_add_residual(raw(), span)); }

    int64_t input_size() const { return query(RNN_MODEL_INPUT_SIZE); }
    int64_t output_size() const { return query(RNN_MODEL_OUTPUT_SIZE); }
    int32_t layer_count() const { return static_cast<int32_t>(query(RNN_MODEL_LAYER_COUNT)); }
    // Of a model that takes token ids.
    std::optional<int64_t> vocabulary_size() const {
        return detail::unless_zero<int64_t>(query(RNN_MODEL_VOCABULARY_SIZE));
    }
    bool uses_attention() const { return query(RNN_MODEL_USES_ATTENTION) != 0; }
    // Whether a sequence may be fed in chunks.
    bool is_forward_only() const { return query(RNN_MODEL_FORWARD_ONLY) != 0; }
    Layer layer(int32_t layer) const {
        return detail::query_layer(rnn_model_query_layer, raw(), layer);
    }

    // CallFlags::batch_first, and CallFlags::last_step or CallFlags::final_state, as from an ONNX
    // file. A call on a later plan follows them, unless it names a layout or steps of its own.
    void set_call_flags(CallFlags flags) {
        detail::check(rnn_model_set_call_flags(raw(), detail::raw(flags)));
    }
    CallFlags call_flags() const { return static_cast<CallFlags>(query(RNN_MODEL_CALL_FLAGS)); }

    // ---- Layer options ---- These also take all_directions. One with no effect is refused.

    // Returns the activation's alpha and beta to their defaults, so set those afterwards.
    void set_activation(int32_t layer, int32_t direction_index, ActivationSlot slot,
                        Activation activation) {
        set_option(layer, direction_index, detail::raw(slot), detail::raw(activation));
    }
    Activation activation(int32_t layer, int32_t direction_index, ActivationSlot slot) const {
        return static_cast<Activation>(
            static_cast<int32_t>(get_option(layer, direction_index, detail::raw(slot))));
    }
    void set_layer_option(int32_t layer, int32_t direction_index, LayerOption option,
                          double value) {
        set_option(layer, direction_index, detail::raw(option), value);
    }
    double layer_option(int32_t layer, int32_t direction_index, LayerOption option) const {
        return get_option(layer, direction_index, detail::raw(option));
    }
    // An LSTM's forget gate is then 1 minus its input gate.
    void set_coupled_gates(int32_t layer, int32_t direction_index, bool coupled) {
        set_option(layer, direction_index, RNN_LAYER_COUPLED_GATES, coupled ? 1 : 0);
    }
    bool has_coupled_gates(int32_t layer, int32_t direction_index) const {
        return get_option(layer, direction_index, RNN_LAYER_COUPLED_GATES) != 0;
    }
    // Each direction then reads only the same direction of the layer below, as in oneDNN. That
    // changes the layer's input size, so it comes before its input weights.
    void set_towers(int32_t layer, bool towers) {
        set_option(layer, all_directions, RNN_LAYER_TOWERS, towers ? 1 : 0);
    }
    bool has_towers(int32_t layer) const {
        return get_option(layer, all_directions, RNN_LAYER_TOWERS) != 0;
    }
    // Every option that one direction of a layer has, for showing or comparing models.
    // This takes no all_directions.
    std::vector<LayerSetting> layer_settings(int32_t layer, int32_t direction_index) const {
        // This refuses a wrong layer or direction, so a refusal below is of the option alone.
        weight_count(layer, direction_index, Role::input_weights);
        std::vector<LayerSetting> settings;
        for (int32_t key = RNN_LAYER_GATE_ACTIVATION; rnn_constant_name(key) != nullptr; ++key) {
            double value = 0;
            if (rnn_model_get_layer_option(raw(), layer, direction_index, key, &value) != RNN_OK)
                continue;
            const std::string_view option = rnn_constant_name(key);
            if (option.substr(option.rfind('_') + 1) == "activation")
                settings.push_back({option, static_cast<Activation>(static_cast<int32_t>(value))});
            else
                settings.push_back({option, value});
        }
        return settings;
    }

    // ---- Weights ---- They are copied in, and come back out unchanged, in any convention.

    void set_weights(int32_t layer, int32_t direction_index, Role role, Convention convention,
                     Span<const float> weights) {
        detail::check(rnn_model_set_weights(raw(), layer, direction_index, detail::raw(role),
                                            detail::raw(convention), weights.data(),
                                            detail::count_of(weights)));
    }
    void set_weights(int32_t layer, int32_t direction_index, Role role, Convention convention,
                     const Tensor &weights) {
        detail::check(rnn_model_set_weights_tensor(raw(), layer, direction_index, detail::raw(role),
                                                   detail::raw(convention), weights.raw()));
    }
    // A vector never set reads as what has no effect, and a matrix never set is refused.
    std::vector<float> weights(int32_t layer, int32_t direction_index, Role role,
                               Convention convention) const {
        std::vector<float> values(static_cast<size_t>(weight_count(layer, direction_index, role)));
        read_weights(layer, direction_index, role, convention, values);
        return values;
    }
    void read_weights(int32_t layer, int32_t direction_index, Role role, Convention convention,
                      Span<float> weights) const {
        detail::check(rnn_model_get_weights(raw(), layer, direction_index, detail::raw(role),
                                            detail::raw(convention), weights.data(),
                                            detail::count_of(weights)));
    }
    void read_weights(int32_t layer, int32_t direction_index, Role role, Convention convention,
                      Tensor &weights) const {
        detail::check(rnn_model_get_weights_tensor(raw(), layer, direction_index, detail::raw(role),
                                                   detail::raw(convention), weights.raw()));
    }
    // Draws every matrix and bias as PyTorch does for a new module.
    void initialize_weights(int64_t seed) {
        detail::check(rnn_model_initialize_weights(raw(), seed));
    }

    // 0 if the layer has no such role.
    int64_t weight_count(int32_t layer, int32_t direction_index, Role role) const {
        return query_weights(layer, direction_index, role, RNN_WEIGHTS_COUNT);
    }
    bool has_weights(int32_t layer, int32_t direction_index, Role role) const {
        return query_weights(layer, direction_index, role, RNN_WEIGHTS_ARE_SET) != 0;
    }
    // Of the weights that are set.
    int64_t parameter_count() const { return query(RNN_MODEL_PARAMETER_COUNT); }
    // What they take in a saved file.
    int64_t weight_bytes() const { return query(RNN_MODEL_WEIGHT_BYTES); }

    // ---- Weights by name ---- A graph's floating-point constants, or those that are set in a
    // chain, in PyTorch's convention and with names such as "layers.0.0.input_weights".

    // In the order of the flat gradient.
    std::vector<NamedWeights> named_weights() const {
        std::vector<NamedWeights> all;
        for (Port &port : ports(PortSide::weight_port)) {
            const auto is_frozen =
                detail::output<int64_t>(rnn_model_query_port, raw(), RNN_WEIGHT_PORT,
                                        detail::count_of(all), RNN_PORT_IS_FROZEN);
            all.push_back({std::move(port.name), port.shape.value_or(std::vector<int64_t>()),
                           is_frozen != 0});
        }
        return all;
    }
    // Both copy, in the weights' own shape.
    void set_weights(PortName name, const Tensor &weights) {
        detail::check(rnn_model_set_named_weights(raw(), name.c_str(), weights.raw()));
    }
    void read_weights(PortName name, Tensor &weights) const {
        detail::check(rnn_model_get_named_weights(raw(), name.c_str(), weights.raw()));
    }
    // Later plans neither compute these weights' gradient nor change them. A graph's scalars,
    // statistics and settings are frozen until they are given false. This is not saved.
    void freeze(PortName name, bool is_frozen = true) {
        detail::check(rnn_model_freeze(raw(), name.c_str(), is_frozen ? 1 : 0));
    }

    // ---- Precisions ----

    // That in which the model is saved, and planned unless an option names another.
    void set_precision(Precision precision) {
        detail::check(rnn_model_set_precision(raw(), detail::raw(precision)));
    }
    Precision precision() const { return static_cast<Precision>(query(RNN_MODEL_PRECISION)); }

    // Makes the precision static int8, with data in codes of this type: u8 or s8.
    void set_data_quantization(ElementType type, Quantization quantization) {
        detail::check(rnn_model_set_data_quantization(raw(), detail::raw(type), quantization.scale,
                                                      quantization.shift));
    }
    std::pair<ElementType, Quantization> data_quantization() const {
        int32_t type = 0;
        Quantization quantization;
        detail::check(rnn_model_get_data_quantization(raw(), &type, &quantization.scale,
                                                      &quantization.shift));
        return {static_cast<ElementType>(type), quantization};
    }
    // Sets the data's quantization to cover all that the model meets on an input. The input has the
    // model's layout, unless `layout` is CallFlags::steps_first or CallFlags::batch_first. One with
    // its steps first runs on its own engine, and the other is copied to the CPU.
    void calibrate(ElementType type, const Tensor &sample, CallFlags layout = CallFlags::none) {
        if (layout == CallFlags::none)
            layout = call_flags();
        else if (layout != CallFlags::steps_first && layout != CallFlags::batch_first)
            throw Error(Status::invalid_argument,
                        "the layout is " + std::to_string(detail::raw(layout)) +
                            "; expected CallFlags::steps_first or CallFlags::batch_first");
        const int64_t rank = vocabulary_size() ? 2 : 3; // the library refuses any other
        const bool swaps = has_any(layout, CallFlags::batch_first) && sample.rank() == rank;
        detail::check(rnn_model_calibrate(raw(), detail::raw(type),
                                          swaps ? steps_first(sample).raw() : sample.raw()));
    }
    // One scale for each output channel; the setter also takes one for all.
    void set_weight_scales(int32_t layer, int32_t direction_index, Role role, Convention convention,
                           Span<const float> scales) {
        detail::check(rnn_model_set_weight_scales(raw(), layer, direction_index, detail::raw(role),
                                                  detail::raw(convention), scales.data(),
                                                  detail::count_of(scales)));
    }
    void read_weight_scales(int32_t layer, int32_t direction_index, Role role,
                            Convention convention, Span<float> scales) const {
        detail::check(rnn_model_get_weight_scales(raw(), layer, direction_index, detail::raw(role),
                                                  detail::raw(convention), scales.data(),
                                                  detail::count_of(scales)));
    }

    // ---- Metadata ---- UTF-8 text of your own, such as a vocabulary, saved with the model.

    void set_metadata(const std::string &key, const std::string &value) {
        detail::check(rnn_model_set_metadata(raw(), detail::c_text("the key", key),
                                             detail::c_text("the value", value)));
    }
    void remove_metadata(const std::string &key) {
        detail::check(rnn_model_set_metadata(raw(), detail::c_text("the key", key), nullptr));
    }
    std::optional<std::string> metadata(const std::string &key) const {
        const auto *value = detail::output<const char *>(rnn_model_get_metadata, raw(),
                                                         detail::c_text("the key", key));
        if (value == nullptr) return std::nullopt;
        return value;
    }
    // In byte order.
    std::vector<std::string> metadata_keys() const {
        std::vector<std::string> keys(static_cast<size_t>(query(RNN_MODEL_METADATA_COUNT)));
        int64_t index = 0;
        for (std::string &key : keys)
            key = detail::output<const char *>(rnn_model_get_metadata_key, raw(), index++);
        return keys;
    }

    rnn_model *raw() const noexcept { return handle_.get(); }

private:
    explicit Model(detail::Handle<rnn_model> handle) : handle_(std::move(handle)) {}

    static const char *selection_or_null(const std::optional<std::string> &selection) {
        return selection ? detail::c_text("the selection", *selection) : nullptr;
    }
    // A dense copy of a batch-first input, with its first two axes swapped.
    static Tensor steps_first(const Tensor &input) {
        const auto swapped = [](std::vector<int64_t> axes) {
            std::swap(axes[0], axes[1]);
            return axes;
        };
        const Engine cpu;
        const ElementType type = input.rank() == 2 ? ElementType::s32 : ElementType::f32;
        Tensor copy(cpu, type, swapped(input.shape()));
        Tensor(detail::create<rnn_tensor>(rnn_tensor_wrap, cpu.raw(), detail::raw(type),
                                          input.shape().data(), swapped(copy.strides()).data(),
                                          input.rank(), copy.data(), copy.size()))
            .copy_from(input);
        return copy;
    }
    std::vector<Port> ports(PortSide side) const {
        const auto count =
            detail::output<int64_t>(rnn_model_get_port_count, raw(), detail::raw(side));
        std::vector<Port> all;
        all.reserve(static_cast<size_t>(count));
        for (int64_t index = 0; index < count; ++index)
            all.push_back(detail::query_port(raw(), side, index));
        return all;
    }
    void add_port(PortSide side, PortName name, ElementType type,
                  const std::vector<int64_t> *shape) {
        detail::check(rnn_model_add_port(raw(), detail::raw(side), name.c_str(), detail::raw(type),
                                         shape != nullptr ? shape->data() : nullptr,
                                         shape != nullptr ? detail::count_of(*shape) : -1));
    }
    int64_t query(int32_t key) const {
        return detail::output<int64_t>(rnn_model_query, raw(), key);
    }
    int64_t query_weights(int32_t layer, int32_t direction_index, Role role, int32_t key) const {
        return detail::output<int64_t>(rnn_model_query_weights, raw(), layer, direction_index,
                                       detail::raw(role), key);
    }
    void set_option(int32_t layer, int32_t direction_index, int32_t key, double value) {
        detail::check(rnn_model_set_layer_option(raw(), layer, direction_index, key, value));
    }
    double get_option(int32_t layer, int32_t direction_index, int32_t key) const {
        return detail::output<double>(rnn_model_get_layer_option, raw(), layer, direction_index,
                                      key);
    }

    detail::Handle<rnn_model> handle_;
};

} // namespace rnn

#endif
