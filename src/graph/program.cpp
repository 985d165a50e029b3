#include "graph/program.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace rnnc::graph {
namespace {

// The parts of an arena that are free, in order. The last has no end.
class Gaps {
public:
    // From the first that has room.
    int64_t take(int64_t bytes) {
        Range *gap = std::ranges::find_if(gaps_, [&](Range each) { return each.size() >= bytes; });
        const int64_t start = gap->first;
        gap->first += bytes;
        if (gap->empty()) gaps_.erase(gap);
        return start;
    }

    void give_back(Range part) {
        Range *next = std::ranges::lower_bound(gaps_, part.last, {}, &Range::first);
        if (next != gaps_.begin() && next[-1].last == part.first) {
            part.first = next[-1].first;
            next = gaps_.erase(next - 1);
        }
        if (next->first == part.last)
            next->first = part.first;
        else
            gaps_.insert(next, part);
    }

private:
    SmallVector<Range, 8> gaps_{{0, INT64_MAX}};
};

// The furthest element from a view's start, over these loops.
int64_t reach_of(const Shape &sizes, const Shape &strides) {
    int64_t reach = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        reach += std::max<int64_t>(strides[axis], 0) * (sizes[axis] - 1);
    return reach;
}

// A stage loads whole vectors along its units, and so may need the block's slack. A chain is bound
// to its addresses for good.
bool ties_down(const Instruction &instruction, const Block &block, int64_t turns = 1) {
    if (const auto *loop = std::get_if<Loop>(&instruction.work))
        return std::ranges::any_of(loop->body, [&](const Instruction &each) {
            return ties_down(each, block, instruction.shape.front());
        });
    bool is_tied = false;
    if (std::holds_alternative<Layers>(instruction.work))
        instruction.for_each_view(
            [&](const View &view, bool) { is_tied |= view.block.get() == &block; });
    const auto *stage = std::get_if<Stage>(&instruction.work);
    if (stage == nullptr) return is_tied;
    // Where the units are no whole number of vectors, a load may start at any of them.
    constexpr int64_t widest = Block::slack_bytes / sizeof(float);
    const int64_t overhang = instruction.shape.back() % widest == 0 ? 0 : widest - 1;
    const auto passes_end = [&](const View &view, int64_t further) {
        further += std::max<int64_t>(view.turn_step, 0) * (turns - 1);
        return view.block.get() == &block &&
               view.offset + reach_of(instruction.shape, view.strides) + further >= block.count;
    };
    for (const View &input : stage->inputs)
        is_tied |= input.exists() && input.strides.back() != 0 && passes_end(input, overhang);
    const std::optional<Product> &product = stage->product;
    return is_tied ||
           (product && passes_end(product->weights,
                                  reach_of(product->depth, product->weight_steps) + overhang));
}

bool may_fail(const Instruction &instruction) {
    const auto *map = std::get_if<Map>(&instruction.work);
    const auto *layers = std::get_if<Layers>(&instruction.work);
    const auto *loop = std::get_if<Loop>(&instruction.work);
    return (map != nullptr && map->first.block->holds_integers) ||
           (layers != nullptr && (layers->lengths.exists() || layers->vocabulary_size != 0)) ||
           (loop != nullptr && std::ranges::any_of(loop->body, may_fail));
}

// Which blocks are read, from the last instruction backward.
class Liveness {
public:
    explicit Liveness(int64_t blocks) : is_read_(blocks) {}

    void read(const Block &block) {
        if (block.number < 0 || is_read_[block.number]) return;
        is_read_[block.number] = true;
        ++read_count_;
    }

    void keep_needed(std::vector<Instruction> &instructions) {
        std::vector<Instruction *> needed; // from the last on
        needed.reserve(instructions.size());
        for (Instruction &instruction : std::views::reverse(instructions)) {
            if (auto *loop = std::get_if<Loop>(&instruction.work)) trim(*loop);
            if (follow(instruction)) needed.push_back(&instruction);
        }
        if (needed.size() == instructions.capacity()) return;
        std::vector<Instruction> kept;
        kept.reserve(needed.size());
        for (Instruction *instruction : std::views::reverse(needed))
            kept.push_back(std::move(*instruction));
        instructions = std::move(kept);
    }

private:
    // Returns whether it is needed.
    bool follow(Instruction &instruction) {
        const Instruction::Views views = instruction.views();
        if (std::ranges::none_of(views, [&](const auto &each) {
                return each.second && is_read_[each.first->block->number];
            }))
            return false;
        for (const auto &[view, is_written] : views)
            if (!is_written) read(*view->block);
        return true;
    }

    // A turn also reads what later instructions wrote in the turn before.
    void trim(Loop &loop) {
        for (int64_t known = -1; std::exchange(known, read_count_) != read_count_;)
            for (Instruction &instruction : std::views::reverse(loop.body)) follow(instruction);
        keep_needed(loop.body);
    }

