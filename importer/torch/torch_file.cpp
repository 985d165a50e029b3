#include "importer/torch/torch_file.hpp"

#include "formats/readers.hpp"
#include "formats/torch_tensors.hpp"
#include "importer/torch/state_dicts.hpp"

#include <cstring>

namespace rnnc::importer::torch {
namespace {

struct Storages {
    std::function<std::string_view(std::string_view key)> bytes_of;
    bool is_big_endian;
    Allowance allowance; // for the tensors, since a stride of 0 makes much of little
};

// Shows tensors as a safetensors file, so that they take the way of any state dict. Each is made
// when it is read, and so those that a selection leaves out cost nothing.
class SafetensorsView {
public:
    SafetensorsView(const Tensors &tensors, Storages &storages) : storages_(storages) {
        SafetensorsHeader header;
        std::map<Tensor, std::string_view> first_keys;
        for (const auto &entry : tensors) {
            const auto &[key, tensor] = entry;
            if (valid_utf8_length(key) != key.size())
                fail(RNN_BAD_FILE, "the key ", in_quotes(key), " is not UTF-8");
            const int64_t bytes = tensor.byte_count();
            // Tied weights, in the way of safetensors.torch.save_model.
            const auto [first, is_new] = first_keys.emplace(tensor, key);
            if (!is_new && bytes != 0 && key.find('.') != std::string::npos) {
                header.metadata[key] = first->second;
                continue;
            }
            header.tensors[key] = {
                std::string(tensor.storage.dtype), tensor.shape, {size_, size_ + bytes}};
            if (bytes != 0) by_offset_[size_] = &entry;
            size_ += bytes;
            check_size("the size of its tensors", size_, 0, max_elements);
        }
        start_ = start_of_safetensors(header);
    }

    Model read_model(std::string_view selection) {
        SafetensorsFile file(
            {std::ssize(start_) + size_,
             [this](int64_t offset, std::span<char> into) { read(offset, into); }});
        // Before the library allocates what a tensor claims.
        for (const auto &[offset, entry] : by_offset_)
            Allowance(storages_.allowance).spend(entry->second.byte_count(), mention(*entry));
        return read_state_dict(file, selection);
    }

private:
    using Entry = Tensors::value_type;

    static std::string mention(const Entry &entry) {
        return concat("tensor ", in_quotes(entry.first));
    }

    // No read reaches from one tensor into the next.
    void read(int64_t offset, std::span<char> into) {
        if (into.empty()) return;
        if (offset < std::ssize(start_)) {
            start_.copy(into.data(), into.size(), offset);
            return;
        }
        const auto [first, entry] = *std::prev(by_offset_.upper_bound(offset - std::ssize(start_)));
        if (entry != last_read_) {
            const Tensor &tensor = entry->second;
            storages_.allowance.spend(tensor.byte_count(), mention(*entry));
            dense_.resize(tensor.byte_count());
            blame_file(mention(*entry), [&] {
                tensor.copy(storages_.bytes_of(tensor.storage.key), storages_.is_big_endian,
                            dense_);
            });
            last_read_ = entry;
        }
        dense_.copy(into.data(), into.size(), offset - std::ssize(start_) - first);
    }

