// Writes the public functions: what src/runtime does around a program, for one size of call. That
// is the ports, the carried states, and a stream's pasts and its two ends.
#pragma once

#include "exporter/interface.hpp"
#include "exporter/source_file.hpp"

namespace rnnc::exporter {

// It also gives the interface's two structs their members.
void write_entry_points(const LoweredModel &model, Interface &api, SourceFile &file);

} // namespace rnnc::exporter
