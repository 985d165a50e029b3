#include "importer/keras/call.hpp"

#include "importer/keras/layer_kinds.hpp"

#include <algorithm>

namespace rnnc::importer::keras {

int64_t Tensor::axis(int64_t given) const {
    if (given < -rank() || given >= rank())
        reject("its axis is ", given, ", but the tensor has ", counted(rank(), "dimension"));
    return given < 0 ? given + rank() : given;
}

int64_t Tensor::fixed_size(int64_t given_axis) const {
    const int64_t size = shape[axis(given_axis)];
    if (size == open_size) reject("the size of its input's axis ", given_axis, " is not fixed");
    return size;
}

const Tensor &Call::input() const {
    if (inputs.size() != 1 || !inputs.front())
        reject("it is called with ", counted(std::ssize(inputs), "input"), "; expected one tensor");
    return inputs.front();
}

Tensor Call::float_input(std::optional<int64_t> rank) const {
    if (rank && input().rank() != *rank)
        reject("its input has ", counted(input().rank(), "dimension"), "; expected ", *rank);
    return writer.floats(input());
}

Tensor Call::argument(size_t position, std::string_view name) const {
    if (position < inputs.size()) return inputs[position];
    const auto found = by_name.find(name);
    return found != by_name.end() ? found->second.front() : Tensor();
}

bool Call::has_weight(std::string_view role) const {
    return std::ranges::count(layer.slots, role, &Slot::role) != 0;
}

Tensor Call::weight(std::string_view role, const Shape &shape, std::string_view folder) const {
    const Slot &slot = slot_of(layer, role, folder);
    const Shape own = writer.file.shape_of(slot);
    check_shape(role, own, shape);
    Names &made = writer.constants[slot.tensor];
    if (made.empty()) made = {writer.numbers(writer.file.read(slot).values, own)};
    return {made.front(), own};
}

const Slot &slot_of(const Layer &layer, std::string_view role, std::string_view folder) {
    for (const Slot &slot : layer.slots)
        if (slot.role == role && (folder.empty() || slot.folder == folder)) return slot;
    reject("it has no ", role);
}

void check_shape(std::string_view what, const Shape &shape, const Shape &wanted) {
    const auto fits = [](int64_t size, int64_t other) {
        return size == other || size == open_size || other == open_size;
    };
    if (!std::ranges::equal(shape, wanted, fits) || std::ranges::count(shape, 0) != 0)
        reject("its ", what, " is ", shape_text(shape), "; expected ", shape_text(wanted));
}

namespace {

// Keras 3 spells out the masks that it has passed on, and a user may give others.
void take_given_masks(Call &call) {
    const auto given = call.by_name.find("mask");
    if (given == call.by_name.end()) return;
    for (size_t at = 0; at < std::min(given->second.size(), call.inputs.size()); ++at)
        if (const Tensor &mask = given->second[at]) {
            call.inputs[at].mask = std::make_shared<Tensor>(call.writer.bools(mask));
            call.was_given_mask = true;
        }
    call.by_name.erase(given);
}

} // namespace

Tensors apply(Call call) {
    const auto write = [&] {
        Writer &writer = call.writer;
        check_size("the number of calls of layers", ++writer.call_count, 0, max_calls);
        if (call.options["training"].flag())
            refuse("it is called with training=True, as for Monte Carlo dropout, which is not done "
                   "here");
        take_given_masks(call);
        writer.node_name = call.layer.name;
        Tensors outputs = call.layer.kind->write(call);
        if (call.layer.kind->masks != Masks::own)
            outputs.front().mask =
                call.layer.kind->masks == Masks::passed ? call.input().mask : nullptr;
        return outputs;
    };
    return call.layer.is_model() ? write() : blame_file(call.layer.mention(), write);
}

} // namespace rnnc::importer::keras
