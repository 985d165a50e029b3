// The part of Runner that only moves rows: between values, and to and from the caller.
#include "cpu/runner.hpp"

namespace rnnc::cpu {

void Runner::gather(const Gather &gather, Rows rows, const Positions &positions) const {
    if (gather.index == Gather::Index::same) return copy_rows(gather, rows, positions);
    const RowGroup &group = positions.group;
    const Columns from = gather.from.exists() ? columns_of(gather.from) : Columns{};
    const Columns to = columns_of(gather.to);
    const auto put = [&](int64_t row, const float *source) {
        if (source == nullptr && !gather.adds) std::fill_n(to[row], to.width, 0.0F);
        if (source != nullptr && !gather.adds) std::copy_n(source, to.width, to[row]);
        if (source != nullptr && gather.adds) add_to(to[row], source, to.width);
    };
    const auto put_each = [&](auto source_of) {
        positions.for_each(
            team_.share(positions.count),
            [&](int64_t at, int64_t step, int64_t row) { put(at, source_of(at, step, row)); });
    };
    switch (gather.index) {
    case Gather::Index::last_step:
        return positions.for_each_last([&](int64_t at, int64_t row) {
            if (row % team_.size() == team_.member) put(row, from[at]);
        });
    case Gather::Index::at_last_step:
        return put_each([&](int64_t, int64_t step, int64_t row) {
            return step + 1 == group.length(row) ? from[row] : nullptr;
        });
    case Gather::Index::token:
        return put_each([&, table = program_.weights.values_of(gather.table)](int64_t at, auto...) {
            return &table[token_in(from[at]) * to.width];
        });
    default: return put_each([](auto...) -> const float * { return nullptr; });
    }
}

// Either side may be a state. One that is written gets both its copies, since in reverse a short
// row may join at an odd step or an even one.
void Runner::copy_rows(const Gather &gather, Rows rows, const Positions &positions) const {
    const auto is_state = [&](View view) {
        return program_.source.values[view.value].rows == Rows::state;
    };
    const bool descends = program_.layout.values[gather.from.value].descends;
    const Range own = team_.share(positions.count);
    for (int64_t row = own.first; row < own.last; ++row) {
        int64_t copy = 0;
        if (is_state(gather.from))
            copy = copy_at(gather.from.value,
                           rows == Rows::checkpoints
                               ? (descends ? sequence_.steps.last : sequence_.steps.first)
                               : (descends ? 0 : sequence_.group.length(row)));
        const float *source = columns_of(gather.from, copy)[row];
        for (int64_t target = 0; target < (is_state(gather.to) ? 2 : 1); ++target) {
            const Columns to = columns_of(gather.to, target);
            gather.adds ? add_to(to[row], source, to.width)
                        : void(std::copy_n(source, to.width, to[row]));
        }
    }
}

// The caller's array has the padding too, which becomes zeros once all the steps are done.
void Runner::zero_padding(OutputRows to, int64_t width, const Positions &positions,
                          bool is_one_step) const {
    const RowGroup &group = positions.group;
    const int64_t steps = is_one_step ? 1 : call_.steps;
    if (!is_one_step && positions.steps.last < group.length(0)) return;
    for (int64_t row = group.size() - 1 - team_.member; row >= 0 && group.length(row) < steps;
         row -= team_.size())
        for (int64_t step = group.length(row); step < steps; ++step)
            to.write_zeros(is_one_step ? group.caller_row(row)
                                       : call_.index_of(step, group.caller_row(row)),
                           width);
}

void Runner::transfer(const Transfer &transfer, const Instruction &instruction,
                      const Positions &positions) const {
    const Columns own = columns_of(transfer.view);
    const bool is_one_step =
        instruction.rows == Rows::outputs && call_.result != Result::every_step;
    const auto for_each = [&](auto visit) {
        positions.for_each(
            team_.share(positions.count), [&](int64_t at, int64_t step, int64_t row) {
                const int64_t caller_row = positions.group.caller_row(row);
                visit(own[at], is_one_step ? caller_row : call_.index_of(step, caller_row));
            });
    };
    const Range share = team_.share(positions.count);
    const std::optional<int64_t> first = is_one_step ? std::nullopt : first_index_in_order();
    const Range indices{first.value_or(0) + share.first, first.value_or(0) + share.last};
    const auto load = [&](InputRows from) {
        if (first) return from.read(indices, own.width, own[share.first], own.stride);
        for_each([&](float *row, int64_t index) { from.read(index, own.width, row); });
    };
    const auto store = [&](OutputRows to) {
        if (first) return to.write(indices, own.width, own[share.first], own.stride);
        for_each([&](const float *row, int64_t index) { to.write(index, own.width, row); });
        zero_padding(to, own.width, positions, is_one_step);
    };
    switch (transfer.port) {
    case Port::input:
        if (call_.tokens == nullptr) return load(call_.input);
        return for_each([&](float *row, int64_t index) {
            std::memcpy(row, call_.tokens + index, sizeof *row);
        });
    case Port::attention: return load(call_.attention);
    case Port::output_gradient: return load(job_.backward->output_gradient);
    case Port::output: return store(call_.output);
    case Port::scores: return store(call_.scores);
    case Port::input_gradient: return store(job_.backward->input_gradient);
    case Port::attention_gradient: return store(job_.found->attention.data());
    case Port::final_gradients:
    case Port::initial_gradients: return transfer_states(transfer, instruction.layer);
    case Port::watcher:
        return for_each([&](const float *row, int64_t) {
            program_.source.watch({row, row + own.width});
        });
    }
}

void Runner::transfer_states(const Transfer &transfer, int layer) const {
    const RowGroup &group = sequence_.group;
    const Range rows = team_.share(group.size());
    const std::array whole{columns_of(transfer.view),
                           columns_of(transfer.view, transfer.loads() ? 1 : 0)};
    const StateGradients &given = job_.backward->final_states[layer];
    for (int64_t row = rows.first; row < rows.last; ++row) {
        const int64_t index = transfer.direction_index * call_.batch + group.caller_row(row);
        if (transfer.loads()) std::fill_n(whole[0][row], whole[0].width, 0.0F);
        for (int part = 0; part < std::ssize(given); ++part) {
            const Columns own = columns_of({transfer.view.value, part});
            if (!transfer.loads())
                std::copy_n(own[row], own.width,
                            &job_.found->initial_states[layer][part][index * own.width]);
            else if (!given[part].empty())
                std::copy_n(&given[part][index * own.width], own.width, own[row]);
        }
        if (transfer.loads()) std::copy_n(whole[0][row], whole[0].width, whole[1][row]);
    }
}

} // namespace rnnc::cpu
