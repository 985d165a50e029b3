#include "importer/keras/weight_file.hpp"

#include <algorithm>

namespace rnnc::importer::keras {
namespace {

SafetensorsFile as_safetensors(const std::string &bytes) {
    if (!SafetensorsFile::recognises(bytes)) reject("its HDF5 is damaged");
    return SafetensorsFile(memory_source(bytes));
}

// In .h5 a layer lists what it learns, with that of all its parts, and then the rest likewise.
void gather_slots(Layer &layer, bool outer_learns, const Version &version,
                  std::array<std::vector<Slot *>, 2> &groups) {
    const bool learns = outer_learns && layer.config["trainable"].flag(true);
    for (Slot &slot : layer.slots) groups.at(learns && slot.is_learned ? 0 : 1).push_back(&slot);
    // A frozen model of Keras 2 still orders its weights by what its layers say of themselves.
    const bool parts_decide = layer.is_model() && !version.is_keras_3();
    for (Layer &part : layer.parts)
        gather_slots(part, parts_decide ? outer_learns : learns, version, groups);
}

// "lstm_1/kernel:0" is a kernel. Theano's may be named "param_0", which says nothing.
void check_role(const Slot &slot, std::string_view name) {
    const std::string_view own = name.substr(name.rfind('/') + 1);
    if (!own.starts_with(slot.role) && !own.starts_with("param_") && !own.starts_with("Variable"))
        reject("its weight ", in_quotes(name), " stands where its ", slot.role, " should");
}

constexpr std::string_view old_folder_of_layers = "layer_checkpoint_dependencies";

// Keras 2 on Windows wrote backslashes, and the versions name some folders differently.
std::string usual_path(std::string path) {
    std::ranges::replace(path, '\\', '/');
    std::vector<std::string_view> folders = split(path, '/');
    for (std::string_view &folder : folders) {
        if (folder.starts_with('_')) folder.remove_prefix(1);
        if (folder == old_folder_of_layers) folder = "layers";
    }
    return join(folders, "/");
}

bool has_weights(const Layer &layer) {
    return !layer.slots.empty() || std::ranges::any_of(layer.parts, has_weights);
}

class PathFinder {
public:
    explicit PathFinder(const SafetensorsHeader &header) {
        for (const auto &[name, entry] : header.tensors) {
            tensors_[usual_path(name)] = name;
            counts_twice_ |= name.find(old_folder_of_layers) != std::string::npos;
        }
    }

    void place(Layer &layer, const std::string &folder) {
        // A layer that two models share is stored where it is met first.
        if (const Json id = layer.entry["shared_object_id"]; id.is(Json::Kind::number)) {
            const auto [first, is_new] = shared_.emplace(id.number(), folder);
            if (!is_new && !has_folder(folder)) return place_parts(layer, first->second);
        }
        place_parts(layer, folder);
    }

private:
    bool has_folder(const std::string &folder) const {
        const auto next = tensors_.lower_bound(folder);
        return next != tensors_.end() && next->first.starts_with(folder);
    }

    void place_parts(Layer &layer, const std::string &folder) {
        std::map<std::string, int64_t> counts{{"", 0}};
        for (Slot &slot : layer.slots) {
            const auto found =
                tensors_.find(concat(folder, slot.folder, "vars/", counts[slot.folder]++));
            if (found == tensors_.end())
                reject(layer.mention(), " has no ", slot.role,
                       " in the file, or none of plain "
                       "numbers; was the model saved before it was built?");
            slot.tensor = found->second;
        }
        for (const auto &[own, count] : counts)
            if (!layer.slots.empty() && tensors_.contains(concat(folder, own, "vars/", count)))
                refuse(layer.mention(), " has more weights than its class should");
        // Parts of one class are numbered from the second on.
        std::map<std::string, int64_t> numbers;
        for (Layer &part : layer.parts) {
            if (layer.is_model() && part.is_operation()) continue;
            int64_t &number = numbers[part.folder];
            place(part, concat(folder, part.folder, number == 0 ? "" : concat("_", number), "/"));
            number += counts_twice_ && layer.is_model() && has_weights(part) ? 2 : 1;
        }
    }

    std::map<std::string, std::string> tensors_; // by their usual paths
    std::map<double, std::string> shared_;
    bool counts_twice_ = false; // Keras 2.12 and 2.13 do so with each layer that has weights
};

} // namespace

WeightFile::WeightFile(Unpacker &unpacker, std::string hdf5, int64_t file_size)
    : allowance_(file_size), bytes_(unpacker.flatten_hdf5(std::move(hdf5), allowance_.most())),
      file_(as_safetensors(bytes_)) {}

std::optional<std::string_view> WeightFile::attribute(std::string_view group,
                                                      std::string_view name) const {
    const Metadata &texts = file_.header().metadata;
    const auto found = texts.find(concat(group, "@", name));
    return found != texts.end() ? std::optional<std::string_view>(found->second) : std::nullopt;
}

bool WeightFile::has_weights_alone() const {
    return attribute("", "layer_names") || attribute("", "layer_names0") ||
           std::ranges::any_of(file_.header().tensors, [](const auto &tensor) {
               return tensor.first.find("vars/") != std::string::npos;
           });
}

// A long list is split over numbered attributes.
std::vector<std::string> WeightFile::weight_names(const std::string &group) const {
    std::vector<std::string> names;
    const auto add = [&](std::optional<std::string_view> lines) {
        if (lines && !lines->empty())
            for (const std::string_view name : split(*lines, '\n')) names.emplace_back(name);
        return lines.has_value();
    };
    if (!add(attribute(group, "weight_names")))
        for (int part = 0; add(attribute(group, concat("weight_names", part)));) ++part;
    return names;
}

void WeightFile::place_by_order(Layer &model, const Version &version) const {
    std::set<std::string_view> placed;
    for (Layer &layer : model.parts) {
        if (!placed.insert(layer.name).second)
            reject("two layers are named ", in_quotes(layer.name));
        std::array<std::vector<Slot *>, 2> groups;
        gather_slots(layer, true, version, groups);
        std::vector<Slot *> &slots = groups[0];
        slots.insert(slots.end(), groups[1].begin(), groups[1].end());
        const std::string group = concat("model_weights/", layer.name);
        const std::vector<std::string> names = weight_names(group);
        blame_file(layer.mention(), [&] {
            if (names.size() != slots.size())
                reject("it has ", counted(std::ssize(names), "weight"),
                       ", where Keras's own class has ", slots.size(), "; ",
                       names.empty() ? "was the model saved before it was built?"
                                     : "a custom class of that name cannot be read");
            for (size_t at = 0; at < names.size(); ++at) {
                check_role(*slots[at], names[at]);
                slots[at]->tensor = concat(group, "/", names[at]);
            }
        });
    }
}

void WeightFile::place_by_path(Layer &model) const { PathFinder(file_.header()).place(model, ""); }

graph::Shape WeightFile::shape_of(const Slot &slot) const {
    return graph::Shape(file_.entry(slot.tensor).shape);
}

FloatArray WeightFile::read(const Slot &slot) {
    const graph::Shape shape = shape_of(slot);
    allowance_.spend(graph::count_of(shape, graph::max_stored_elements) * int64_t{sizeof(float)},
                     concat("its ", slot.role));
    return {shape, file_.read_floats(slot.tensor)};
}

} // namespace rnnc::importer::keras
