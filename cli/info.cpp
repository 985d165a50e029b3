#include "state_pairs.hpp"
#include "step_axes.hpp"

#include <algorithm>
#include <iostream>
#include <utility>

namespace {

void show_devices() {
    const rnn::Engine cpu;
    std::cout << "librnn_c " << rnn::version() << '\n'
              << "cpu: " << rnnc::escaped(cpu.describe()) << "\ninstruction sets:";
    for (const rnn::Isa isa : rnn::constants<rnn::Isa>())
        if (isa != rnn::Isa::best && isa <= cpu.max_isa())
            std::cout << ' ' << rnn::name(isa) << (isa == cpu.default_isa() ? " (default)" : "");
    std::cout << '\n';

    const int32_t count = rnn::Engine::count(rnn::EngineKind::opencl);
    // With no device, the refusal of the first says what to install.
    for (int32_t index = 0; index < std::max(count, 1); ++index) {
        std::string description;
        try {
            description = rnn::Engine(rnn::EngineKind::opencl, index).describe();
        } catch (const rnn::Error &error) {
            description = error.what();
        }
        std::cout << "opencl:" << (count == 0 ? " none; " : std::to_string(index) + ": ")
                  << rnnc::escaped(description) << '\n';
    }
}

void show_direction(const rnn::Model &model, int32_t layer, int32_t direction_index) {
    std::cout << "    weights:";
    for (const rnn::Role role : rnn::constants<rnn::Role>())
        if (model.has_weights(layer, direction_index, role)) std::cout << ' ' << rnn::name(role);
    const char *heading = "\n    options:";
    for (const auto &[name, value] : model.layer_settings(layer, direction_index)) {
        std::cout << std::exchange(heading, "") << ' ' << name << '=';
        if (const auto *activation = std::get_if<rnn::Activation>(&value))
            std::cout << rnn::name(*activation);
        else
            std::cout << std::get<double>(value);
    }
    std::cout << '\n';
}

void show_layer(const rnn::Model &model, int32_t index) {
    const rnn::Layer layer = model.layer(index);
    std::cout << "layer " << index << ": "
              << (layer.cell ? rnn::name(*layer.cell) : rnn::name(layer.kind)) << ' '
              << layer.input_size << " -> " << layer.output_size;
    if (layer.direction)
        std::cout << ", " << rnn::name(*layer.direction) << ", " << layer.hidden_size << " units";
    std::cout << '\n';
    for (int32_t direction_index = 0; direction_index < layer.direction_count; ++direction_index) {
        if (direction_index == 1) std::cout << "  reverse half:\n";
        show_direction(model, index, direction_index);
    }
}

void show_metadata(const rnn::Model &model) {
    constexpr size_t longest = 103;
    for (const std::string &key : model.metadata_keys())
        std::cout << "metadata " << rnnc::escaped(key, longest) << ": "
                  << rnnc::escaped(model.metadata(key).value_or(""), longest) << '\n';
}

void show_side(const Ports &ports, const char *side, const char *carried) {
    for (const rnn::Port &port : ports)
        std::cout << side << " port " << rnnc::escaped(port.name) << ": " << rnn::name(port.type)
                  << (port.shape ? rnnc::concat(" ", declared_shape_text(*port.shape))
                                 : " of any shape")
                  << (port.carried_with ? carried + rnnc::escaped(*port.carried_with) : "")
                  << (port.step_axis ? rnnc::concat(", steps on axis ", *port.step_axis) : "")
                  << (port.row_axis ? rnnc::concat(", rows on axis ", *port.row_axis) : "") << '\n';
}

void show_ports(const rnn::Model &model) {
    show_side(model.inputs(), "input", ", carried from ");
    show_side(model.outputs(), "output", ", carried to ");
    if (const std::vector<StatePair> pairs = likely_states(model); !pairs.empty())
        std::cout << "these look like states: " << carry_flags(pairs) << '\n';
    if (model.node_count() != 0) std::cout << "nodes: " << model.node_count() << '\n';
}

// The plan's description lists its nodes.
void show_graph(const rnn::Model &model) {
    const std::string reason = why_no_chain(model);
    std::cout << "a graph that is no chain of layers" << (reason.empty() ? "" : ", since ")
              << rnnc::escaped(reason) << "\nparameters: " << model.parameter_count()
              << "\nprecision: " << rnn::name(model.precision()) << '\n';
}

void show_chain(const rnn::Model &model) {
    const auto has = [&](rnn::CallFlags flag) { return rnn::has_any(model.call_flags(), flag); };
    if (const std::optional<int64_t> vocabulary = model.vocabulary_size())
        std::cout << "input: a token id below " << *vocabulary;
    else
        std::cout << "input: width " << model.input_size();
    std::cout << (model.uses_attention() ? ", with attention" : "") << "\noutput: width "
              << model.output_size()
              << (has(rnn::CallFlags::last_step)     ? ", at the last step"
                  : has(rnn::CallFlags::final_state) ? ", from the final state"
                                                     : ", at every step")
              << "\nlayout: "
              << (has(rnn::CallFlags::batch_first) ? "[batch, steps]" : "[steps, batch]")
              << "\nparameters: " << model.parameter_count()
              << "\nprecision: " << rnn::name(model.precision()) << '\n';
}

void show_trials(const ModelArguments &arguments, const rnn::Model &model) {
    const std::vector<Trial> trials = try_step_axes(arguments, model);
    const auto has = [&](Trial::Outcome outcome) {
        return std::ranges::count(trials, outcome, &Trial::outcome) != 0;
    };
    if (has(Trial::Outcome::streams))
        std::cout << "yes, with " << trials.front().advice();
    else if (has_carried(model.inputs()))
        std::cout << "a frame in each call, with its carried states";
    else if (!likely_states(model).empty())
        std::cout << "perhaps a frame in each call, if its states are carried";
    else if (has(Trial::Outcome::undecided))
        std::cout << "perhaps, with " << trials.front().advice();
    else if (has(Trial::Outcome::refused))
        std::cout << "no";
    else
        std::cout << "no axis looks like time; name one with --step-axis INPUT=AXIS, or export the "
                     "model with its steps left open";
    std::cout << '\n';
    for (const Trial &trial : trials)
        std::cout << "  " << trial.flags << ": " << rnnc::escaped(trial.describe()) << '\n';
}

// Returns false if the model's axes leave it without a plan.
bool show_streaming(const ModelArguments &arguments, const rnn::Model &model) {
    std::cout << "streams in chunks: ";
    if (has_step_axis(model.inputs())) {
        const Trial trial = try_stream(model);
        std::cout << rnnc::escaped(trial.describe())
                  << (trial.delay != 0 ? "; chunks need " + trial.advice() : "") << '\n';
        return trial.outcome != Trial::Outcome::refused;
    }
    if (model.is_chain())
        std::cout << (model.is_forward_only() ? "yes"
                                              : "no, since " + why_chain_cannot_stream(model))
                  << '\n';
    else
        show_trials(arguments, model);
    return true;
}

} // namespace

void show_info(const ModelArguments &model_arguments, const PlanArguments &plan_arguments) {
    if (model_arguments.path.empty()) return show_devices();
    const rnn::Model model = model_arguments.load();
    if (model.is_chain())
        show_chain(model);
    else
        show_graph(model);
    const bool has_plan = show_streaming(model_arguments, model);
    for (int32_t layer = 0; layer < model.layer_count(); ++layer) show_layer(model, layer);
    show_ports(model);
    show_metadata(model);
    if (has_plan) std::cout << "\nplan: " << plan_arguments.compile(model).describe();
}
