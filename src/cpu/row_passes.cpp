#include "cpu/row_passes.hpp"

#include <algorithm>
#include <cfloat>
#include <numeric>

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

// An output that has underflowed counts as the least normal float, as in the cross-entropy.
void undo_softmax(std::span<float> gradient, const float *output) {
    double total = 0;
    for (size_t at = 0; at < gradient.size(); ++at)
        total += gradient[at] * std::max(output[at], FLT_MIN);
    const auto mean = static_cast<float>(total);
    for (size_t at = 0; at < gradient.size(); ++at)
        gradient[at] = std::max(output[at], FLT_MIN) * (gradient[at] - mean);
}

void undo_log_softmax(std::span<float> gradient, const float *output) {
    const auto total = static_cast<float>(std::accumulate(gradient.begin(), gradient.end(), 0.0));
    for (size_t at = 0; at < gradient.size(); ++at) gradient[at] -= std::exp(output[at]) * total;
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

void undo_row_pass(const CompiledLayer &layer, float *gradient, const float *output,
                   Range positions) {
    const int64_t size = layer.sizes.direction_size();
    for (int64_t position = positions.first; position < positions.last; ++position) {
        const int64_t start = position * layer.strides[output_buffer];
        const std::span<float> row(gradient + start, size);
        float *reverse = row.data() + layer.directions.back().output_offset;
        switch (layer.row_pass) {
        case RowPass::none: return;
        case RowPass::close_gap:
            std::copy_backward(row.data() + size, row.data() + 2 * size, reverse + size);
            break;
        case RowPass::add_directions: std::ranges::copy(row, reverse); break;
        case RowPass::softmax: undo_softmax(row, output + start); break;
        case RowPass::log_softmax: undo_log_softmax(row, output + start); break;
        }
    }
}

} // namespace rnnc::cpu
