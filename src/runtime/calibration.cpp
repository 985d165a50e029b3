#include "runtime/calibration.hpp"

#include "runtime/session.hpp"

#include <cmath>

namespace rnnc {
namespace {

// Takes the sample through one direction of one layer at a time, so as to see each one's output.
class Calibration {
public:
    Calibration(const Model &model, std::shared_ptr<const Engine> engine, const Array &input)
        : model_(model), engine_(std::move(engine)), sample_(input) {
        const bool takes_tokens = model.structure().vocabulary_size() != 0;
        if (input.shape().size() != (takes_tokens ? 2 : 3) || input.count() == 0)
            fail(RNN_INVALID_ARGUMENT, "input is ", shape_text(input.shape()),
                 "; expected [steps, batch", takes_tokens ? "" : ", input size",
                 "], with at least one step");
        steps_ = input.shape()[0];
        batch_ = input.shape()[1];
        if (takes_tokens) return;
        check_sequence("input", input, {steps_, batch_}, model.structure().input_size);
        rows_ = input.read_all();
    }

    void run_layer(int index) {
        const Layer &layer = model_.structure().layers[index];
        if (layer.weight_shape(Role::input_weights).count() != 0) cover(rows_);
        // What a projection reads is not seen, but the usual activations bound it.
        if (layer.projection_size != 0) cover(std::array{-1.0F, 1.0F});
        const int64_t width = layer.direction_size() * layer.direction_count();
        std::vector<float> output(checked_product(steps_ * batch_, width));
        for (int side = 0; side < layer.direction_count(); ++side) {
            cover(model_.parameters(index, side).find(Role::initial_hidden));
            Session session(
                std::make_shared<Plan>(engine_, model_.one_direction(index, side), Options()));
            if (layer.is_recurrent() && layer.cell->takes_attention)
                session.set_attention(std::vector<float>(steps_ * batch_));
            session.execute(
                index == 0 ? sample_ : columns_of(rows_, layer.input_size, layer.towers ? side : 0),
                columns_of(output, layer.direction_size(), side), 0);
        }
        if (layer.is_recurrent()) cover(output);
        rows_ = std::move(output);
        if (layer.direction == Direction::sum && !model_.structure().feeds_towers(index))
            add_directions(layer.direction_size());
    }

    double least = 0;
    double most = 0;

private:
    void cover(std::span<const float> values) {
        for (const float value : values) {
            if (!std::isfinite(value))
                fail(RNN_NOT_FINITE, "the input, or what the model makes of it, holds ", value);
            least = std::min<double>(least, value);
            most = std::max<double>(most, value);
        }
    }

    Array columns_of(std::vector<float> &rows, int64_t width, int64_t part) const {
        const int64_t stride = std::ssize(rows) / (steps_ * batch_);
        Array array(ElementType::f32, std::array{steps_, batch_, width},
                    std::array<int64_t, 3>{batch_ * stride, stride, 1});
        array.place_at(&rows[part * width], std::ssize(rows) - part * width);
        return array;
    }

    void add_directions(int64_t width) {
        std::vector<float> sums = columns_of(rows_, width, 0).read_all();
        std::ranges::transform(sums, columns_of(rows_, width, 1).read_all(), sums.begin(),
                               std::plus());
        rows_ = std::move(sums);
    }

    const Model &model_;
    std::shared_ptr<const Engine> engine_;
    const Array &sample_;
    int64_t steps_ = 0;
    int64_t batch_ = 0;
    std::vector<float> rows_; // the next layer's input
};

} // namespace

Coding calibrate(const Model &model, const std::shared_ptr<const Engine> &engine,
                 const Array &input, ElementType type) {
    model.check_complete();
    Calibration seen(model, engine, input);
    for (int index = 0; index < std::ssize(model.structure().layers); ++index)
        seen.run_layer(index);
    if (seen.least == seen.most)
        fail(RNN_INVALID_ARGUMENT,
             "the input gives every product zeros alone, so it shows no range");
    if (type != ElementType::u8)
        return checked_coding(type, INT8_MAX / std::max(seen.most, -seen.least), 0);
    // One code is left over for the rounding of the shift.
    const double scale = (UINT8_MAX - 1) / (seen.most - seen.least);
    return checked_coding(type, scale, std::ceil(-seen.least * scale));
}

} // namespace rnnc
