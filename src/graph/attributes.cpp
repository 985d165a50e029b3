#include "graph/attributes.hpp"

#include "graph/value.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

// Of one that was written as text.
bool can_hold(const Attribute &attribute, Attribute::Type type) {
    using enum Attribute::Type;
    const size_t count = type == integer || type == integers ? attribute.integers.size()
                         : type == number || type == numbers ? attribute.numbers.size()
                                                             : attribute.texts.size();
    return type != tensor && count == attribute.texts.size() && (type >= numbers || count == 1);
}

struct NamedActivation {
    std::string_view name;
    ActivationKind kind;
    int parameter_count;
};

constexpr auto activations = std::to_array<NamedActivation>({
    {"Relu", ActivationKind::relu, 0},
    {"Tanh", ActivationKind::tanh, 0},
    {"Sigmoid", ActivationKind::sigmoid, 0},
    {"Softsign", ActivationKind::softsign, 0},
    {"Softplus", ActivationKind::softplus, 0},
    {"LeakyRelu", ActivationKind::leaky_relu, 1},
    {"ThresholdedRelu", ActivationKind::thresholded_relu, 1},
    {"Elu", ActivationKind::elu, 1},
    {"Affine", ActivationKind::affine, 2},
    {"ScaledTanh", ActivationKind::scaled_tanh, 2},
    {"HardSigmoid", ActivationKind::hard_sigmoid, 2},
});

// ONNX Runtime takes the names in any case, and so exporters write them.
const NamedActivation &activation_named(std::string_view name) {
    const auto in_lower_case = [](char letter) {
        return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
    };
    for (const NamedActivation &each : activations)
        if (std::ranges::equal(each.name, name, {}, in_lower_case, in_lower_case)) return each;
    refuse("it has the activation ", in_quotes(name), ", which ONNX does not define");
}

// The specification hands the values out in turn, to the activations that take one. Some writers
// give one to every activation, so a list with values to spare must read the same both ways.
void take_parameters(const Attributes &attributes, int parameter,
                     std::span<const NamedActivation> named, std::span<Activation> chosen) {
    const char *name = parameter == 0 ? "activation_alpha" : "activation_beta";
    const Attribute *given = attributes.take(name, Attribute::Type::numbers);
    const std::span<const float> values =
        given != nullptr ? given->numbers : std::span<const float>();
    size_t next = 0;
    bool is_ambiguous = false;
    for (size_t index = 0; index < named.size(); ++index) {
        if (named[index].parameter_count <= parameter) continue;
        if (next == values.size()) {
            if (named[index].kind == ActivationKind::scaled_tanh)
                reject("its ScaledTanh lacks an ", name, ", which has no default");
            continue;
        }
        is_ambiguous |= index >= values.size() || values[index] != values[next];
        (parameter == 0 ? chosen[index].alpha : chosen[index].beta) = values[next++];
    }
    if (next < values.size() && is_ambiguous)
        refuse("its ", name, " has ", values.size(), " values for the ", next,
               " activations that take one, so it is not clear which are meant");
}

void take_activations(const Attributes &attributes, RecurrentSettings &settings) {
    std::vector<int32_t> keys{RNN_LAYER_GATE_ACTIVATION, RNN_LAYER_CANDIDATE_ACTIVATION};
    if (attributes.node.is("RNN")) keys.clear();
    if (!attributes.node.is("GRU")) keys.push_back(RNN_LAYER_OUTPUT_ACTIVATION);
    const size_t count = keys.size() * settings.direction_count();
    std::vector<NamedActivation> named;
    if (const Attribute *given = attributes.take("activations", Attribute::Type::texts)) {
        // An RNN's default list has two, whatever its direction.
        const bool is_doubled =
            count == 1 && given->texts.size() == 2 && given->texts[0] == given->texts[1];
        if (given->texts.size() != count && !is_doubled)
            reject("it has ", given->texts.size(), " activations; expected ", count);
        for (size_t index = 0; index < count; ++index)
            named.push_back(activation_named(given->texts[index]));
    }
    std::vector<Activation> chosen;
    chosen.reserve(named.size());
    for (const NamedActivation &each : named) chosen.emplace_back(each.kind);
    for (const int parameter : {0, 1}) take_parameters(attributes, parameter, named, chosen);
    for (size_t index = 0; index < chosen.size(); ++index)
        add_activation(settings.options, static_cast<int>(index / keys.size()),
                       keys[index % keys.size()], chosen[index]);
}

