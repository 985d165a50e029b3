#include "cpu/row_passes.hpp"

#include <algorithm>

namespace rnnc::cpu {
namespace {

void subtract(std::span<float> row, float amount) {
    for (float &value : row) value -= amount;
}

void softmax(std::span<float> row) {
    subtract(row, std::ranges::max(row));
    double total = 0;
    for (float &value : row) total += value = std::exp(value);
    const auto scale = static_cast<float>(1 / total);
    for (float &value : row) value *= scale;
}

void log_softmax(std::span<float> row) {
    subtract(row, std::ranges::max(row));
    double total = 0;
    for (const float value : row) total += std::exp(value);
    subtract(row, static_cast<float>(std::log(total)));
}

} // namespace

void run_row_pass(const CompiledLayer &layer, float *output, Range positions) {
    const int64_t size = layer.sizes.direction_size();
    for (int64_t position = positions.first; position < positions.last; ++position) {
        const std::span<float> row(output + position * layer.strides[output_buffer], size);
        const float *reverse = row.data() + layer.directions.back().output_offset;
        switch (layer.row_pass) {
        case RowPass::none: return;
        case RowPass::close_gap: std::copy(reverse, reverse + size, row.data() + size); break;
        case RowPass::add_directions:
            std::transform(row.begin(), row.end(), reverse, row.begin(), std::plus());
            break;
        case RowPass::softmax: softmax(row); break;
        case RowPass::log_softmax: log_softmax(row); break;
        }
    }
}

} // namespace rnnc::cpu
