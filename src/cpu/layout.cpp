#include "cpu/layout.hpp"

#include "program/memory_plan.hpp"

#include <utility>

namespace rnnc::cpu {
namespace {

class Survey {
public:
    explicit Survey(const Program &program)
        : is_by_unit(program.values.size()), descends(program.values.size()), program_(program) {
        visit(program.forward);
        visit(program.backward);
        // A value and the one that it is picked from must lie alike.
        for (size_t value = 0; value < program.values.size(); ++value)
            if (const ValueId from = program.values[value].picked_from; from != no_value)
                is_by_unit[value] = is_by_unit[from] = is_by_unit[value] || is_by_unit[from];
    }

    std::vector<bool> is_by_unit;
    std::vector<bool> descends;

private:
    void visit(std::span<const Instruction> instructions) {
        for (const Instruction &instruction : instructions) {
            if (const auto *segments = std::get_if<Segments>(&instruction.work)) {
                visit(segments->body);
                continue;
            }
            const auto *scan = std::get_if<Scan>(&instruction.work);
            for (size_t index = 0; scan != nullptr && index < scan->directions.size(); ++index)
                descends[scan->directions[index].state] = scan->directions[index].reverse;
            for (const Use &use : uses_of(instruction)) note(use, scan != nullptr);
        }
    }

    // A Scan's directions write their adjoining parts in order, or else apart (scan.cpp).
    void note(const Use &use, bool is_in_scan) {
        const Value &value = program_.values[use.view.value];
        if (use.is_by_unit) is_by_unit[use.view.value] = true;
        if (value.parts.size() < 2 || (!use.is_by_unit && !use.is_multiplied)) return;
        if (use.view.part == View::whole ? !value.parts_adjoin
                                         : value.parts_adjoin && use.writes && !is_in_scan)
            fail(RNN_UNSUPPORTED, "on the CPU a stage reads a value's parts as one only if they "
                                  "adjoin, and writes one of them only if they do not");
    }

    const Program &program_;
};

ValueLayout lay_out(const Value &value, bool is_by_unit, bool trains, int64_t lanes) {
    // Threads share a step's values by whole lines. A sequence stays narrow, so that the caller's
    // array can serve as one.
    const bool is_sequence = value.rows == Rows::positions || value.rows == Rows::outputs;
    const int64_t grain = !is_sequence ? cache_line_floats : is_by_unit ? lanes : 1;
    ValueLayout layout;
    int64_t end = 0;
    for (const int64_t part : value.parts) {
        layout.offsets.push_back(value.parts_adjoin ? end : layout.stride);
        end += part;
        layout.stride += round_up(part, grain);
    }
    // A weight's gradient reads down the positions, so those strides are an odd number of lines.
    if (trains && (is_by_unit || !is_sequence) && !value.is_in_session)
        layout.stride = in_odd_lines(layout.stride);
    return layout;
}

Arena arena_of(const MemoryPlan::Block &block) {
    if (block.rows == Rows::segment) return scratch_segment;
    if (block.rows == Rows::checkpoints) return record_checkpoints;
    if (block.rows == Rows::batch) return block.is_recorded ? record_batch : scratch_batch;
    return block.is_recorded ? record_positions : scratch_positions;
}

CallersArray array_of(Port port, bool returns_every_step) {
    if (port == Port::input) return input_array;
    if (port == Port::attention) return attention_array;
    return port == Port::output && returns_every_step ? output_array : no_array;
}

Placement place_values(const Program &program, std::span<const ValueLayout> layouts,
                       bool returns_every_step) {
    std::vector<int64_t> widths(layouts.size());
    for (size_t value = 0; value < layouts.size(); ++value)
        widths[value] = in_whole_lines(layouts[value].stride) *
                        (program.values[value].rows == Rows::state ? 2 : 1);
    const MemoryPlan plan(program, widths, returns_every_step);

    Placement placement{std::vector<ValuePlace>(layouts.size())};
    const auto take = [&](Arena arena, int64_t width) {
        int64_t &total = placement.widths[arena];
        return ValuePlace{arena, no_array, std::exchange(total, total + width)};
    };
    std::vector<ValuePlace> blocks;
    blocks.reserve(plan.blocks.size());
    for (const MemoryPlan::Block &block : plan.blocks)
        blocks.push_back(take(arena_of(block), block.width));
    for (const SessionState &state : program.states)
        placement.places[state.value] = take(session_states, widths[state.value]);
    for (const Instruction &instruction : program.forward) {
        const auto *transfer = std::get_if<Transfer>(&instruction.work);
        if (transfer == nullptr || !program.backward.empty()) continue;
        const ValueId value = plan.held_as[transfer->view.value];
        const CallersArray array = array_of(transfer->port, returns_every_step);
        if (array != no_array && layouts[value].stride == program.width_of({value}))
            placement.places[value].array = array;
    }
    for (size_t value = 0; value < layouts.size(); ++value) {
        ValuePlace &place = placement.places[value];
        const CallersArray array = placement.places[plan.held_as[value]].array;
        if (const std::optional<size_t> block = plan.block_of[value]) place = blocks[*block];
        place.array = array;
        place.stride = layouts[value].stride;
    }
    return placement;
}

} // namespace

Layout::Layout(const Program &program, int64_t lanes) {
    const Survey survey(program);
    for (size_t value = 0; value < program.values.size(); ++value) {
        values.push_back(lay_out(program.values[value], survey.is_by_unit[value],
                                 !program.backward.empty(), lanes));
        values.back().descends = survey.descends[value];
    }
    placements = {place_values(program, values, true), place_values(program, values, false)};
}

} // namespace rnnc::cpu
