#include "formats/readers.hpp"

#include "base/sizes.hpp"
#include "formats/saved_graph.hpp"
#include "model/constants.hpp"
#include "model/stored_constants.hpp"
#include "model/weight_table.hpp"

#include <algorithm>

namespace rnnc {
namespace {

// A chain of the first release's layers keeps the first, which every release reads.
constexpr int64_t first_format = 1;
constexpr int64_t second_format = 2;

bool needs_second_format(const Layer &layer) {
    return layer.kind() >= LayerKind::scaling ||
           (layer.is_recurrent() && layer.cell->constant > RNN_CELL_MGU);
}

std::string reserved(std::string_view name) { return concat(reserved_key_prefix, name); }
std::string layer_name(int layer) { return concat("layers.", layer); }
std::string direction_name(int layer, int direction_index) {
    return concat("layers.", layer, ".", direction_index);
}

bool is_activation_key(int32_t key) {
    return key == RNN_LAYER_GATE_ACTIVATION || key == RNN_LAYER_CANDIDATE_ACTIVATION ||
           key == RNN_LAYER_OUTPUT_ACTIVATION;
}

struct NamedFlag {
    int32_t flag;
    const char *name;
};
constexpr auto call_flags = std::to_array<NamedFlag>({{RNN_BATCH_FIRST, "batch_first"},
                                                      {RNN_LAST_STEP, "last_step"},
                                                      {RNN_FINAL_STATE, "final_state"}});

bool is_narrow(const Model &model, int layer, Role role) {
    return model.precision() != Precision::f32 &&
           model.structure().layers[layer].weight_shape(role).is_matrix;
}

// ---- Writing ----

std::string precision_text(const Model &model) {
    std::string text = concat("kind=", name_of(model.precision()));
    if (model.precision() != Precision::static_int8) return text;
    const Coding &data = model.data_coding();
    return concat(text, ",data_type=", name_of(data.type), ",data_scale=", double{data.scale},
                  ",data_shift=", double{data.shift});
}

std::string call_flags_text(int32_t flags) {
    std::vector<std::string> fields;
    fields.reserve(call_flags.size());
    for (const auto &[flag, name] : call_flags)
        fields.push_back(concat(name, (flags & flag) != 0 ? "=1" : "=0"));
    return join(fields, ",");
}

std::string layer_text(const Layer &layer) {
    std::string text = concat("kind=", name_of(layer.kind()));
    if (layer.is_recurrent())
        text += concat(",cell=", layer.cell->name, ",hidden_size=", layer.unit_count,
                       ",projection_size=", layer.projection_size,
                       ",direction=", name_of(layer.direction));
    if (layer.kind() == LayerKind::embedding)
        text += concat(",vocabulary_size=", layer.vocabulary_size);
    if (layer.kind() == LayerKind::embedding || layer.kind() == LayerKind::dense)
        text += concat(",output_size=", layer.unit_count);
    if (layer.kind() == LayerKind::residual)
        text += concat(",span=", query_layer(layer, RNN_LAYER_SPAN));
    return text;
}

// Every option is written, so that a file means the same whatever a later version's defaults.
std::string options_text(const Model &model, int layer, int direction_index) {
    std::vector<std::string> fields;
    for (const int32_t key : model.option_keys(layer, direction_index)) {
        const double value = model.option(layer, direction_index, key);
        fields.push_back(concat(constant_name(key), "=",
                                is_activation_key(key) ? name_of(value) : concat(value)));
    }
    return join(fields, ",");
}

// ---- Reading ----

// Text by name, each to be taken once. What is left over was written by a later version, or
// damaged.
class Fields {
public:
    explicit Fields(Metadata fields) : fields_(std::move(fields)) {}

    static Fields parse(std::string_view text) {
        constexpr int64_t longest = 4096;
        check_size("its length", std::ssize(text), 0, longest);
        Metadata fields;
        for (const std::string_view field : split(text, ',')) {
            const std::vector<std::string_view> parts = split(field, '=');
            if (!text.empty() && (parts.size() != 2 || !fields.emplace(parts[0], parts[1]).second))
                fail(RNN_BAD_FILE, in_quotes(field), " is repeated, or is not name=value");
        }
        return Fields(std::move(fields));
    }

    bool has(std::string_view name) const { return fields_.contains(name); }

    std::string take(const std::string &name) {
        auto field = fields_.extract(name);
        if (field.empty()) fail(RNN_BAD_FILE, in_quotes(name), " is missing");
        return std::move(field.mapped());
    }

    template <class Number = int64_t>
    Number take_number(const std::string &name) {
        const std::string text = take(name);
        if (const auto number = parse_number<Number>(text)) return *number;
        fail(RNN_BAD_FILE, name, " is ", in_quotes(text), "; expected a number");
    }

