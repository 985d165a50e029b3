#include "opencl/weights.hpp"

#include "opencl/sources.hpp"

#include <numeric>
#include <utility>

namespace rnnc::opencl {
namespace {

bool is_multiplied(Role role) {
    return role == Role::input_weights || role == Role::hidden_weights ||
           role == Role::projection_weights;
}

auto key_of(const Tensor &tensor) {
    return std::tuple(tensor.layer, tensor.direction_index, tensor.role);
}

std::span<const float> values_of(const Model &model, const Tensor &tensor) {
    return model.parameters(tensor.layer, tensor.direction_index).find(tensor.role);
}

float middle_code(const Coding &data) { return data.least_code() + 128; }

std::string exact_literal(float value) {
    return concat("as_float(", std::bit_cast<uint32_t>(value), "u)");
}

int64_t append_to(std::vector<float> &numbers, std::span<const float> values) {
    numbers.insert(numbers.end(), values.begin(), values.end());
    return std::ssize(numbers) - std::ssize(values);
}

// For each row of an integer matrix.
std::vector<float> scales_of(const Model &model, const Tensor &tensor, Precision precision) {
    if (precision == Precision::static_int8)
        return model.parameters(tensor.layer, tensor.direction_index).scales.at(tensor.role);
    std::vector<float> scales(tensor.rows);
    for (int64_t row = 0; row < tensor.rows; ++row)
        scales[row] = scale_to_fill(weight_type(precision),
                                    share_of(values_of(model, tensor), row, tensor.rows));
    return scales;
}

// Static int8 multiplies each code less the middle one, whose own product is the same for any row.
std::vector<float> static_biases(const Model &model, const Tensor &tensor) {
    const Coding &data = model.data_coding();
    std::vector<float> biases(tensor.rows);
    if (const std::optional<Role> bias = bias_of(tensor.role))
        std::ranges::copy(model.parameters(tensor.layer, tensor.direction_index).find(*bias),
                          biases.begin());
    for (int64_t row = 0; row < tensor.rows; ++row) {
        const std::span weights = share_of(values_of(model, tensor), row, tensor.rows);
        biases[row] += static_cast<float>((middle_code(data) - data.shift) / data.scale *
                                          std::accumulate(weights.begin(), weights.end(), 0.0));
    }
    return biases;
}

} // namespace

StateLayout::StateLayout(const Structure &structure) {
    for (const State state : {State::hidden, State::cell}) {
        for (int layer = 0; layer < std::ssize(structure.layers); ++layer)
            for (int side = 0; side < structure.layers[layer].direction_count(); ++side)
                offsets[{layer, side, state}] =
                    std::exchange(stride, stride + structure.layers[layer].state_size(state));
        if (state == State::hidden) hidden_copy_size = std::exchange(stride, 2 * stride);
    }
}

std::string format_definitions(Precision precision, const Coding &static_data) {
    switch (precision) {
    case Precision::f32: return define("WEIGHT_TYPE", "float");
    case Precision::bf16: return define("BF16_WEIGHTS", "");
    case Precision::f16: return define("F16_WEIGHTS", "");
    case Precision::int16: return define("WEIGHT_TYPE", "short") + define("S16_WEIGHTS", "");
    case Precision::int8: return define("WEIGHT_TYPE", "char") + define("DYNAMIC_CODES", "");
    case Precision::static_int8: break;
    }
    return concat(define("WEIGHT_TYPE", "char"), define("STATIC_CODES", ""),
                  define("DATA_SCALE", exact_literal(static_data.scale)),
                  define("DATA_SHIFT", exact_literal(static_data.shift)),
                  define("MIDDLE_CODE", static_cast<int>(middle_code(static_data))));
}

std::optional<Role> bias_of(Role matrix) {
    if (matrix == Role::input_weights) return Role::input_bias;
    return matrix == Role::hidden_weights ? std::optional(Role::hidden_bias) : std::nullopt;
}

Weights::Weights(const Queue &queue, const Model &model, Precision precision, bool for_training)
    : type(weight_type(precision)), tensors(model), states(model.structure()),
      copier_(queue.device) {
    std::vector<float> host;
    int64_t widest = 0;
    for (const Tensor &tensor : tensors.list()) {
        if (for_training || !is_multiplied(tensor.role))
            vectors_[key_of(tensor)] = append_to(host, values_of(model, tensor));
        if (tensor.role != Role::embedding_weights)
            widest = std::max({widest, tensor.rows, tensor.columns});
    }
    zeros = append_to(host, std::vector<float>(widest));
    one = append_to(host, std::array{1.0F});
    initial_states = append_to(host, std::vector<float>(states.stride));
    place_matrices(for_training);
    matrices = queue.device.allocate(matrix_count_, size_of(type));

    for (const Tensor &tensor : tensors.list()) {
        if (!is_multiplied(tensor.role) || for_training) continue;
        std::vector<float> scales;
        if (is_integer(type)) scales = scales_of(model, tensor, precision);
        pack_from_host(queue, tensor, values_of(model, tensor), scales);
        for (float &scale : scales) scale = 1 / scale;
        if (is_integer(type)) packed_.at(key_of(tensor)).code_values = append_to(host, scales);
        if (precision == Precision::static_int8)
            packed_.at(key_of(tensor)).biases = append_to(host, static_biases(model, tensor));
    }
    numbers = Buffer(queue.device, std::ssize(host), host.data());
    for_training ? repack(queue) : gather_initial_states(queue);
    queue.finish();
}

// A direction's recurrent matrices lie side by side in each layout, so a group can copy them as
// one.
void Weights::place_matrices(bool for_training) {
    for (const Tensor &tensor : tensors.list()) {
        if (!is_multiplied(tensor.role)) continue;
        const std::optional<Role> role = bias_of(tensor.role);
        const auto bias =
            role ? vectors_.find({tensor.layer, tensor.direction_index, *role}) : vectors_.end();
        packed_[key_of(tensor)] = {.by_depth = matrix_count_,
                                   .biases = bias != vectors_.end() ? bias->second : zeros};
        matrix_count_ += tensor.rows * tensor.columns;
    }
    if (!for_training) return;
    for (auto &[key, matrix] : packed_) matrix.by_unit = matrix_count_ + matrix.by_depth;
    matrix_count_ *= 2;
}

void Weights::pack_by_depth(const Queue &queue, const Tensor &tensor, View from, Range rows) const {
    const View to{matrices.get(), packed_.at(key_of(tensor)).by_depth + rows.first};
    copier_.copy(queue, {from, {0, 1, tensor.columns}}, {to, {0, tensor.rows, 1}, {type}},
                 {1, tensor.columns}, rows.size());
}

// Some rows at a time, so that neither the host nor the device holds the matrix again in f32.
void Weights::pack_from_host(const Queue &queue, const Tensor &tensor,
                             std::span<const float> values, std::span<const float> scales) const {
    constexpr int64_t piece_floats = 1 << 20;
    const int64_t most_rows = std::min(divide_up(piece_floats, tensor.columns), tensor.rows);
    const Buffer on_device(queue.device, most_rows * tensor.columns);
    std::vector<float> piece;
    for (int64_t first = 0; first < tensor.rows; first += most_rows) {
        const Range rows{first, std::min(first + most_rows, tensor.rows)};
        piece.assign(values.begin() + rows.first * tensor.columns,
                     values.begin() + rows.last * tensor.columns);
        for (int64_t at = 0; !scales.empty() && at < std::ssize(piece); ++at)
            piece[at] *= scales[first + at / tensor.columns];
        queue.write(on_device.view(), std::as_bytes(std::span(piece)));
        pack_by_depth(queue, tensor, on_device.view(), rows);
    }
    queue.finish();
}

void Weights::gather_initial_states(const Queue &queue) const {
    for (const Tensor &tensor : tensors.list()) {
        const bool is_hidden = tensor.role == Role::initial_hidden;
        if (!is_hidden && tensor.role != Role::initial_cell) continue;
        const int64_t offset = states.offset(tensor.layer, tensor.direction_index,
                                             is_hidden ? State::hidden : State::cell);
        copier_.copy(queue, rows_at(numbers.view() + vectors_.at(key_of(tensor)), 0),
                     rows_at(numbers.view() + initial_states + offset, states.hidden_copy_size),
                     {1, is_hidden ? 2 : 1}, tensor.columns);
    }
}

void Weights::repack(const Queue &queue) const {
    for (const Tensor &tensor : tensors.list()) {
        if (!is_multiplied(tensor.role)) continue;
        const View from = numbers.view() + tensor.offset;
        pack_by_depth(queue, tensor, from, {0, tensor.rows});
        const View by_unit{matrices.get(), packed_.at(key_of(tensor)).by_unit};
        copier_.copy(queue, rows_at(from, 0), {by_unit, {0, 0, 1}, {type}}, {1, 1},
                     tensor.rows * tensor.columns);
    }
    gather_initial_states(queue);
}

} // namespace rnnc::opencl
