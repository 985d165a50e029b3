// The four GRUs: the reset gate acts before or after the candidate's product, and attention may
// scale the update gate.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

enum Gate { update_gate, reset_gate, candidate_gate, gate_count };
enum class Reset { before_product, after_product };
enum class Attention { without, with };

constexpr Slot saved_update = Slot::first_temporary;
constexpr Slot reset_hidden = Slot::second_temporary;

Value blend(Stage &stage, const CellOptions &options, Value u, Value candidate_sum) {
    const Value n = options.candidate(options.clipped(candidate_sum));
    return u * stage.read(Slot::hidden) + (1 - u) * n;
}

template <Reset reset, Attention attention>
void record(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    Stage &gates = step.add_stage(setup.hidden_size);
    const auto gate = [&](Gate which) {
        return options.gate(options.clipped(gates.sum({input_term(which), hidden_term(which)})));
    };

    Value u = gate(update_gate);
    const Value r = gate(reset_gate);
    if (attention == Attention::with) u = (1 - gates.read(Slot::attention)) * u;

    if (reset == Reset::after_product) {
        const Value from_input = gates.sum({input_term(candidate_gate)});
        const Value from_hidden = gates.sum({hidden_term(candidate_gate)});
        gates.write(Slot::hidden, blend(gates, options, u, from_input + r * from_hidden));
    } else {
        gates.write(saved_update, u);
        gates.write(reset_hidden, r * gates.read(Slot::hidden));
        Stage &candidate = step.add_stage(setup.hidden_size);
        const Value sum =
            candidate.sum({input_term(candidate_gate), hidden_term(candidate_gate, reset_hidden)});
        candidate.write(Slot::hidden, blend(candidate, options, candidate.read(saved_update), sum));
    }
}

template <Reset reset, Attention attention>
constexpr Cell gru(int32_t constant, const char *name) {
    return {
        .constant = constant,
        .name = name,
        .gate_count = gate_count,
        .record = record<reset, attention>,
        .pytorch_order = {1, 0, 2},
        .takes_attention = attention == Attention::with,
    };
}

} // namespace

extern const Cell gru_cell = gru<Reset::before_product, Attention::without>(RNN_CELL_GRU, "gru");
extern const Cell lbr_gru_cell =
    gru<Reset::after_product, Attention::without>(RNN_CELL_LBR_GRU, "lbr_gru");
extern const Cell augru_cell = gru<Reset::before_product, Attention::with>(RNN_CELL_AUGRU, "augru");
extern const Cell lbr_augru_cell =
    gru<Reset::after_product, Attention::with>(RNN_CELL_LBR_AUGRU, "lbr_augru");

} // namespace rnnc
