// Also the part of Model that concerns its precision.
#include "model/precision.hpp"

#include "base/number_formats.hpp"
#include "base/sizes.hpp"
#include "model/constants.hpp"
#include "model/model.hpp"
#include "model/stored_constants.hpp"

#include <cfloat>
#include <cmath>

namespace rnnc {
namespace {

// So that every scale is one that checked_scale accepts.
constexpr float least_scaled = 1e-25F;
constexpr float most_scaled = 1e30F;

} // namespace

float largest_weight(Precision precision) {
    if (precision == Precision::f32) return FLT_MAX;
    return precision == Precision::f16 ? largest_f16 : most_scaled;
}

float scale_to_fill(ElementType type, std::span<const float> row) {
    const float exact = Coding{type}.most_code() / std::max(largest_magnitude(row), least_scaled);
    // Without its last bits it outlasts the roundings of a division by it, and of this one.
    return std::bit_cast<float>((std::bit_cast<uint32_t>(exact) + 8) & ~15U);
}

void Model::set_precision(Precision precision) {
    if (precision == Precision::static_int8) return check_static();
    precision_ = precision;
    for (auto &directions : parameters_)
        for (Parameters &direction : directions) direction.scales.clear();
}

void Model::check_static() const {
    if (!is_chain())
        fail(RNN_UNSUPPORTED, "static int8 needs calibration, which is only for a chain of layers; "
                              "this model is a graph, so choose int8");
    if (precision_ != Precision::static_int8)
        fail(RNN_INVALID_STATE,
             "the model has no scale for its data, which static int8 needs; call "
             "rnn_model_calibrate or rnn_model_set_data_quantization first");
}

void Model::set_data_coding(Coding coding) {
    check_is_chain();
    if (coding.type != ElementType::u8 && coding.type != ElementType::s8)
        fail(RNN_INVALID_ARGUMENT, "type is ", name_of(coding.type), "; expected u8 or s8");
    data_coding_ = coding;
    precision_ = Precision::static_int8;
}

const Coding &Model::data_coding() const {
    check_static();
    return data_coding_;
}

int64_t Model::checked_scale_count(int layer, int direction_index, Role role, int64_t count) const {
    structure_.check_direction(layer, direction_index);
    const WeightShape shape = structure_.layers[layer].weight_shape(role);
    if (!shape.is_matrix || shape.count() == 0)
        fail(RNN_INVALID_ARGUMENT, structure_.mention(layer), " has no matrix of ", name_of(role),
             ", and only a matrix has scales");
    if (count != shape.all_rows())
        fail(RNN_INVALID_ARGUMENT, "count is ", count, "; expected ", shape.all_rows(),
             ", a scale for each output channel of the ", name_of(role), " of ",
             structure_.mention(layer));
    return count;
}

void Model::set_scales(int layer, int direction_index, Role role, Convention convention,
                       std::span<const float> scales) {
    check_static();
    keep_codes(layer, direction_index, role, convention, scales);
}

void Model::keep_codes(int layer, int direction_index, Role role, Convention convention,
                       std::span<const float> scales) {
    structure_.check_direction(layer, direction_index);
    const Layer &own = structure_.layers[layer];
    std::vector<float> ours(checked_scale_count(
        layer, direction_index, role,
        scales.size() == 1 ? own.weight_shape(role).all_rows() : std::ssize(scales)));
    for (const float scale : scales) checked_scale("a scale", scale);
    for (int64_t row = 0; row < std::ssize(ours); ++row)
        ours[row] = scales[scales.size() == 1 ? 0 : row_in(convention, own, role, row)];
    parameters_[layer][direction_index].scales[role] = std::move(ours);
}

void Model::get_scales(int layer, int direction_index, Role role, Convention convention,
                       std::span<float> scales) const {
    check_static();
    checked_scale_count(layer, direction_index, role, std::ssize(scales));
    const std::vector<Coding> codings = row_codings(layer, direction_index, role);
    for (int64_t row = 0; row < std::ssize(scales); ++row)
        scales[row_in(convention, structure_.layers[layer], role, row)] = codings[row].scale;
}

std::vector<Coding> Model::row_codings(int layer, int direction_index, Role role) const {
    const WeightShape shape = structure_.layers[layer].weight_shape(role);
    const Parameters &given = parameters_[layer][direction_index];
    std::vector<Coding> codings(shape.all_rows(), {weight_type(precision_)});
    if (!is_integer(weight_type(precision_))) return codings;
    const auto scales = given.scales.find(role);
    if (scales == given.scales.end() && !given.has(role)) fail_unset(layer, direction_index, role);
    for (int64_t row = 0; row < std::ssize(codings); ++row)
        codings[row].scale = scales != given.scales.end()
                                 ? scales->second[row]
                                 : scale_to_fill(codings[row].type,
                                                 share_of(given.find(role), row, shape.all_rows()));
    return codings;
}

std::vector<std::byte> Model::encoded_matrix(int layer, int direction_index, Role role) const {
    const std::span<const float> weights = parameters_[layer][direction_index].find(role);
    const std::vector<Coding> codings = row_codings(layer, direction_index, role);
    std::vector<std::byte> elements(weights.size() * size_of(weight_type(precision_)));
    for (int64_t row = 0, rows = std::ssize(codings); row < rows; ++row)
        codings[row].encode(share_of(weights, row, rows),
                            share_of(std::span(elements), row, rows).data());
    return elements;
}

template <class Visit>
void Model::for_each_matrix(Visit visit) const {
    for (int layer = 0; layer < std::ssize(parameters_); ++layer)
        for (int direction_index = 0; direction_index < std::ssize(parameters_[layer]);
             ++direction_index)
            for (const auto &[role, weights] : parameters_[layer][direction_index].weights)
                if (structure_.layers[layer].weight_shape(role).is_matrix)
                    visit(layer, direction_index, role);
}

void Model::check_fits(Precision precision) const {
    if (precision == Precision::static_int8) check_static();
    if (precision == Precision::f32) return;
    if (!is_chain()) return graph::StoredConstants(ports_->network, precision).check_fit();
    const float most = largest_weight(precision);
    for_each_matrix([&](int layer, int direction_index, Role role) {
        const float largest = largest_magnitude(parameters_[layer][direction_index].find(role));
        if (std::isnan(largest) || largest > most)
            fail(RNN_NOT_FINITE, "the ", name_of(role), " of ", structure_.mention(layer),
                 " reach ", largest, ", but those of a model in ", name_of(precision),
                 " must be within ", most);
    });
}

Model Model::rounded() const {
    Model result = *this;
    if (!is_chain())
        result.own_ports().network = graph::StoredConstants(ports_->network, precision_).rounded();
    for_each_matrix([&](int layer, int direction_index, Role role) {
        Parameters &target = result.parameters_[layer][direction_index];
        const std::vector<std::byte> elements = encoded_matrix(layer, direction_index, role);
        const std::vector<Coding> codings = row_codings(layer, direction_index, role);
        std::vector<float> scales;
        for (int64_t row = 0, rows = std::ssize(codings); row < rows; ++row) {
            codings[row].decode(share_of(std::span(elements), row, rows).data(),
                                share_of(std::span(target.weights.at(role)), row, rows));
            scales.push_back(codings[row].scale);
        }
        if (precision_ == Precision::static_int8) target.scales[role] = std::move(scales);
    });
    return result;
}

bool Model::is_rounded() const {
    if (!is_chain()) return precision_ == Precision::f32; // only rounding it would tell
    bool is_unchanged = true;
    for_each_matrix([&](int layer, int direction_index, Role role) {
        const Parameters &given = parameters_[layer][direction_index];
        is_unchanged &= precision_ != Precision::static_int8 || given.scales.contains(role);
        if (!is_unchanged) return;
        const std::vector<Coding> codings = row_codings(layer, direction_index, role);
        const int64_t rows = std::ssize(codings);
        std::vector<float> elements(given.find(role).size() / rows); // room for any type's
        std::vector<float> again(elements.size());
        for (int64_t row = 0; row < rows && is_unchanged; ++row) {
            const std::span<const float> weights = share_of(given.find(role), row, rows);
            codings[row].encode(weights, elements.data());
            codings[row].decode(elements.data(), again);
            is_unchanged = std::ranges::equal(weights, again);
        }
    });
    return is_unchanged;
}

int64_t Model::weight_bytes() const {
    if (!is_chain()) return graph::StoredConstants(ports_->network, precision_).weight_bytes();
    int64_t bytes = parameter_count() * size_of(ElementType::f32);
    const ElementType type = weight_type(precision_);
    for_each_matrix([&](int layer, int /*direction_index*/, Role role) {
        const WeightShape shape = structure_.layers[layer].weight_shape(role);
        bytes -= shape.count() * (size_of(ElementType::f32) - size_of(type));
        if (is_integer(type)) bytes += shape.all_rows() * size_of(ElementType::f32);
    });
    return bytes;
}

} // namespace rnnc
