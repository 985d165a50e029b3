// The operators that make and read spectra, and the constants that go with them. fourier.hpp has
// the transform itself.
#include "graph/fourier.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace rnnc::graph {
namespace {

// Its last axis holds a real number, or the two parts of a complex one.
const Value &signal_of(const Call &call) {
    const Value &signal = call.floating(0);
    if (signal.rank() < 2 || (signal.shape.back() != 1 && signal.shape.back() != 2))
        reject("its input is ", shape_text(signal.shape),
               "; expected samples, and a last axis of 1 for real ones or 2 for complex ones");
    return signal;
}

// A half spectrum stands for the mirrored half too, so all but its ends count twice. The ends of a
// real signal's spectrum are real.
Value with_mirrored_half(Builder &builder, const Value &planes, int64_t length) {
    const int64_t bins = planes.shape.back();
    const Value weights = builder.allocate(DataType::f32, {2, bins}, {}, true);
    for (int64_t bin = 0; bin < bins; ++bin) {
        const bool is_end = bin == 0 || 2 * bin == length;
        weights.view().start<float>()[bin] = is_end ? 1 : 2;
        weights.view().start<float>()[bins + bin] = is_end ? 0 : 2;
    }
    return arithmetic(builder, Map::Function::multiply, builder.dense(planes), weights);
}

Values fourier_transform(Call &call) {
    const Value &signal = signal_of(call);
    const bool is_inverse = call.take_flag("inverse");
    const bool is_onesided = call.take_flag("onesided");
    const bool gives_real = is_inverse && is_onesided;
    const size_t axis = axis_of_transform(call);
    if (axis + 1 == signal.rank())
        reject("its axis is the last, which holds the parts of a complex number");
    if (is_onesided && signal.shape.back() != (is_inverse ? 2 : 1))
        reject("it is onesided, and so needs ", is_inverse ? "a complex" : "a real",
               " input, but that is ", shape_text(signal.shape));
    const int64_t given = signal.shape[axis];
    const int64_t length = call.has(1)  ? call.single_integer(1)
                           : gives_real ? 2 * (given - 1)
                                        : given;
    check_size("its dft_length", length, 1, max_transform_length);
    const int64_t half = length / 2 + 1;

    Value planes =
        signal.sliced(axis, 0, std::min(given, gives_real ? half : length)).with_axis_last(axis);
    if (gives_real) planes = with_mirrored_half(call.builder, planes, length);
    const Value result = transformed(
        call, planes,
        {length, is_onesided && !is_inverse ? half : length, gives_real ? 1 : 2, is_inverse});
    return {result.with_axis_last(result.rank() - 2).with_last_axis_at(axis)};
}

Values short_time_transform(Call &call) {
    // PyTorch leaves out the last axis of a real signal.
    const Value signal = call[0].rank() == 2 ? call.floating(0).with_new_axis(2) : signal_of(call);
    if (signal.rank() != 3)
        reject("its signal is ", shape_text(signal.shape), "; expected rows, samples and parts");
    const bool is_onesided = call.take_flag("onesided", true);
    if (is_onesided && signal.shape[2] != 1)
        reject("its signal is complex, so it needs onesided=0");
    const int64_t step = call.single_integer(1);
    check_size("its frame_step", step, 1, max_tensor_elements);
    const int64_t samples = signal.shape[1];
    const int64_t length = call.has(3)   ? call.single_integer(3)
                           : call.has(2) ? call[2].count()
                                         : samples;
    check_size("its frame_length", length, 1, max_transform_length);
    if (call.has(2) && call.floating(2).shape != Shape{length})
        reject("its window is ", shape_text(call[2].shape), "; expected [", length, "]");
    if (samples < length)
        reject("its signal has ", counted(samples, "sample"), ", but a frame has ", length);

    Value frames =
        call.builder.stored(signal).windows(1, (samples - length) / step + 1, step, length, 1);
    if (call.has(2))
        frames =
            call.builder.dense(arithmetic(call.builder, Map::Function::multiply, frames, call[2]));
    return {transformed(call, frames, {length, is_onesided ? length / 2 + 1 : length, 2, false})};
}

Value in_output_type(Call &call, const Value &numbers) {
    return call.builder.cast(numbers, checked_type(call.take_integer("output_datatype", 1)));
}

// A sum of cosines, with these weights and alternating signs.
Values cosine_window(Call &call, double constant, double first, double second) {
    const int64_t size = call.single_integer(0);
    check_size("its size", size, 0, max_transform_length);
    const int64_t period = call.take_flag("periodic", true) ? size : size - 1;
    const Value window = call.builder.allocate(DataType::f32, {size}, {}, true);
    for (int64_t at = 0; at < size; ++at) {
        const double angle =
            2 * std::numbers::pi * static_cast<double>(at) / static_cast<double>(period);
        // A window's root is often taken, so rounding must not make its ends negative. ONNX's
        // formula gives 0 / 0 for a symmetric window of one sample, where NumPy and PyTorch give 1.
        window.view().start<float>()[at] = static_cast<float>(
            period == 0
                ? 1
                : std::max(constant - first * std::cos(angle) + second * std::cos(2 * angle), 0.0));
    }
    return {in_output_type(call, window)};
}

double single_number(Call &call, size_t index) {
    if (call[index].count() != 1)
        reject("its input ", in_quotes(call.node.input(index)), " is ",
               shape_text(call[index].shape), "; expected one number");
    return call.builder.known_numbers(call[index]).front();
}

// As in ONNX's reference, the triangles' corners lie on whole bins, and the last one ends a step
// below the upper edge.
Values mel_weights(Call &call) {
    const int64_t bands = call.single_integer(0);
    const int64_t length = call.single_integer(1);
    const int64_t rate = call.single_integer(2);
    const double lower = single_number(call, 3);
    const double upper = single_number(call, 4);
    check_size("its num_mel_bins", bands, 0, max_transform_length);
    check_size("its dft_length", length, 1, max_transform_length);
    check_size("its sample_rate", rate, 1, INT64_MAX);
    const auto mel_of = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
    const double step = (mel_of(upper) - mel_of(lower)) / static_cast<double>(bands + 2);
    const auto corner = [&](int64_t index) {
        const double mel = static_cast<double>(index) * step + mel_of(lower);
        return std::floor(static_cast<double>(length + 1) * 700 * (std::pow(10, mel / 2595) - 1) /
                          static_cast<double>(rate));
    };
    const int64_t bins = length / 2 + 1;
    const auto end = static_cast<double>(bins);
    const bool edges_rise =
        lower >= 0 && lower <= upper && corner(bands) < end && corner(bands + 1) <= end;
    if (!edges_rise)
        reject("its edges are ", lower, " and ", upper,
               " Hz; expected them to rise from at least 0 to at most half the sample rate");
    const Value matrix = call.builder.allocate(DataType::f32, {bins, bands}, {}, true);
    for (int64_t band = 0; band < bands; ++band) {
        const auto left = static_cast<int64_t>(corner(band));
        const auto peak = static_cast<int64_t>(corner(band + 1));
        const auto right = static_cast<int64_t>(corner(band + 2));
        for (int64_t bin = left; bin < std::max(right, peak + 1); ++bin) {
            const int64_t foot = bin < peak ? left : right;
            matrix.view().start<float>()[bin * bands + band] =
                bin == peak ? 1 : static_cast<float>(bin - foot) / static_cast<float>(peak - foot);
        }
    }
    return {in_output_type(call, matrix)};
}

} // namespace

size_t axis_of_transform(Call &call) {
    return call[0].checked_axis(call.has(2) ? call.single_integer(2)
                                            : call.take_integer("axis", call.opset < 20 ? 1 : -2));
}

Operators spectral_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"DFT", 3, "axis inverse onesided", fourier_transform},
        {"STFT", 4, "onesided", short_time_transform},
        {"HannWindow", 1, "output_datatype periodic",
         [](Call &call) { return cosine_window(call, 0.5, 0.5, 0); }},
        {"HammingWindow", 1, "output_datatype periodic",
         [](Call &call) { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }},
        {"BlackmanWindow", 1, "output_datatype periodic",
         [](Call &call) { return cosine_window(call, 0.42, 0.5, 0.08); }},
        {"MelWeightMatrix", 5, "output_datatype", mel_weights},
    });
    return list;
}

} // namespace rnnc::graph
