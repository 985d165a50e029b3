// A kernel for each kind of instruction in graph/program.hpp, with the meaning that
// graph/evaluate.cpp gives it. A Delay needs none: entry_points.cpp, which has the rings, calls a
// helper.
#pragma once

#include "exporter/places.hpp"

namespace rnnc::exporter {

KernelCall kernel_for(Places &places, const graph::Stage &stage, const graph::Shape &shape);
KernelCall kernel_for(Places &places, const graph::Map &map, const graph::Shape &shape);
KernelCall kernel_for(Places &places, const graph::Reduce &reduce, const graph::Shape &shape);
KernelCall kernel_for(Places &places, const graph::Indexed &indexed, const graph::Shape &shape);
KernelCall kernel_for(Places &places, const graph::Layers &layers, const graph::Shape &shape);

} // namespace rnnc::exporter