Direction take_direction(const Attributes &attributes) {
    const std::string_view name = attributes.take_text("direction", "forward");
    if (name == "forward") return Direction::forward;
    if (name == "reverse") return Direction::reverse;
    if (name == "bidirectional") return Direction::concat;
    reject("its direction is ", in_quotes(name), "; expected forward, reverse or bidirectional");
}

int32_t take_cell(const Attributes &attributes) {
    if (attributes.node.operator_name.ends_with("LSTM")) return RNN_CELL_LSTM;
    if (attributes.node.is("RNN")) return RNN_CELL_VANILLA;
    return attributes.take_integer("linear_before_reset", 0) != 0 ? RNN_CELL_LBR_GRU : RNN_CELL_GRU;
}

} // namespace

const Attribute *Attributes::take(std::string_view name, Attribute::Type type) const {
    const Attribute *attribute = node.attribute(name);
    if (attribute == nullptr) return nullptr;
    if (attribute->type == Attribute::Type::any ? !can_hold(*attribute, type)
                                                : attribute->type != type)
        reject("its attribute ", in_quotes(name), " has the wrong type");
    return attribute;
}

int64_t Attributes::take_integer(std::string_view name, std::optional<int64_t> otherwise) const {
    if (const Attribute *given = take(name, Attribute::Type::integer))
        return given->integers.empty() ? 0 : given->integers.back();
    if (!otherwise) reject("it lacks its attribute ", in_quotes(name));
    return *otherwise;
}

bool Attributes::take_flag(std::string_view name, bool otherwise) const {
    const int64_t value = take_integer(name, otherwise ? 1 : 0);
    if (value != 0 && value != 1) reject("its ", name, " is ", value, "; expected 0 or 1");
    return value == 1;
}

float Attributes::take_number(std::string_view name, float otherwise) const {
    const Attribute *given = take(name, Attribute::Type::number);
    if (given == nullptr) return otherwise;
    return given->numbers.empty() ? 0 : given->numbers.back();
}

std::string_view Attributes::take_text(std::string_view name, std::string_view otherwise) const {
    const Attribute *given = take(name, Attribute::Type::text);
    if (given == nullptr) return otherwise;
    return given->texts.empty() ? "" : std::string_view(given->texts.back());
}

std::optional<Shape> Attributes::take_integers(std::string_view name) const {
    const Attribute *given = take(name, Attribute::Type::integers);
    return given != nullptr ? std::optional<Shape>(given->integers) : std::nullopt;
}

size_t Attributes::take_choice(std::string_view name,
                               std::initializer_list<std::string_view> choices) const {
    const std::string_view text = take_text(name, *choices.begin());
    const auto *found = std::ranges::find(choices, text);
    if (found == choices.end())
        refuse("its ", name, " is ", in_quotes(text), "; expected one of ", join(choices, ", "));
    return found - choices.begin();
}

void add_activation(std::vector<LayerOption> &options, int direction_index, int32_t key,
                    const Activation &activation) {
    const std::array<double, 3> values{static_cast<double>(activation.kind), activation.alpha,
                                       activation.beta};
    for (int field = 0; field <= activation.parameter_count(); ++field)
        options.push_back({direction_index, key + field, values.at(field)});
}

RecurrentSettings::RecurrentSettings(const Attributes &attributes, int64_t units)
    : unit_count(attributes.take_integer("hidden_size", units)), cell(take_cell(attributes)),
      gate_count(cell == RNN_CELL_LSTM      ? 4
                 : cell == RNN_CELL_VANILLA ? 1
                                            : 3),
      direction(take_direction(attributes)), is_batch_first(attributes.take_flag("layout")) {
    check_size("its hidden_size", unit_count, 1, max_width);
    take_activations(attributes, *this);
    options.push_back(
        {RNN_ALL_DIRECTIONS, RNN_LAYER_CLIP, attributes.take_number("clip", INFINITY)});
    if (cell == RNN_CELL_LSTM && attributes.take_flag("input_forget"))
        options.push_back({RNN_ALL_DIRECTIONS, RNN_LAYER_COUPLED_GATES, 1});
}

} // namespace rnnc::graph
