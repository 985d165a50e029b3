// The newer cells, as the state dicts of their reference packages hold them: haste's
// layer-normalized LSTM and GRU, minGRU-pytorch's two, xlstm's sLSTMLayer, and the Mamba block.
#pragma once

#include "formats/torch_module.hpp"

namespace rnnc {

// The prefix of the keys of such a cell that this key lies in, if there is one.
std::optional<std::string> cell_around(const TorchTensors &tensors, std::string_view key);

// Fills in the module's kind and sizes, and with a model also adds its layers. Returns false if it
// is no such cell.
bool read_reference_cell(TorchModule &module, const TorchTensors &tensors, Model *model);

} // namespace rnnc
