#include "cells/cell.hpp"

namespace rnnc {

extern const Cell vanilla_cell, lstm_cell, gru_cell, lbr_gru_cell, augru_cell, lbr_augru_cell,
    mgu_cell;

std::span<const Cell *const> all_cells() {
    static constexpr std::array cells{&vanilla_cell, &lstm_cell,      &gru_cell, &lbr_gru_cell,
                                      &augru_cell,   &lbr_augru_cell, &mgu_cell};
    return cells;
}

} // namespace rnnc
