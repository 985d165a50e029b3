#include "opencl/weights.hpp"

#include "expr/printer.hpp"
#include "opencl/sources.hpp"

#include <numeric>

namespace rnnc::opencl {
namespace {

// The kernels add a matrix's bias with its product. Returns the bias for each matrix that has one.
std::map<int, int> biases_in(const Program &program) {
    std::map<int, int> biases;
    const auto add = [&](const Stage &stage) {
        for (const Stage::Input &input : stage.inputs)
            if (const Sum *terms = std::get_if<Sum>(&input))
                for (const Term &term : *terms)
                    if (const int bias = term.bias.value_or(-1);
                        biases.try_emplace(term.matrix.entry, bias).first->second != bias)
                        fail(RNN_UNSUPPORTED, "on OpenCL all the gates of a matrix have one bias");
    };
    for (const Instruction &instruction : program.forward) {
        if (const auto *stage = std::get_if<Stage>(&instruction.work)) add(*stage);
        if (const auto *scan = std::get_if<Scan>(&instruction.work))
            for (const Recurrence &direction : scan->directions)
                std::ranges::for_each(direction.stages, add);
    }
    std::erase_if(biases, [](const auto &pair) { return pair.second < 0; });
    return biases;
}

float middle_code(const Coding &data) { return data.least_code() + 128; }

int64_t append_to(std::vector<float> &numbers, std::span<const float> values) {
    numbers.insert(numbers.end(), values.begin(), values.end());
    return std::ssize(numbers) - std::ssize(values);
}

// For each row of an integer matrix.
std::vector<float> scales_of(const Model &model, const WeightEntry &entry, Precision precision) {
    if (precision == Precision::static_int8)
        return model.parameters(entry.layer, entry.direction_index).scales.at(entry.role);
    std::vector<float> scales(entry.rows());
    for (int64_t row = 0; row < entry.rows(); ++row)
        scales[row] = scale_to_fill(weight_type(precision),
                                    share_of(model.weights_of(entry), row, entry.rows()));
    return scales;
}

// Static int8 multiplies each code less the middle one, whose own product is the same for any row.
std::vector<float> static_biases(const Model &model, const WeightEntry &entry,
                                 std::span<const float> bias) {
    const Coding &data = model.data_coding();
    std::vector<float> biases(entry.rows());
    std::ranges::copy(bias, biases.begin());
    for (int64_t row = 0; row < entry.rows(); ++row) {
        const std::span weights = share_of(model.weights_of(entry), row, entry.rows());
        biases[row] += static_cast<float>((middle_code(data) - data.shift) / data.scale *
                                          std::accumulate(weights.begin(), weights.end(), 0.0));
    }
    return biases;
}

} // namespace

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

Weights::Weights(const Queue &queue, const Model &model, const Program &program,
                 Precision precision, bool for_training)
    : type(weight_type(precision)), table(model), copier_(queue.device),
      packed_(table.list().size()) {
    std::vector<float> host;
    int64_t widest = 0;
    for (const WeightEntry &entry : table.list()) {
        const bool is_plain = for_training || !entry.shape.is_multiplied();
        vectors_.push_back(
            append_to(host, is_plain ? model.weights_of(entry) : std::span<const float>()));
        if (!entry.shape.is_table)
            widest = std::max({widest, entry.shape.all_rows(), entry.columns()});
    }
    widest = std::max(widest, place_states(program));
    zeros = append_to(host, std::vector<float>(widest));
    one = append_to(host, std::array{1.0F});
    initial_states = append_to(host, std::vector<float>(state_width_));
    const std::map<int, int> biases = biases_in(program);
    place_matrices(biases, for_training);
    matrices = queue.device.allocate(matrix_count_, size_of(type));

    for (int index = 0; index < std::ssize(packed_) && !for_training; ++index) {
        const WeightEntry &entry = table.list()[index];
        if (!entry.shape.is_multiplied()) continue;
        std::vector<float> scales;
        if (is_integer(type)) scales = scales_of(model, entry, precision);
        pack_from_host(queue, index, model.weights_of(entry), scales);
        for (float &scale : scales) scale = 1 / scale;
        if (is_integer(type)) packed_[index].code_values = append_to(host, scales);
        if (precision != Precision::static_int8) continue;
        const std::span<const float> bias = biases.contains(index)
                                                ? model.weights_of(table.list()[biases.at(index)])
                                                : std::span<const float>();
        packed_[index].biases = append_to(host, static_biases(model, entry, bias));
    }
    numbers = Buffer(queue.device, std::ssize(host), host.data());
    for_training ? repack(queue) : gather_initial_states(queue);
    queue.finish();
}

// Returns the widest one's width.
int64_t Weights::place_states(const Program &program) {
    int64_t widest = 0;
    for (const SessionState &state : program.states) {
        for (int part = 0; part < std::ssize(state.initial_weights); ++part) {
            if (const std::optional<int> entry = state.initial_weights[part])
                initial_columns_.emplace_back(*entry, state_width_);
            widest = std::max(widest, program.width_of({state.value, part}));
            state_width_ += program.width_of({state.value, part});
        }
    }
    return widest;
}

void Weights::place_matrices(const std::map<int, int> &biases, bool for_training) {
    for (int index = 0; index < std::ssize(packed_); ++index) {
        const WeightShape &shape = table.list()[index].shape;
        packed_[index] = {.by_depth = matrix_count_,
                          .biases = biases.contains(index) ? vectors_[biases.at(index)] : zeros};
        if (shape.is_multiplied()) matrix_count_ += shape.count();
    }
    if (!for_training) return;
    for (PackedMatrix &matrix : packed_) matrix.by_unit = matrix_count_ + matrix.by_depth;
    matrix_count_ *= 2;
}

void Weights::pack_by_depth(const Queue &queue, size_t index, Address from, Range rows) const {
    const WeightEntry &entry = table.list()[index];
    const Address to{matrices.get(), packed_[index].by_depth + rows.first};
    copier_.copy(queue, {from, {0, 1, entry.columns()}}, {to, {0, entry.rows(), 1}, {type}},
                 {1, entry.columns()}, rows.size());
}

// Some rows at a time, so that neither the host nor the device holds the matrix again in f32.
void Weights::pack_from_host(const Queue &queue, size_t index, std::span<const float> values,
                             std::span<const float> scales) const {
    const WeightEntry &entry = table.list()[index];
    constexpr int64_t piece_floats = 1 << 20;
    const int64_t most_rows = std::min(divide_up(piece_floats, entry.columns()), entry.rows());
    const Buffer on_device(queue.device, most_rows * entry.columns());
    std::vector<float> piece;
    for (int64_t first = 0; first < entry.rows(); first += most_rows) {
        const Range rows{first, std::min(first + most_rows, entry.rows())};
        piece.assign(values.begin() + rows.first * entry.columns(),
                     values.begin() + rows.last * entry.columns());
        for (int64_t at = 0; !scales.empty() && at < std::ssize(piece); ++at)
            piece[at] *= scales[first + at / entry.columns()];
        queue.write(on_device.address(), std::as_bytes(std::span(piece)));
        pack_by_depth(queue, index, on_device.address(), rows);
    }
    queue.finish();
}

void Weights::gather_initial_states(const Queue &queue) const {
    for (const auto &[entry, column] : initial_columns_)
        copier_.copy(queue, rows_at(numbers.address() + vectors_[entry], 0),
                     rows_at(numbers.address() + initial_states + column, 0), {1, 1},
                     table.list()[entry].columns());
}

void Weights::repack(const Queue &queue) const {
    for (size_t index = 0; index < packed_.size(); ++index) {
        const WeightEntry &entry = table.list()[index];
        if (!entry.shape.is_multiplied()) continue;
        const Address from = numbers.address() + entry.offset;
        pack_by_depth(queue, index, from, {0, entry.rows()});
        const Address by_unit{matrices.get(), packed_[index].by_unit};
        copier_.copy(queue, rows_at(from, 0), {by_unit, {0, 0, 1}, {type}}, {1, 1},
                     entry.shape.count());
    }
    gather_initial_states(queue);
}

} // namespace rnnc::opencl
