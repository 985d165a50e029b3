#include "opencl/deltas.hpp"

#include <algorithm>
#include <utility>

namespace rnnc::opencl {
namespace {

std::vector<UnitWeights> blocks_of(const Stage::Output &output) {
    std::vector<UnitWeights> blocks;
    if (const auto *weights = std::get_if<UnitWeights>(&output)) blocks.push_back(*weights);
    if (const Sum *terms = std::get_if<Sum>(&output))
        for (const Term &term : *terms) blocks.push_back({term.weights, term.gate});
    return blocks;
}

} // namespace

void add_use(std::vector<Deltas::Use> &uses, const Term &term) {
    const auto use =
        std::ranges::find(uses, std::pair(term.weights, term.source), [](const Deltas::Use &each) {
            return std::pair(each.role, each.source);
        });
    if (use == uses.end())
        return uses.push_back({term.weights, term.source, {term.gate, term.gate + 1}});
    use->gates = {std::min<int64_t>(use->gates.first, term.gate),
                  std::max<int64_t>(use->gates.last, term.gate + 1)};
}

Deltas::Deltas(const Step &backward, const Layer &layer) {
    std::map<Role, std::vector<const Stage::Output *>> writers; // of each gate
    for (const Stage &stage : backward.stages) {
        for (const Stage::Output &output : stage.outputs) {
            for (const auto [role, gate] : blocks_of(output)) {
                writers[role].resize(layer.weight_shape(role).blocks);
                writers[role][gate] = &output;
            }
            if (const Sum *terms = std::get_if<Sum>(&output))
                for (const Term &term : *terms) add_use(uses, term);
        }
        for (const Slot slot : {Slot::attention_gradient, Slot::partial_gradient})
            if (stage.writes(slot)) of_slots[slot] = std::exchange(size, size + stage.unit_count);
    }

    std::map<std::vector<const Stage::Output *>, int64_t> placed;
    for (const auto &[role, outputs] : writers) {
        const WeightShape shape = layer.weight_shape(role);
        if (placed.try_emplace(outputs, size).second) size += shape.all_rows();
        of_roles[role] = placed[outputs];
        for (int64_t gate = 0; gate < shape.blocks; ++gate)
            if (outputs[gate] == nullptr) unwritten.insert(of_roles[role] + gate * shape.rows);
    }
}

std::set<int64_t> Deltas::offsets_of(const Stage::Output &output, const Layer &layer) const {
    std::set<int64_t> offsets;
    for (const auto [role, gate] : blocks_of(output))
        offsets.insert(of_roles.at(role) + gate * layer.weight_shape(role).rows);
    return offsets;
}

} // namespace rnnc::opencl
