#include "opencl/layout.hpp"

#include <numeric>

namespace rnnc::opencl {

Layout::Layout(const Program &program) : program_(program) {
    std::vector<int64_t> widths;
    for (ValueId value = 0; value < std::ssize(program.values); ++value) {
        widths.push_back(program.width_of({value}) *
                         (program.values[value].rows == Rows::state ? 2 : 1));
        values_.push_back({widths.back()});
    }
    for (const SessionState &state : program.states) {
        values_[state.value].offset = session_stride / 2;
        session_stride += widths[state.value];
    }
    for (const SessionState &state : program.states) values_[state.value].stride = session_stride;
    for (const bool returns_every_step : {true, false})
        plans_.emplace_back(program, widths, returns_every_step);
}

Columns Layout::columns_of(View view) const {
    const auto [stride, offset] = values_[view.value];
    const auto parts = program_.values[view.value].parts.begin();
    return {stride, std::accumulate(parts, parts + std::max(view.part, 0), offset)};
}

} // namespace rnnc::opencl
