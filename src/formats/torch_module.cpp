#include "formats/torch_module.hpp"

#include "base/sizes.hpp"
#include "model/constants.hpp"

#include <algorithm>
#include <cstring>

namespace rnnc {
namespace {

std::string_view parameter_of(const TorchModule &module, std::string_view key) {
    return key.substr(module.name.empty() ? 0 : module.name.size() + 1);
}

bool is_recurrent_parameter(std::string_view parameter) {
    return std::ranges::any_of(std::array{"weight_ih", "weight_hh", "bias_ih", "bias_hh"},
                               [&](const char *start) { return parameter.starts_with(start); });
}

// Any one key is evidence of a layer, a direction or a bias; the others must then be there too.
void count_parts(TorchModule &module) {
    module.is_single_cell = true;
    for (const std::string &key : module.keys) {
        const std::string_view parameter = parameter_of(module, key);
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

void examine_recurrent(TorchModule &module, const SafetensorsFile &file) {
    count_parts(module);
    const std::string hidden_key = module.recurrent_key("weight_hh", 0, 0);
    const std::vector<int64_t> &hidden = file.matrix_shape(hidden_key);
    module.hidden_size = hidden[1];
    if (std::ranges::any_of(module.keys, [&](const std::string &key) {
            return parameter_of(module, key).starts_with("weight_hr");
        })) {
        module.projection_size = hidden[1];
        module.hidden_size = file.matrix_shape(module.recurrent_key("weight_hr", 0, 0))[1];
    }
    const int64_t gates = hidden[0] % module.hidden_size == 0 ? hidden[0] / module.hidden_size : 0;
    if (gates != 1 && gates != 3 && gates != 4)
        fail(RNN_BAD_FILE, "tensor ", in_quotes(hidden_key), " has ", hidden[0],
             " rows; expected 1, 3 or 4 gates of ", module.hidden_size, " units");
    module.kind = TorchModule::Kind::recurrent;
    module.cell = gates == 4 ? RNN_CELL_LSTM : gates == 3 ? RNN_CELL_LBR_GRU : RNN_CELL_VANILLA;
    module.input_size = file.matrix_shape(module.recurrent_key("weight_ih", 0, 0))[1];
    module.output_size = hidden[1] * module.direction_count;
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

std::string TorchModule::describe() const {
    switch (kind) {
    case Kind::recurrent:
    case Kind::linear:
        return concat(in_quotes(name), " (", kind == Kind::linear ? "dense" : constant_name(cell),
                      " ", input_size, " -> ", output_size, ")");
    case Kind::bare_matrix:
        return concat(in_quotes(name), " (a matrix of ", output_size, " x ", input_size, ")");
    case Kind::scaling: return concat(in_quotes(name), " (a vector of ", output_size, ")");
    case Kind::unknown: break;
    }
    return in_quotes(name);
}

std::vector<TorchModule> list_modules(const SafetensorsFile &file) {
    std::map<std::string, std::vector<std::string>> keys_by_module;
    for (const auto &[key, tensor] : file.header().tensors) {
        const size_t dot = key.rfind('.');
        keys_by_module[key.substr(0, dot == std::string::npos ? 0 : dot)].push_back(key);
    }
    std::vector<TorchModule> modules;
    modules.reserve(keys_by_module.size());
    for (auto &[name, keys] : keys_by_module) modules.push_back({name, std::move(keys)});
    std::ranges::sort(modules, [](const TorchModule &left, const TorchModule &right) {
        return strverscmp(left.name.c_str(), right.name.c_str()) < 0;
    });
    return modules;
}

void examine(TorchModule &module, const SafetensorsFile &file) {
    if (std::ranges::any_of(module.keys, [&](const std::string &key) {
            return is_recurrent_parameter(parameter_of(module, key));
        }))
        return examine_recurrent(module, file);

    const auto weight = file.header().tensors.find(module.key("weight"));
    if (weight == file.header().tensors.end()) return;
    module.has_bias = file.has(module.key("bias"));
    const std::vector<int64_t> &shape = weight->second.shape;
    // A batch normalization also has its running statistics.
    if (shape.size() == 1 && shape[0] != 0 && module.keys.size() == (module.has_bias ? 2 : 1)) {
        module.kind = TorchModule::Kind::scaling;
        module.input_size = module.output_size = shape[0];
    }
    if (shape.size() != 2) return;
    module.kind = module.has_bias ? TorchModule::Kind::linear : TorchModule::Kind::bare_matrix;
    module.output_size = file.matrix_shape(weight->first)[0];
    module.input_size = file.matrix_shape(weight->first)[1];
}

} // namespace rnnc
