// A convolution along the steps, and an activation. The output has as many steps as the input, and
// each row is padded with zeros at its own ends:
//
//   y[t] = activation(bias + the sum over k of weights[:, k, :] x[t + k dilation - padding])
//
// A padding of (taps - 1) dilation makes it causal. The taps are gathered side by side, which
// leaves a dense layer over them.
#include "base/sizes.hpp"
#include "ops/operator.hpp"

namespace rnnc {
namespace {

enum Attribute { taps, dilation, padding, attribute_count };

// The weights are [units][taps][inputs].
Declaration declare_convolution(const Layer &layer) {
    check_size("the number of attributes", std::ssize(layer.attributes), attribute_count,
               attribute_count);
    const std::vector<int64_t> &given = layer.attributes;
    check_size("taps", given[taps], 1, max_width / layer.input_size);
    check_size("dilation", given[dilation], 1, max_steps_or_rows / given[taps]);
    check_size("padding", given[padding], 0, (given[taps] - 1) * given[dilation]);
    Layer dense = layer;
    dense.input_size *= given[taps];
    return dense_operator.declare(dense);
}

View write_convolution(LayerWriter &writer) {
    const std::vector<int64_t> &given = writer.layer.attributes;
    const View window = writer.add_value(std::vector(given[taps], writer.layer.input_size), true);
    for (int tap = 0; tap < given[taps]; ++tap)
        writer.emit(Gather{.index = Gather::Index::shifted,
                           .from = writer.inputs.front(),
                           .to = {window.value, tap},
                           .shift = tap * given[dilation] - given[padding]});
    writer.inputs = {window};
    return dense_operator.write(writer);
}

} // namespace

const Operator convolution_operator{
    .name = "convolution",
    .declare = declare_convolution,
    .write = write_convolution,
    .finish = [](LayerWriter &writer,
                 View output) { return dense_operator.finish(writer, output); },
    .has_activation = true,
    .reads_other_steps = true};

} // namespace rnnc
