#include "graph/program.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

namespace rnnc::graph {

std::vector<std::array<int64_t, 2>> Product::runs() const {
    std::vector<std::array<int64_t, 2>> starts;
    for_each_index<2>(depth, depth.size() - run_rank, {source_steps.data(), weight_steps.data()},
                      [&](const auto &offsets) { starts.push_back(offsets); });
    return starts;
}

bool is_unit_vector(const View &view) {
    return view.block->is_constant() && view.strides.back() != 0 &&
           std::ranges::count(view.strides, 0) + 1 == std::ssize(view.strides);
}

void FixedProgram::remove_unused_instructions() {
    std::unordered_set<const Block *> needed;
    for (const PortValue &output : outputs) needed.insert(output.block.get());
    std::vector<Instruction> kept;
    kept.reserve(instructions.size());
    for (; !instructions.empty(); instructions.pop_back()) {
        bool is_needed = false;
        instructions.back().for_each_view([&](const View &view, bool is_written) {
            is_needed = is_needed || (is_written && needed.contains(view.block.get()));
        });
        if (!is_needed) continue;
        instructions.back().for_each_view([&](const View &view, bool is_written) {
            if (!is_written) needed.insert(view.block.get());
        });
        kept.push_back(std::move(instructions.back()));
    }
    std::ranges::reverse(kept);
    instructions = std::move(kept);
}

int64_t FixedProgram::plan_memory(std::vector<std::pair<Block *, int64_t>> &offsets) const {
    constexpr int64_t line_bytes = 64;
    std::unordered_map<const Block *, size_t> last_use;
    for (size_t index = 0; index < instructions.size(); ++index)
        instructions[index].for_each_view(
            [&](const View &view, bool) { last_use[view.block.get()] = index; });
    for (const PortValue &output : outputs) last_use[output.block.get()] = SIZE_MAX;

    std::map<int64_t, int64_t> gaps{{0, INT64_MAX}}; // from each start to its end
    std::unordered_map<const Block *, Range> living;
    int64_t size = 0;
    const auto place = [&](const View &view, bool is_written) {
        if (!is_written || living.contains(view.block.get())) return;
        const int64_t bytes = round_up(view.block->bytes() + 1, line_bytes);
        const auto gap = std::ranges::find_if(
            gaps, [&](const auto &each) { return each.second - each.first >= bytes; });
        const auto [start, end] = *gap;
        gaps.erase(gap);
        if (start + bytes != end) gaps[start + bytes] = end;
        living[view.block.get()] = {start, start + bytes};
        offsets.emplace_back(view.block.get(), start);
        size = std::max(size, start + bytes);
    };
    for (size_t index = 0; index < instructions.size(); ++index) {
        instructions[index].for_each_view(place);
        instructions[index].for_each_view([&](const View &view, bool) {
            const auto found = living.find(view.block.get());
            if (found == living.end() || last_use[view.block.get()] != index) return;
            auto gap = gaps.emplace(found->second.first, found->second.last).first;
            living.erase(found);
            if (gap != gaps.begin() && std::prev(gap)->second == gap->first) --gap;
            for (auto next = std::next(gap); next != gaps.end() && next->first == gap->second;
                 next = gaps.erase(next))
                gap->second = next->second;
        });
    }
    return size + Block::slack_bytes;
}

std::string FixedProgram::describe() const {
    constexpr std::array kinds{"stage", "map", "reduce", "index", "layers"};
    std::string text;
    for (const auto &[work, shape, node] : instructions) {
        const auto *stage = std::get_if<Stage>(&work);
        const auto *map = std::get_if<Map>(&work);
        text += concat(
            "  ",
            map != nullptr && map->function == Map::Function::copy ? "copy"
                                                                   : kinds.at(work.index()),
            " ", shape_text(shape),
            stage != nullptr && stage->product ? " of depth " + shape_text(stage->product->depth)
                                               : "",
            node != nullptr ? " up to the " + node->mention() : "", "\n");
    }
    return text;
}

} // namespace rnnc::graph
