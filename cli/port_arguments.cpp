#include "port_arguments.hpp"

#include "files.hpp"
#include "npz.hpp"

#include <algorithm>
#include <functional>

namespace {

bool is_carried(const rnn::Port &port) { return port.carried_with.has_value(); }

std::optional<NamedValue> match(const std::string &text, const Ports &ports) {
    std::optional<NamedValue> best;
    for (size_t index = 0; index < ports.size(); ++index) {
        const std::string start = ports[index].name + '=';
        if (text.starts_with(start) && (!best || ports[index].name > ports[best->index].name))
            best = {index, text.substr(start.size())};
    }
    return best;
}

// A mistyped name must not become a file's, but a path such as rate=0.1/y.npy is no name.
bool reads_as_path(const std::string &text) {
    std::error_code absent;
    return text.find('=') == std::string::npos || std::filesystem::exists(text, absent) ||
           std::filesystem::is_directory(std::filesystem::path(text).parent_path(), absent);
}

// Where the "=" stands that has a port of each list on its two sides.
std::optional<size_t> mark_between(const std::string &text, const Ports &left, const Ports &right) {
    for (const rnn::Port &port : left)
        if (text.starts_with(port.name + '=') &&
            std::ranges::count(right, text.substr(port.name.size() + 1), &rnn::Port::name) != 0)
            return port.name.size();
    return std::nullopt;
}

void carry(rnn::Model &model, const std::string &pair) {
    const Ports inputs = model.inputs();
    const Ports outputs = model.outputs();
    if (const std::optional<size_t> mark = mark_between(pair, outputs, inputs))
        return model.carry(pair.substr(0, *mark), pair.substr(*mark + 1));
    if (const std::optional<size_t> mark = mark_between(pair, inputs, outputs))
        fail("--carry names the output first: --carry ",
             shell_word(pair.substr(*mark + 1) + '=' + pair.substr(0, *mark)));
    fail("--carry is ", in_quotes(pair), "; expected OUTPUT=INPUT, where the outputs are ",
         listing(outputs), " and the inputs are ", listing(inputs));
}

// A number alone is for the one input that is not carried.
NamedValue parse_axis(const std::string &text, const Ports &inputs) {
    if (text.find('=') != std::string::npos) return parse_named(text, inputs, "input");
    if (!rnnc::parse_number<int32_t>(text))
        fail("expected INPUT=AXIS, with an axis such as 2; the model's inputs are ",
             listing(inputs));
    return parse_named_or_file(text, inputs, "input");
}

void set_axes(rnn::Model &model, const std::string &flag, const std::vector<std::string> &arguments,
              void (rnn::Model::*set)(rnn::PortName, int32_t)) {
    const Ports inputs = model.inputs();
    std::vector<bool> is_given(inputs.size());
    for (const std::string &argument : arguments) {
        blame(rnnc::concat(flag, " ", argument), [&] {
            const auto [index, number] = parse_axis(argument, inputs);
            const std::optional<int32_t> axis = rnnc::parse_number<int32_t>(number);
            if (!axis) fail("expected the number of an axis, counted from 0");
            if (is_given[index]) fail("that input has a ", flag, " already");
            is_given[index] = true;
            (model.*set)(inputs[index].name, *axis);
        });
    }
}

} // namespace

std::string listing(const Ports &ports) {
    constexpr size_t most_names = 16;
    std::vector<std::string> names;
    for (const rnn::Port &port : ports) names.push_back(in_quotes(port.name));
    if (names.size() > most_names) {
        names.resize(most_names);
        names.emplace_back("...");
    }
    return names.empty() ? "none" : rnnc::join(names, ", ");
}

rnn::Model ModelArguments::load() const {
    rnn::Model model = load_model(path, selection);
    if (!carried.empty() && model.is_chain() && model.node_count() == 0)
        fail("--carry is for a model with ports for its states; this chain keeps its own");
    for (const std::string &pair : carried) carry(model, pair);
    set_axes(model, "--step-axis", step_axes, &rnn::Model::set_step_axis);
    set_axes(model, "--row-axis", row_axes, &rnn::Model::set_row_axis);
    return model;
}