    std::vector<bool> is_read_;
    int64_t read_count_ = 0;
};

} // namespace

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

namespace {

void add_views(Instruction::Views &all, std::initializer_list<View *> read, View *written) {
    for (View *view : read)
        if (view->exists()) all.push_back({view, false});
    if (written != nullptr && written->exists()) all.push_back({written, true});
}

} // namespace

Instruction::Views Instruction::views() {
    Views all;
    const auto add = [&](std::initializer_list<View *> read, View *written) {
        add_views(all, read, written);
    };
    if (auto *stage = std::get_if<Stage>(&work)) {
        for (View &input : stage->inputs) add({&input}, nullptr);
        if (stage->product) add({&stage->product->source, &stage->product->weights}, nullptr);
        add({}, &stage->output);
        for (View &output : stage->more_outputs) add({}, &output);
    } else if (auto *map = std::get_if<Map>(&work)) {
        add({&map->first, &map->second}, &map->output);
    } else if (auto *reduce = std::get_if<Reduce>(&work)) {
        add({&reduce->input, &reduce->first_totals}, &reduce->output);
        add({}, &reduce->last_totals);
    } else if (auto *delay = std::get_if<Delay>(&work)) {
        add({&delay->steps}, &delay->steps);
    } else if (auto *moved = std::get_if<Indexed>(&work)) {
        const bool gathers = moved->kind == Indexed::Kind::gather;
        add({&moved->offsets, gathers ? &moved->far : &moved->near},
            gathers ? &moved->near : &moved->far);
    } else if (auto *loop = std::get_if<Loop>(&work)) {
        for (Instruction &each : loop->body)
            std::ranges::copy(each.views(), std::back_inserter(all));
    } else {
        auto &layers = std::get<Layers>(work);
        for (Layers::State &state : layers.states) add({&state.initial}, &state.final);
        add({&layers.input, &layers.lengths}, &layers.output);
    }
    return all;
}

void FixedProgram::remove_unused_instructions() {
    Liveness liveness(written_blocks);
    for (const PortValue &output : outputs) liveness.read(*output.block);
    liveness.keep_needed(instructions);
}

int64_t FixedProgram::plan_memory(std::vector<std::pair<Block *, int64_t>> &offsets) const {
    constexpr int64_t line_bytes = 64;
    std::vector<size_t> last_use(written_blocks);
    for (size_t index = 0; index < instructions.size(); ++index)
        instructions[index].for_each_view([&](const View &view, bool) {
            if (view.block->number >= 0) last_use[view.block->number] = index;
        });
    for (const PortValue &output : outputs)
        if (output.block->number >= 0) last_use[output.block->number] = SIZE_MAX;

    Gaps gaps;
    std::vector<Range> places(written_blocks); // empty unless the block lives
    offsets.reserve(written_blocks);
    int64_t size = 0;
    for (size_t index = 0; index < instructions.size(); ++index) {
        instructions[index].for_each_view([&](const View &view, bool is_written) {
            if (!is_written || view.block->number < 0 || !places[view.block->number].empty())
                return;
            const int64_t bytes = round_up(view.block->bytes() + 1, line_bytes);
            const int64_t start = gaps.take(bytes);
            places[view.block->number] = {start, start + bytes};
            offsets.emplace_back(view.block.get(), start);
            size = std::max(size, start + bytes);
        });
        instructions[index].for_each_view([&](const View &view, bool) {
            const int64_t number = view.block->number;
            if (number >= 0 && last_use[number] == index && !places[number].empty())
                gaps.give_back(std::exchange(places[number], {}));
        });
    }
    return size + Block::slack_bytes;
}

bool FixedProgram::may_fail() const { return std::ranges::any_of(instructions, graph::may_fail); }

void FixedProgram::find_movable_ports(std::span<const PortValue> inputs) {
    const auto is_free = [&](const PortValue &port) {
        return is_worth_moving(port) && port.block->count == count_of(port.shape) &&
               std::ranges::none_of(instructions, [&](const Instruction &instruction) {
                   return ties_down(instruction, *port.block);
               });
    };
    for (size_t index = 0; index < inputs.size(); ++index)
        if (is_free(inputs[index])) movable_inputs.push_back({index, inputs[index].block});
    // A run that fails leaves the outputs as they were.
    for (size_t index = 0; index < outputs.size(); ++index)
        if (const PortValue &output = outputs[index];
            is_free(output) && output.block->number >= 0 && !may_fail() &&
            std::ranges::count(outputs, output.block, &PortValue::block) == 1)
            movable_outputs.push_back({index, output.block});
}

} // namespace rnnc::graph
