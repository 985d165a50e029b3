#include "importer/torch/state_dicts.hpp"

#include "base/sizes.hpp"
#include "formats/torch_tensors.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_set>

namespace rnnc::importer::torch {
namespace {

using Kind = Object::Kind;

constexpr int64_t max_tensors = 65535;
constexpr int64_t max_key_bytes = 1024;
constexpr int64_t max_module_depth = 64;
// A checkpoint has its state dicts near the top. What lies deeper is not looked at.
constexpr int max_checkpoint_depth = 4;

bool is_packed(std::string_view key) {
    return key.find("_packed_params") != std::string_view::npos ||
           key.find("_all_weight_values") != std::string_view::npos;
}

// This tells a module's tensors from an optimizer's, and from a checkpoint's losses and seeds.
bool is_parameter(std::string_view key) {
    const std::string_view last = key.substr(key.rfind('.') + 1);
    return last == "weight" || last == "bias" || last.starts_with("weight_") ||
           last.starts_with("bias_") || last.starts_with("original") || is_packed(key);
}

bool is_scripted(const Object &object) {
    return object.is(Kind::call) && object.callable->full_name().starts_with("__torch__.");
}

std::string class_of(const Object &module) {
    // The old format keeps a class's source beside its name.
    const Object &type = *module.callable;
    return (type.is(Kind::persistent) ? type.argument(1) : type).full_name();
}

class Finder {
public:
    Finder(const Object &root, int64_t file_size)
        : seen_{&root}, most_work_(2 * most_instructions(file_size)) {}

    void search(const Object &object, const std::string &path, int depth) {
        const auto enter = [&](const auto &key, const Object &value) {
            const bool holds_more = !value.items.empty() || value.state != nullptr;
            if (depth < max_checkpoint_depth && holds_more && seen_.insert(&value).second)
                search(value, concat(path, key, "."), depth + 1);
        };
        if (is_module(object)) return add_whole_module(object, path);
        if (object.is(Kind::sequence))
            for (size_t index = 0; index < object.items.size(); ++index)
                enter(index, *object.items[index]);
        add_plain(object, path);
        for_each_pair(object, enter);
    }

    std::vector<StateDict> found;

private:
    // Objects may be shared, so the work is counted, and not the objects.
    void count_work(const Object &object) {
        work_ += 1 + std::ssize(object.items);
        check_size("the number of entries that are searched for weights", work_, 0, most_work_);
    }

    template <class Visit>
    void for_each_pair(const Object &dict, Visit visit) {
        if (!dict.is(Kind::dict) && !dict.is(Kind::call)) return;
        count_work(dict);
        for (size_t at = 0; at + 1 < dict.items.size(); at += 2) {
            const Object &key = *dict.items[at];
            if (key.is(Kind::integer)) visit(concat(key.integer), *dict.items[at + 1]);
            if (key.is(Kind::text) && std::ssize(key.text) <= max_key_bytes)
                visit(key.text, *dict.items[at + 1]);
        }
    }

    bool is_module(const Object &object) {
        if (!object.is(Kind::call) || object.state == nullptr) return false;
        count_work(*object.state);
        return is_scripted(object) || !object.state->value_of("_modules").is(Kind::other);
    }

    void add_tensor(Tensors &tensors, const std::string &key, const Object &value) {
        std::optional<Tensor> tensor = as_tensor(value);
        if (!tensor && is_packed(key)) tensor = quantized_tensor();
        if (!tensor) return;
        check_size("the number of tensors", ++tensor_count_, 0, max_tensors);
        check_size("the length of a tensor's key", std::ssize(key), 0, max_key_bytes);
        tensors.insert_or_assign(key, std::move(*tensor));
    }

    void add_plain(const Object &dict, const std::string &path) {
        bool has_parameters = false;
        for_each_pair(dict, [&](std::string_view key, const Object &value) {
            has_parameters |= is_parameter(key) && (is_packed(key) || as_tensor(value));
        });
        if (!has_parameters) return;
        Tensors &tensors = found.emplace_back(StateDict{path}).tensors;
        for_each_pair(dict, [&](std::string_view key, const Object &value) {
            add_tensor(tensors, std::string(key), value);
        });
    }

    void add_whole_module(const Object &module, const std::string &path) {
        StateDict dict{path, {}, class_of(module)};
        layouts_.clear();
        add_attributes(dict, module, "", 0);
        // A selection needs a name for a module that is all there is, unless its class says all.
        const auto is_at_top = [](const auto &entry) { return owner_of(entry.first).empty(); };
        if (!dict.is_torchs_own() && std::ranges::all_of(dict.tensors, is_at_top)) {
            dict.tensors.clear();
            add_attributes(dict, module, "module.", 0);
        }
        dict.is_batch_first = layouts_ == std::set{true};
        if (!dict.tensors.empty() && !dict.class_name.starts_with("torch.nn.modules.loss."))
            found.push_back(std::move(dict));
    }

    // TorchScript has all of a module's attributes in one dict, and Python three dicts among them.
    void add_attributes(StateDict &dict, const Object &module, const std::string &prefix,
                        int64_t depth) {
        check_size("the depth of its modules", depth, 0, max_module_depth);
        check_size("the length of a module's name", std::ssize(prefix), 0, max_key_bytes);
        check_size("the number of modules", ++module_count_, 0, max_tensors);
        const auto add = [&](std::string_view name, const Object &value) {
            if (is_module(value) && !is_packed(name))
                add_attributes(dict, value, concat(prefix, name, "."), depth + 1);
            else
                add_tensor(dict.tensors, concat(prefix, name), value);
        };
        for_each_pair(*module.state, [&](std::string_view name, const Object &value) {
            if (name == "batch_first") layouts_.insert(value.integer != 0);
            if (value.is(Kind::number) && !prefix.empty())
                dict.epsilons[prefix.substr(0, prefix.size() - 1)] =
                    std::bit_cast<double>(value.integer);
            if (is_scripted(module))
                add(name, value);
            else if (name == "_parameters" || name == "_buffers" || name == "_modules")
                for_each_pair(value, add);
        });
    }

    std::unordered_set<const Object *> seen_;
    int64_t most_work_;
    std::set<bool> layouts_;
    int64_t work_ = 0;
    int64_t tensor_count_ = 0;
    int64_t module_count_ = 0;
};

std::string describe(const Object &root) {
    constexpr size_t most_keys = 8;
    if (as_tensor(root)) return "one tensor";
    std::vector<std::string> keys;
    if (root.is(Kind::dict) || root.is(Kind::call))
        for (size_t at = 0; at < root.items.size() && keys.size() < most_keys; at += 2)
            keys.push_back(in_quotes(root.items[at]->text));
    if (!keys.empty()) return concat("a dict with the keys ", join(keys, ", "));
    return root.is(Kind::call) ? concat("an object of ", in_quotes(class_of(root))) : "no tensors";
}

} // namespace

std::vector<StateDict> find_state_dicts(const Object &root, int64_t file_size) {
    Finder finder(root, file_size);
    finder.search(root, "", 0);
    if (finder.found.empty() && is_scripted(root))
        fail(RNN_UNSUPPORTED,
             "the file is a TorchScript module whose weights were frozen into its code; in Python, "
             "torch.onnx.export(torch.jit.load(path), example_inputs, new_path, dynamo=False) "
             "makes ONNX of it");
    if (finder.found.empty())
        fail(RNN_BAD_FILE, "the file is from torch.save, but holds ", describe(root),
             ", and no module's weights; write those with torch.save(module.state_dict(), path)");
    return std::move(finder.found);
}

} // namespace rnnc::importer::torch
