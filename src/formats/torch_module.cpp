#include "formats/torch_module.hpp"

#include "base/heap_sort.hpp"
#include "base/sizes.hpp"
#include "formats/torch_cells.hpp"
#include "model/constants.hpp"

#include <algorithm>

namespace rnnc {
namespace {

using Kind = TorchModule::Kind;

// A name's first run of digits without its leading zeros, or else its first character.
std::string_view take_piece(std::string_view &name) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    std::string_view piece = name.substr(0, std::max<size_t>(digits, 1));
    name.remove_prefix(piece.size());
    while (piece.size() > 1 && piece.front() == '0') piece.remove_prefix(1);
    return piece;
}

// As people count: "layers.9" comes before "layers.10".
bool comes_before(std::string_view left, std::string_view right) {
    const auto is_number = [](std::string_view piece) {
        return piece[0] >= '0' && piece[0] <= '9';
    };
    const bool breaks_tie = left < right;
    while (!left.empty() && !right.empty()) {
        const std::string_view one = take_piece(left);
        const std::string_view other = take_piece(right);
        if (one.size() != other.size() && is_number(one) && is_number(other))
            return one.size() < other.size();
        if (one != other) return one < other;
    }
    return left.empty() && right.empty() ? breaks_tie : left.empty();
}

bool is_recurrent_parameter(std::string_view parameter) {
    return std::ranges::any_of(std::array{"weight_ih", "weight_hh", "bias_ih", "bias_hh"},
                               [&](const char *start) { return parameter.starts_with(start); });
}

// Any one key is evidence of a layer, a direction or a bias; the others must then be there too.
void count_parts(TorchModule &module) {
    module.is_single_cell = true;
    for (const std::string &key : module.keys) {
        const std::string_view parameter = parameter_of(key);
        if (!is_recurrent_parameter(parameter)) continue;
        const std::vector<std::string_view> words = split(parameter, '_');
        module.has_bias |= words[0] == "bias";
        if (words.size() < 3 || !words[2].starts_with('l')) continue;
        module.is_single_cell = false;
        if (const auto layer = parse_number<uint16_t>(words[2].substr(1)))
            module.layer_count = std::max(module.layer_count, *layer + 1);
        if (words.back() == "reverse") module.direction_count = 2;
    }
}

void use_recurrent_tensors(TorchModule &module, const TorchTensors &tensors, int64_t rows) {
    const int64_t width = module.state_size(Role::initial_hidden);
    for (int layer = 0; layer < module.layer_count; ++layer)
        for (int direction = 0; direction < module.direction_count; ++direction) {
            const auto use = [&](const char *parameter, const std::vector<int64_t> &shape) {
                use_tensor(module, tensors, module.recurrent_key(parameter, layer, direction),
                           shape);
            };
            use("weight_ih", {rows, layer == 0 ? module.input_size : module.output_size});
            use("weight_hh", {rows, width});
            if (module.has_bias) use("bias_ih", {rows});
            if (module.has_bias) use("bias_hh", {rows});
            if (module.projection_size != 0) use("weight_hr", {width, module.hidden_size});
        }
}

void examine_recurrent(TorchModule &module, const TorchTensors &tensors) {
    count_parts(module);
    const std::string hidden_key = module.recurrent_key("weight_hh", 0, 0);
    const std::vector<int64_t> &hidden = tensors.matrix_shape(hidden_key);
    module.hidden_size = hidden[1];
    if (std::ranges::any_of(module.keys, [&](const std::string &key) {
            return parameter_of(key).starts_with("weight_hr");
        })) {
        module.projection_size = hidden[1];
        module.hidden_size = tensors.matrix_shape(module.recurrent_key("weight_hr", 0, 0))[1];
    }
    const int64_t gates = hidden[0] % module.hidden_size == 0 ? hidden[0] / module.hidden_size : 0;
    if (gates != 1 && gates != 3 && gates != 4)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(hidden_key), " has ", hidden[0],
             " rows; expected 1, 3 or 4 gates of ", module.hidden_size, " units");
    module.kind = Kind::recurrent;
    module.cell = gates == 4 ? RNN_CELL_LSTM : gates == 3 ? RNN_CELL_LBR_GRU : RNN_CELL_VANILLA;
    module.input_size = tensors.matrix_shape(module.recurrent_key("weight_ih", 0, 0))[1];
    module.output_size = hidden[1] * module.direction_count;
    use_recurrent_tensors(module, tensors, hidden[0]);
}