    Storages &storages_;
    std::string start_; // all that comes before the tensors
    int64_t size_ = 0;
    std::map<int64_t, const Entry *> by_offset_;
    const Entry *last_read_ = nullptr;
    std::string dense_;
};

// Where there are several, each key starts with the place of its own.
Tensors keyed_by_path(std::span<const StateDict> dicts) {
    Tensors all;
    for (const StateDict &dict : dicts)
        for (const auto &[key, tensor] : dict.tensors)
            if (!all.emplace(dict.path + key, tensor).second)
                fail(RNN_BAD_FILE, "two of its tensors have the key ", in_quotes(dict.path + key));
    return all;
}

// The library's refusal suggests a selection, unless the tensors are of one module and need none.
std::string advice_on(const Tensors &tensors, Storages &storages) {
    try {
        SafetensorsView(tensors, storages).read_model("");
    } catch (const Error &error) {
        if (error.status() != RNN_INVALID_ARGUMENT && error.status() != RNN_UNSUPPORTED) throw;
        return error.what();
    }
    return concat("give a selection such as ", in_quotes(owner_of(tensors.begin()->first)));
}

[[noreturn]] void ask_which(std::span<const StateDict> dicts, Storages &storages) {
    constexpr size_t most_names = 8;
    std::vector<std::string> names;
    for (const StateDict &dict : dicts.first(std::min(dicts.size(), most_names)))
        names.push_back(in_quotes(dict.path));
    // They are the parts of one model, unless one is a copy, such as an average of the weights.
    const auto is_like_first = [&](const StateDict &other) {
        return std::ranges::equal(
            other.tensors, dicts.front().tensors, [](const auto &left, const auto &right) {
                return left.first == right.first && left.second.shape == right.second.shape;
            });
    };
    const bool has_copy = std::ranges::any_of(dicts.subspan(1), is_like_first);
    fail(RNN_INVALID_ARGUMENT, "the checkpoint holds ", dicts.size(),
         " state dicts, so a selection names each module after its own: ", join(names, ", "),
         has_copy ? ". For the first, " : ". For them together, ",
         advice_on(keyed_by_path(has_copy ? dicts.first(1) : dicts), storages));
}

// A lone nn.LSTM or the like has its tensors at the top, and needs no words on its forward.
void check_forward_is_known(const StateDict &dict, Storages &storages) {
    const auto is_at_top = [](const auto &entry) { return owner_of(entry.first).empty(); };
    if (dict.class_name.empty() ||
        (dict.is_torchs_own() && std::ranges::all_of(dict.tensors, is_at_top)))
        return;
    const bool is_scripted = dict.class_name.starts_with("__torch__");
    fail(RNN_INVALID_ARGUMENT, "the file is a whole ", is_scripted ? "TorchScript " : "pickled ",
         "module, ", in_quotes(dict.class_name),
         ", whose forward is code, and is never run. To keep that, export ",
         is_scripted ? "torch.jit.load(path)" : "the module",
         " with torch.onnx.export. Its weights load as a state dict",
         is_scripted ? ", which knows no batch_first and no eps" : "", ": ",
         advice_on(dict.tensors, storages));
}

// Gives each normalization the epsilon that its module has, unless the selection names one.
std::string with_epsilons(std::string_view selection, std::span<const StateDict> dicts) {
    std::vector<std::string> items;
    for (const std::string_view item : split(selection, ',')) {
        std::string &amended = items.emplace_back(item);
        const std::string ending = concat(".", split(item, ':').front());
        for (const StateDict &dict : dicts)
            for (const auto &[name, epsilon] : dict.epsilons) {
                if (!concat(".", dict.path, name).ends_with(ending) ||
                    amended.find('=') != std::string::npos)
                    continue;
                const bool is_batch_norm = dict.tensors.contains(name + ".running_mean");
                const bool has_bias = dict.tensors.contains(name + ".bias");
                if (amended.ends_with(":normalization"))
                    amended += concat("=", epsilon);
                else if (is_batch_norm || has_bias)
                    amended += concat(is_batch_norm ? ":eps=" : ":normalization=", epsilon);
            }
    }
    return join(items, ",");
}

Model read_weights(const Object &root, int64_t file_size, Storages storages,
                   std::string_view selection) {
    const std::vector<StateDict> dicts = find_state_dicts(root, file_size);
    if (selection.empty() && dicts.size() > 1) ask_which(dicts, storages);
    if (selection.empty()) check_forward_is_known(dicts.front(), storages);
    const Tensors tensors = dicts.size() == 1 ? dicts.front().tensors : keyed_by_path(dicts);
    Model model = SafetensorsView(tensors, storages).read_model(with_epsilons(selection, dicts));
    if (std::ranges::all_of(dicts, &StateDict::is_batch_first))
        model.set_call_flags(RNN_BATCH_FIRST);
    return model;
}

} // namespace

Model read_archive(Archive &archive, const std::string &folder, int64_t file_size,
                   std::string_view selection) {
    const std::string bytes = archive.read(folder + "data.pkl");
    std::string_view rest = bytes;
    const Pickle pickle(rest, file_size);
    std::map<std::string_view, std::string> unpacked;
    const auto bytes_of = [&](std::string_view key) -> std::string_view {
        if (!unpacked.contains(key)) unpacked[key] = archive.read(concat(folder, "data/", key));
        return unpacked[key];
    };
    const std::string order = folder + "byteorder";
    return read_weights(
        pickle.root(), file_size,
        {bytes_of, archive.has(order) && archive.read(order) == "big", Allowance(file_size)},
        selection);
}

// Five pickles come first: a magic number, a version, facts on the system, the object, and the keys
// of the storages. Those follow in that order, each after its number of elements.
Model read_old_format(const Source &source, std::string_view selection) {
    const std::string bytes = source.text(0, source.size);
    std::string_view rest = bytes;
    for (int skipped = 0; skipped < 3; ++skipped) const Pickle preamble(rest, source.size);
    const Pickle pickle(rest, source.size);
    const Pickle keys(rest, source.size);

    std::map<std::string_view, int64_t> element_bytes;
    for (const Object &object : pickle.objects())
        if (const std::optional<Storage> storage = as_storage(object))
            element_bytes.emplace(storage->key, storage->element_bytes);
    const auto take = [&](uint64_t count, uint64_t each) {
        if (count > rest.size() / each)
            fail(RNN_BAD_FILE,
                 "the file is cut off within its storages; copy or download it again");
        const std::string_view taken = rest.substr(0, count * each);
        rest.remove_prefix(taken.size());
        return taken;
    };
    std::map<std::string_view, std::string_view> places;
    for (const Object *key : keys.root().items) {
        const auto found = element_bytes.find(key->text);
        if (found == element_bytes.end())
            fail(RNN_BAD_FILE, "its pickle lists a storage that it does not describe");
        uint64_t count = 0;
        std::memcpy(&count, take(1, sizeof count).data(), sizeof count);
        places[key->text] = take(count, found->second);
    }
    const auto bytes_of = [&](std::string_view key) { return places[key]; };
    return read_weights(pickle.root(), source.size, {bytes_of, false, Allowance(source.size)},
                        selection);
}

} // namespace rnnc::importer::torch
