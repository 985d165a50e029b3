#include "cells/cell.hpp"

namespace rnnc {

extern const Cell vanilla_cell, lstm_cell, gru_cell, lbr_gru_cell, augru_cell, lbr_augru_cell,
    mgu_cell, min_gru_cell, min_lstm_cell, ln_lstm_cell, ln_gru_cell, slstm_cell, mamba_cell,
    causal_convolution_cell;

std::span<const Cell *const> all_cells() {
    static constexpr std::array cells{
        &vanilla_cell,   &lstm_cell,  &gru_cell,     &lbr_gru_cell,           &augru_cell,
        &lbr_augru_cell, &mgu_cell,   &min_gru_cell, &min_lstm_cell,          &ln_lstm_cell,
        &ln_gru_cell,    &slstm_cell, &mamba_cell,   &causal_convolution_cell};
    return cells;
}

} // namespace rnnc