void examine_feed_forward(TorchModule &module, const TorchTensors &tensors) {
    const auto has = [&](const char *parameter) { return tensors.has(module.key(parameter)); };
    const bool has_statistics = has("running_mean") && has("running_var");
    if (!has_statistics && !has("weight")) return;
    const std::string key = module.key(has_statistics ? "running_mean" : "weight");
    const std::vector<int64_t> &shape = tensors.shape(key);
    module.has_bias = has("bias");
    // A layer normalization over two axes has a matrix for a bias too.
    if (shape.size() == 2 && module.has_bias && tensors.shape(module.key("bias")) == shape) return;
    if (shape.size() == 1 && shape[0] != 0)
        module.kind = has_statistics ? Kind::batch_norm : Kind::scaling;
    else if (shape.size() == 2 && !has_statistics)
        module.kind = module.has_bias ? Kind::linear : Kind::bare_matrix;
    else
        return;
    module.output_size = shape[0];
    module.input_size = module.is_matrix() ? tensors.matrix_shape(key)[1] : shape[0];

    module.used_keys.insert(key);
    if (module.has_bias) use_tensor(module, tensors, module.key("bias"), {shape[0]});
    if (!has_statistics) return;
    use_tensor(module, tensors, module.key("running_var"), shape);
    if (has("weight") || module.has_bias) use_tensor(module, tensors, module.key("weight"), shape);
    if (has("num_batches_tracked")) module.used_keys.insert(module.key("num_batches_tracked"));
}

} // namespace

std::string TorchModule::key(std::string_view parameter) const {
    return concat(name, name.empty() ? "" : ".", parameter);
}

std::string TorchModule::recurrent_key(std::string_view parameter, int layer,
                                       int direction_index) const {
    if (is_single_cell) return key(parameter);
    return concat(key(parameter), "_l", layer, direction_index == 1 ? "_reverse" : "");
}

std::vector<std::string> TorchModule::keys_within(const TorchTensors &tensors) const {
    return name.empty() ? keys : tensors.keys_starting_with(key(""));
}

int64_t TorchModule::state_size(Role state) const {
    if (!is_of_torch_nn()) return 0;
    if (state == Role::initial_hidden) return output_size / direction_count;
    return cell == RNN_CELL_LSTM ? hidden_size : 0;
}

bool TorchModule::takes_as_state(Role state, std::span<const int64_t> shape) const {
    if (shape.empty() || shape.back() == 0 || shape.back() != state_size(state)) return false;
    std::vector<int64_t> leading(shape.begin(), shape.end() - 1);
    while (!leading.empty() && leading.back() == 1) leading.pop_back(); // a batch of one row
    using Sizes = std::vector<int64_t>;
    return leading.empty() || leading == Sizes{int64_t{layer_count} * direction_count} ||
           leading == Sizes{layer_count, direction_count};
}

std::string TorchModule::describe() const {
    switch (kind) {
    case Kind::recurrent:
    case Kind::linear:
        return concat(in_quotes(name), " (", kind == Kind::linear ? "dense" : constant_name(cell),
                      " ", input_size, " -> ", output_size, ")");
    case Kind::bare_matrix:
        return concat(in_quotes(name), " (a matrix of ", output_size, " x ", input_size, ")");
    case Kind::scaling: return concat(in_quotes(name), " (a vector of ", output_size, ")");
    case Kind::batch_norm:
        return concat(in_quotes(name), " (a batch normalization of ", output_size, ")");
    case Kind::unknown: break;
    }
    return in_quotes(name);
}

void use_tensor(TorchModule &module, const TorchTensors &tensors, const std::string &key,
                const std::vector<int64_t> &shape) {
    if (tensors.shape(key) != shape)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(key), " is ", shape_text(tensors.shape(key)),
             "; expected ", shape_text(shape), " for ", module.describe());
    module.used_keys.insert(key);
}

std::vector<TorchModule> list_modules(const TorchTensors &tensors) {
    std::map<std::string, std::vector<std::string>> keys_by_module;
    for (const std::string &key : tensors.keys_starting_with(""))
        keys_by_module[cell_around(tensors, key).value_or(std::string(owner_of(key)))].push_back(
            key);
    std::vector<TorchModule> modules;
    modules.reserve(keys_by_module.size());
    for (auto &[name, keys] : keys_by_module) modules.push_back({name, std::move(keys)});
    heap_sort(modules, [](const TorchModule &left, const TorchModule &right) {
        return comes_before(left.name, right.name);
    });
    return modules;
}

void examine(TorchModule &module, const TorchTensors &tensors) {
    for (const std::string &key : module.keys) tensors.check_not_parametrized(key);
    if (read_reference_cell(module, tensors, nullptr)) return;
    const bool is_recurrent = std::ranges::any_of(module.keys, [](const std::string &key) {
        return is_recurrent_parameter(parameter_of(key));
    });
    (is_recurrent ? examine_recurrent : examine_feed_forward)(module, tensors);
}

std::string abridged(std::vector<std::string> items) {
    constexpr size_t most = 12;
    if (items.size() > most) {
        items[most] = concat("and ", items.size() - most, " more");
        items.resize(most + 1);
    }
    return join(items, ", ");
}

std::string describe_modules(const std::vector<TorchModule> &modules) {
    std::vector<std::string> descriptions(modules.size());
    std::ranges::transform(modules, descriptions.begin(), &TorchModule::describe);
    return abridged(std::move(descriptions));
}

} // namespace rnnc
