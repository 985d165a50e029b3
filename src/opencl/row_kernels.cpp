#include "opencl/row_kernels.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

const Kernel &find(const Device &device, const char *name) {
    return device.kernel(concat(sources::reduce, sources::rows), name);
}

} // namespace

RowKernels::RowKernels(const Device &device)
    : look_up_(find(device, "look_up")), add_to_table_(find(device, "add_to_table")),
      pick_last_steps_(find(device, "pick_last_steps")),
      spread_last_steps_(find(device, "spread_last_steps")), drop_out_(find(device, "drop_out")),
      softmax_(find(device, "softmax")), undo_softmax_(find(device, "undo_softmax")),
      normalize_(find(device, "normalize_rows")),
      undo_normalize_(find(device, "undo_normalize_rows")) {}

void RowKernels::look_up(const Queue &queue, const Layer &embedding, View tokens, View table,
                         View output, const Positions &positions) const {
    queue.launch(look_up_, queue.groups_for(positions.count() * embedding.unit_count), tokens,
                 table, output, positions.lengths, positions.extent, embedding.unit_count,
                 embedding.vocabulary_size);
}

void RowKernels::add_to_table(const Queue &queue, const Layer &embedding, cl_mem tokens,
                              cl_mem gradient, View table, const Positions &positions) const {
    // Every bucket scans all the ids, so there are just enough to fill the device.
    const int64_t items = 4 * queue.device.compute_units * queue.device.tuning.items();
    const auto buckets =
        static_cast<int64_t>(std::bit_floor<uint64_t>(divide_up(items, embedding.unit_count)));
    queue.launch(add_to_table_, queue.groups_for(buckets * embedding.unit_count), tokens, gradient,
                 table, positions.lengths, positions.extent, embedding.unit_count,
                 embedding.vocabulary_size, buckets);
}

void RowKernels::pick_last_steps(const Queue &queue, cl_mem sequence, cl_mem picked,
                                 const Positions &positions, int64_t width) const {
    queue.launch(pick_last_steps_, queue.groups_for(positions.extent.batch * width), sequence,
                 picked, positions.lengths, positions.extent, width);
}

void RowKernels::spread_last_steps(const Queue &queue, cl_mem picked, cl_mem sequence,
                                   const Positions &positions, int64_t width) const {
    queue.launch(spread_last_steps_, queue.groups_for(positions.count() * width), picked, sequence,
                 positions.lengths, positions.extent, width);
}

void RowKernels::drop_out(const Queue &queue, const Dropout &dropout, int64_t layer,
                          cl_mem sequence, const Positions &positions, int64_t width) const {
    queue.launch(drop_out_, queue.groups_for(positions.count() * width), sequence, positions.extent,
                 width, random_key(dropout.key, layer), dropout.threshold(), dropout.scale());
}

void RowKernels::softmax(const Queue &queue, ActivationKind kind, View sequence,
                         const Positions &positions, int64_t width) const {
    queue.launch(softmax_, {positions.count(), 1, 1}, sequence, positions.lengths, positions.extent,
                 width, kind == ActivationKind::log_softmax);
}

void RowKernels::undo_softmax(const Queue &queue, ActivationKind kind, cl_mem gradient,
                              cl_mem output, const Positions &positions, int64_t width) const {
    queue.launch(undo_softmax_, {positions.count(), 1, 1}, gradient, output, width,
                 kind == ActivationKind::log_softmax);
}

void RowKernels::normalize(const Queue &queue, const Normalization &layer, View input, View output,
                           const Positions &positions, int64_t width) const {
    queue.launch(normalize_, {positions.count(), 1, 1}, input, output, layer.numbers, layer.weights,
                 layer.bias, layer.epsilon, positions.lengths, positions.extent, width);
}

void RowKernels::undo_normalize(const Queue &queue, const Normalization &layer, cl_mem input,
                                cl_mem gradient, cl_mem input_gradient, const Positions &positions,
                                int64_t width) const {
    queue.launch(undo_normalize_, {positions.count(), 1, 1}, input, gradient, input_gradient,
                 layer.numbers, layer.weights, layer.epsilon, positions.lengths, positions.extent,
                 width);
}

} // namespace rnnc::opencl
