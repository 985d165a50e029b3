#include "formats/torch_tensors.hpp"

#include "base/error.hpp"

#include <algorithm>
#include <cmath>

namespace rnnc {
namespace {

constexpr std::string_view parametrizations = "parametrizations.";

std::optional<std::string> without_ending(std::string_view text, std::string_view ending) {
    if (!text.ends_with(ending)) return std::nullopt;
    return std::string(text.substr(0, text.size() - ending.size()));
}

// "weight" for "fc.parametrizations.weight.original0".
std::optional<std::string_view> parametrized_name(std::string_view key) {
    const std::string_view parameter = parameter_of(key);
    if (!parameter.starts_with(parametrizations)) return std::nullopt;
    return split(parameter, '.')[1];
}

// Weight norm keeps one norm in all, or one for each index along a single axis.
bool are_norms_of(const std::vector<int64_t> &norms, const std::vector<int64_t> &values) {
    if (norms.empty()) return true;
    if (norms.size() != values.size()) return false;
    int kept_axes = 0;
    for (size_t axis = 0; axis < norms.size(); ++axis) {
        if (norms[axis] == 1) continue;
        if (norms[axis] != values[axis]) return false;
        ++kept_axes;
    }
    return kept_axes <= 1;
}

// Each run of `stride` values belongs to the next of the norms, in a cycle.
void scale_to_norms(std::vector<float> &values, const std::vector<float> &norms, size_t stride) {
    const auto group = [&](size_t at) { return at / stride % norms.size(); };
    std::vector<double> factors(norms.size());
    for (size_t at = 0; at < values.size(); ++at)
        factors[group(at)] += double{values[at]} * values[at];
    for (size_t at = 0; at < norms.size(); ++at) factors[at] = norms[at] / std::sqrt(factors[at]);
    for (size_t at = 0; at < values.size(); ++at)
        values[at] = static_cast<float>(values[at] * factors[group(at)]);
}

} // namespace

std::string_view owner_of(std::string_view key) {
    if (key.starts_with(parametrizations)) return {};
    const size_t end = std::min(key.find(".parametrizations."), key.rfind('.'));
    return key.substr(0, end == std::string_view::npos ? 0 : end);
}

std::string_view parameter_of(std::string_view key) {
    const size_t length = owner_of(key).size();
    return key.substr(length == 0 ? 0 : length + 1);
}

std::vector<std::string> words_in(std::string_view name) {
    std::vector<std::string> words;
    bool in_word = false;
    for (const char character : name) {
        const auto lower = static_cast<char>(character | ('a' - 'A'));
        const bool is_letter = lower >= 'a' && lower <= 'z';
        if (is_letter && !in_word) words.emplace_back();
        if (is_letter) words.back() += lower;
        in_word = is_letter;
    }
    return words;
}

bool has_word(std::string_view name, std::initializer_list<std::string_view> words) {
    const std::vector<std::string> found = words_in(name);
    return std::ranges::find_first_of(found, words) != found.end();
}

TorchTensors::TorchTensors(SafetensorsFile &file) : file_(file) {
    for (const auto &[name, entry] : file.header().tensors) recipes_[name].values.name = name;
    follow_aliases(file);
    join_masks(); // first, since the parts of a weight norm can be pruned
    join_weight_norms();
}

// save_model writes the dropped key, with the kept one as its value, among the user's own metadata.
// So a key must also look like a tensor's, which "note" or "target" does not.
void TorchTensors::follow_aliases(SafetensorsFile &file) {
    std::vector<std::string> aliases;
    for (const auto &[key, kept] : file.header().metadata)
        if (file.has(kept) && !file.has(key) &&
            (key.find('.') != std::string::npos ||
             has_word(key, {"weight", "bias", "h", "c", "hidden", "cell", "state"}))) {
            recipes_[key].values.name = kept;
            aliases.push_back(key);
        }
    for (const std::string &alias : aliases) file.remove_metadata(alias);
}

void TorchTensors::join_masks() {
    for (const std::string &mask : keys_starting_with("")) {
        const std::optional<std::string> key = without_ending(mask, "_mask");
        if (!key || has(*key)) continue;
        const std::string original = *key + "_orig";
        if (!has(mask) || !has(original) || shape(original) != shape(mask)) continue;
        recipes_[*key] = {{stored_name(original), stored_name(mask)}};
        recipes_.erase(original);
        recipes_.erase(mask);
    }
}

void TorchTensors::join_weight_norms() {
    const auto join_parts = [&](const std::string &key, const std::string &norms,
                                const std::string &values) {
        if (has(key) || !has(norms) || !has(values) || recipe(norms).norms ||
            recipe(values).norms || !are_norms_of(shape(norms), shape(values)))
            return;
        recipes_[key] = {recipe(values).values, recipe(norms).values};
        recipes_.erase(norms);
        recipes_.erase(values);
    };
    for (const std::string &norms : keys_starting_with("")) {
        if (const auto key = without_ending(norms, "_g")) join_parts(*key, norms, *key + "_v");
        const auto name = parametrized_name(norms);
        if (!name || parameter_of(norms) != concat(parametrizations, *name, ".original0")) continue;
        const std::string_view owner = owner_of(norms);
        join_parts(concat(owner, owner.empty() ? "" : ".", *name), norms,
                   norms.substr(0, norms.size() - 1) + "1");
    }
}

std::vector<std::string> TorchTensors::keys_starting_with(std::string_view prefix) const {
    std::vector<std::string> keys;
    for (auto next = recipes_.lower_bound(prefix);
         next != recipes_.end() && next->first.starts_with(prefix); ++next)
        keys.push_back(next->first);
    return keys;
}

const TorchTensors::Recipe &TorchTensors::recipe(const std::string &key) const {
    if (const auto found = recipes_.find(key); found != recipes_.end()) return found->second;
    for (const std::string &other : keys_starting_with(key + "_"))
        if (!other.starts_with(key + "_reverse"))
            fail(RNN_UNSUPPORTED, "tensor ", in_quotes(key), " is missing, and ", in_quotes(other),
                 " in its place is no whole weight norm or pruning; save the tensor that forward "
                 "computes from it under the first name");
    fail(RNN_BAD_FILE, "tensor ", in_quotes(key), " is missing");
}

const std::vector<int64_t> &TorchTensors::shape(const std::string &key) const {
    return file_.entry(stored_name(key)).shape;
}

const std::vector<int64_t> &TorchTensors::matrix_shape(const std::string &key) const {
    return file_.matrix_shape(stored_name(key));
}

std::vector<float> TorchTensors::read_masked(const Masked &tensor) const {
    std::vector<float> values = file_.read_floats(tensor.name);
    if (tensor.mask)
        std::ranges::transform(values, file_.read_floats(*tensor.mask), values.begin(),
                               std::multiplies());
    return values;
}

std::vector<float> TorchTensors::read(const std::string &key) const {
    const Recipe &parts = recipe(key);
    std::vector<float> values = read_masked(parts.values);
    if (!parts.norms) return values;
    const std::vector<int64_t> &norms_shape = file_.entry(parts.norms->name).shape;
    size_t stride = 1;
    for (size_t axis = norms_shape.size(); axis > 0 && norms_shape[axis - 1] == 1; --axis)
        stride *= shape(key)[axis - 1];
    scale_to_norms(values, read_masked(*parts.norms), stride);
    return values;
}

void TorchTensors::check_not_quantized(const std::string &key) const {
    constexpr std::array marks{"_packed_params", "_all_weight_values", "zero_point",
                               "fake_quant",     "weight_scale",       "qweight"};
    const std::string &type = file_.entry(stored_name(key)).type;
    const bool holds_codes = has_word(key, {"weight"}) && (type == "I8" || type == "U8" ||
                                                           type == "I16" || type.starts_with("F8"));
    const auto is_in_key = [&](const char *mark) { return key.find(mark) != std::string::npos; };
    if (holds_codes || std::ranges::any_of(marks, is_in_key))
        fail(RNN_UNSUPPORTED, "the state dict is quantized, as tensor ", in_quotes(key),
             holds_codes ? concat(" of dtype ", in_quotes(type)) : "",
             " shows; save the module as it was before quantization, and then narrow it with "
             "`rnn convert --precision int8`");
}

void TorchTensors::check_not_parametrized(const std::string &key) const {
    const std::string module = in_quotes(owner_of(key));
    if (const auto stem = without_ending(key, "_orig"); stem && has(*stem + "_u"))
        fail(RNN_UNSUPPORTED, "module ", module,
             " has a spectral norm, which is not applied here; ",
             "before saving, call torch.nn.utils.remove_spectral_norm(module, ",
             in_quotes(parameter_of(*stem)), ")");
    const auto name = parametrized_name(key);
    if (!name) return;
    const char *kind = key.ends_with("._u")     ? "a spectral norm"
                       : key.ends_with(".base") ? "an orthogonal parametrization"
                                                : "a parametrization other than weight norm";
    fail(RNN_UNSUPPORTED, "module ", module, " has ", kind, ", which is not applied here; ",
         "before saving, call module.eval() and "
         "torch.nn.utils.parametrize.remove_parametrizations(module, ",
         in_quotes(*name), ")");
}

} // namespace rnnc