NamedValue parse_named(const std::string &text, const Ports &ports, const char *side) {
    const std::optional<NamedValue> named = match(text, ports);
    if (!named)
        fail(in_quotes(text), " does not start with the name of an ", side,
             " and \"=\"; the model's ", side, "s are ", listing(ports));
    return *named;
}

bool is_file_alone(const std::string &text, const Ports &ports) {
    return !match(text, ports) && reads_as_path(text);
}

NamedValue parse_named_or_file(const std::string &text, const Ports &ports, const char *side) {
    if (!is_file_alone(text, ports)) {
        NamedValue named = parse_named(text, ports, side);
        if (named.value.empty()) fail(in_quotes(text), " names no file");
        return named;
    }
    const auto plain_count = std::ranges::count_if(ports, std::not_fn(is_carried));
    if (plain_count != 1)
        fail("say which ", side, " ", text, " is for, as NAME=", text, "; the model's ", side,
             "s are ", listing(ports));
    return {static_cast<size_t>(std::ranges::find_if_not(ports, is_carried) - ports.begin()), text};
}

bool has_carried(const Ports &ports) { return std::ranges::any_of(ports, is_carried); }

bool has_step_axis(const Ports &ports) {
    return std::ranges::any_of(ports,
                               [](const rnn::Port &port) { return port.step_axis.has_value(); });
}

bool has_axes(const Ports &ports) {
    return std::ranges::any_of(
        ports, [](const rnn::Port &port) { return port.step_axis || port.row_axis; });
}

Ports results_among(Ports outputs) {
    if (!std::ranges::all_of(outputs, is_carried)) std::erase_if(outputs, is_carried);
    return outputs;
}

bool uses_ports(const rnn::Model &model, const std::string &first_input,
                const PortArguments &arguments) {
    if (!model.is_chain() || !arguments.inputs.empty() || !arguments.shapes.empty()) return true;
    const Ports inputs = model.inputs();
    if (has_carried(inputs) || has_axes(inputs) || is_npz_file(first_input)) return true;
    std::error_code absent;
    return !std::filesystem::exists(first_input, absent) && !is_file_alone(first_input, inputs);
}

void require_chain(const rnn::Model &model, std::string_view what) {
    if (model.is_chain()) return;
    const std::string reason = why_no_chain(model);
    fail(what, " needs a chain of layers, and this model is a graph that is no chain",
         reason.empty() ? "" : ", since ", reason);
}

// The library tells it only when it refuses what a chain alone can do.
std::string why_no_chain(const rnn::Model &model) {
    constexpr std::string_view introduction = "It is none since ";
    try {
        const rnn::Plan plan(rnn::Engine(), model, {.training = true});
    } catch (const rnn::Error &error) {
        const std::string_view message = error.what();
        if (const size_t at = message.find(introduction); at != std::string_view::npos)
            return std::string(message.substr(at + introduction.size()));
    }
    return "";
}

std::string declared_shape_text(const std::vector<int64_t> &shape) {
    std::vector<std::string> sizes(shape.size());
    std::ranges::transform(shape, sizes.begin(), [](int64_t size) {
        return size == rnn::open_size ? "any" : std::to_string(size);
    });
    return rnnc::shape_text(sizes);
}

std::string shell_word(std::string_view text) {
    const auto is_plain = [](unsigned char byte) {
        return std::isalnum(byte) != 0 ||
               std::string_view("_-+=.,:/@%").find(byte) != std::string::npos;
    };
    if (std::ranges::all_of(text, is_plain)) return std::string(text);
    if (rnnc::escaped(text) == text && text.find('\'') == std::string::npos)
        return rnnc::concat("'", text, "'");
    // Within $'...' the shell undoes the escapes in which hidden characters are printed.
    std::string quoted;
    for (const char byte : text) {
        if (byte == '\\' || byte == '\'') quoted += '\\';
        quoted += byte;
    }
    return rnnc::concat("$'", rnnc::escaped(quoted), "'");
}