    int32_t take_constant(const std::string &name, Family family) {
        const std::string text = take(name);
        if (const auto constant = find_constant(family, text)) return *constant;
        fail(RNN_UNSUPPORTED, name, " is ", in_quotes(text), ", which this version does not know");
    }

    void check_all_taken() const {
        if (!fields_.empty())
            fail(RNN_UNSUPPORTED, in_quotes(fields_.begin()->first),
                 " is not known to this version");
    }

private:
    Metadata fields_;
};

void add_layer(Model &model, Fields fields) {
    switch (static_cast<LayerKind>(fields.take_constant("kind", Family::layer_kind))) {
    case LayerKind::recurrent:
        model.add_recurrent(
            fields.take_constant("cell", Family::cell), fields.take_number("hidden_size"),
            fields.take_number("projection_size"),
            static_cast<Direction>(fields.take_constant("direction", Family::direction)));
        break;
    case LayerKind::dense:
        model.add_dense(fields.take_number("output_size"), ActivationKind::identity);
        break;
    case LayerKind::activation: model.add_activation(ActivationKind::identity); break;
    case LayerKind::embedding:
        model.add_embedding(fields.take_number("vocabulary_size"),
                            fields.take_number("output_size"));
        break;
    case LayerKind::scaling: model.add_scaling(ActivationKind::identity); break;
    case LayerKind::residual: model.add_residual(fields.take_number("span")); break;
    default: model.add_normalization(1); break; // its options follow
    }
    fields.check_all_taken();
}

void set_options(Model &model, int layer, int direction_index, Fields fields) {
    const Fields given = fields;
    for (const int32_t key : constants_of(Family::layer_option)) {
        const char *name = constant_name(key);
        if (!fields.has(name)) continue;
        model.set_option(layer,
                         key == RNN_LAYER_TOWERS || key >= RNN_LAYER_TAPS ? RNN_ALL_DIRECTIONS
                                                                          : direction_index,
                         key,
                         is_activation_key(key) ? fields.take_constant(name, Family::activation)
                                                : fields.take_number<double>(name));
    }
    fields.check_all_taken();
    for (const int32_t key : model.option_keys(layer, direction_index))
        if (!given.has(constant_name(key)))
            fail(RNN_BAD_FILE, "its ", constant_name(key), " is missing");
}

void set_precision(Model &model, Fields fields) {
    const auto precision = static_cast<Precision>(fields.take_constant("kind", Family::precision));
    if (precision == Precision::static_int8)
        model.set_data_coding(checked_coding(
            static_cast<ElementType>(fields.take_constant("data_type", Family::element_type)),
            fields.take_number<double>("data_scale"), fields.take_number<double>("data_shift")));
    model.set_precision(precision);
    fields.check_all_taken();
}

void set_call_flags(Model &model, Fields fields) {
    int32_t flags = 0;
    for (const auto &[flag, name] : call_flags) {
        const int64_t value = fields.take_number(name);
        if (value != 0 && value != 1) fail(RNN_BAD_FILE, name, " is ", value, "; expected 0 or 1");
        if (value == 1) flags |= flag;
    }
    fields.check_all_taken();
    model.set_call_flags(flags);
}

Model read_structure(Fields &structure, bool has_graph) {
    const bool is_chain = !has_graph || structure.has(reserved("input_size"));
    Model model = is_chain ? Model(structure.take_number(reserved("input_size"))) : Model();
    if (structure.has(reserved("precision")))
        set_precision(model, Fields::parse(structure.take(reserved("precision"))));
    if (!is_chain && model.precision() == Precision::static_int8)
        fail(RNN_BAD_FILE, "it has no layers, and so cannot be in static int8");
    if (!is_chain) return model;
    const int64_t layer_count = structure.take_number(reserved("layer_count"));
    for (int layer = 0; layer < layer_count; ++layer) {
        blame_file(layer_name(layer), [&] {
            add_layer(model, Fields::parse(structure.take(reserved(layer_name(layer)))));
            for (int index = 0; index < model.structure().layers[layer].direction_count(); ++index)
                set_options(model, layer, index,
                            Fields::parse(structure.take(reserved(direction_name(layer, index)))));
        });
    }
    if (structure.has(reserved("call_flags")))
        set_call_flags(model, Fields::parse(structure.take(reserved("call_flags"))));
    return model;
}

template <class Visit>
void for_each_direction(const Model &model, Visit visit) {
    const std::vector<Layer> &layers = model.structure().layers;
    for (int layer = 0; layer < std::ssize(layers); ++layer)
        for (int index = 0; index < layers[layer].direction_count(); ++index) visit(layer, index);
}

void read_weights(SafetensorsFile &file, Model &model) {
    const std::vector<int32_t> roles = constants_of(Family::role);
    for_each_direction(model, [&](int layer, int index) {
        for (const int32_t constant : roles) {
            const auto role = static_cast<Role>(constant);
            const std::string name = name_of_weights(layer, index, role);
            if (!file.has(name)) continue;
            if (is_narrow(model, layer, role))
                file.read_narrow_matrix(model, layer, index, role, name);
            else
                file.read_into(model, layer, index, role, name);
        }
    });
}

} // namespace

bool is_saved_model(const SafetensorsFile &file) {
    const auto after = file.header().metadata.lower_bound(reserved_key_prefix);
    return after != file.header().metadata.end() && after->first.starts_with(reserved_key_prefix);
}

Model read_saved_model(SafetensorsFile &file) {
    Metadata own = file.header().metadata;
    std::erase_if(own,
                  [](const auto &entry) { return !entry.first.starts_with(reserved_key_prefix); });
    Fields structure(std::move(own));
    return blame_file("the saved model", [&] {
        const int64_t version = structure.take_number(reserved("format"));
        if (version != first_format && version != second_format)
            fail(RNN_UNSUPPORTED, "it has format version ", version,
                 ", and this library reads up to version ", second_format,
                 "; use a newer librnn_c");
        const bool has_graph = version == second_format && file.has(graph_tensor);
        Model model = read_structure(structure, has_graph);
        // A bias may be absent by design, so only the count shows that one was lost.
        const int64_t tensor_count = structure.take_number(reserved("tensor_count"));
        structure.check_all_taken();
        read_weights(file, model);
        if (has_graph)
            blame_file("its graph", [&] {
                graph::PortModel ports = read_saved_graph(file, model.precision());
                check_graph(ports, model.structure());
                model.set_ports(std::move(ports));
            });
        for (const auto &[name, tensor] : file.header().tensors)
            if (!file.was_read(name))
                fail(RNN_BAD_FILE, "tensor ", in_quotes(name), " belongs to none of its layers",
                     model.has_graph() ? ", nor to its graph" : "");
        if (model.is_chain()) model.check_complete();
        if (tensor_count != std::ssize(file.header().tensors))
            fail(RNN_BAD_FILE, "it has ", file.header().tensors.size(), " of its ", tensor_count,
                 " tensors");
        return model;
    });
}

void save_model(const Model &model, const char *path) {
    if (model.is_chain()) model.check_complete();
    if (model.has_graph()) check_graph(*model.ports(), model.structure());
    model.check_fits(model.precision());
    const Structure &structure = model.structure();
    Metadata metadata = model.metadata();
    std::optional<SavedGraph> saved_graph;
    std::vector<NamedTensor> tensors;
    if (model.has_graph()) tensors = saved_graph.emplace(model).tensors();
    std::deque<std::vector<std::byte>> matrices;
    std::deque<std::vector<float>> scales;
    const graph::DataType type = graph::stored_type(model.precision());
    for_each_direction(model, [&](int layer, int index) {
        const Layer &own = structure.layers[layer];
        metadata[reserved(layer_name(layer))] = layer_text(own);
        metadata[reserved(direction_name(layer, index))] = options_text(model, layer, index);
        for (const auto &[role, weights] : model.parameters(layer, index).weights) {
            const WeightShape shape = own.weight_shape(role);
            const std::string name = name_of_weights(layer, index, role);
            if (!is_narrow(model, layer, role)) {
                tensors.push_back({name, shape.dimensions(), graph::DataType::f32,
                                   std::as_bytes(std::span(weights))});
                continue;
            }
            tensors.push_back({name, shape.dimensions(), type,
                               matrices.emplace_back(model.encoded_matrix(layer, index, role))});
            if (is_floating(type)) continue;
            std::vector<float> &own = scales.emplace_back();
            for (const Coding &coding : model.row_codings(layer, index, role))
                own.push_back(coding.scale);
            tensors.push_back({name_of_scales(name),
                               {shape.all_rows()},
                               graph::DataType::f32,
                               std::as_bytes(std::span(own))});
        }
    });
    if (model.precision() != Precision::f32)
        metadata[reserved("precision")] = precision_text(model);
    if (structure.call_flags != 0)
        metadata[reserved("call_flags")] = call_flags_text(structure.call_flags);
    metadata[reserved("format")] =
        concat(model.has_graph() || std::ranges::any_of(structure.layers, needs_second_format)
                   ? second_format
                   : first_format);
    if (model.is_chain()) {
        metadata[reserved("input_size")] = concat(structure.input_size);
        metadata[reserved("layer_count")] = concat(structure.layers.size());
    }
    metadata[reserved("tensor_count")] = concat(tensors.size());
    write_safetensors(path, std::move(tensors), std::move(metadata));
}

} // namespace rnnc
