// Sequential and Functional models: the order of their calls, and the ports of the outermost.
#pragma once

#include "importer/keras/weight_file.hpp"

namespace rnnc::importer::keras {

// The model has Keras's inputs and outputs as its ports, and is a chain if it can be.
Model write_model(const Layer &model, const Version &version, WeightFile &file);

} // namespace rnnc::importer::keras
