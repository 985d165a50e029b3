#include "opencl/row_kernels.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

const Kernel &find(const Device &device, const char *name) {
    return device.kernel(concat(sources::reduce, sources::rows, sources::embedding_gradient), name);
}

// Of a group that has one row. No kernel goes over it, or reduces over the group, more than 4
// times.
Effort row_effort(const Kernel &kernel, int64_t width) {
    const Tuning &tuning = kernel.tuning;
    const int64_t share = divide_up(width, tuning.items());
    return {tuning.finish_cost * static_cast<double>(share + 1),
            4 * (loop_turns(share) + 2 * loop_turns(tuning.side))};
}

} // namespace

RowKernels::RowKernels(const Device &device)
    : look_up_(find(device, "look_up")), add_to_table_(find(device, "add_to_embeddings")),
      pick_last_steps_(find(device, "pick_last_steps")),
      spread_last_steps_(find(device, "spread_last_steps")), drop_out_(find(device, "drop_out")),
      softmax_(find(device, "softmax")), undo_softmax_(find(device, "undo_softmax")),
      normalize_(find(device, "normalize_rows")),
      undo_normalize_(find(device, "undo_normalize_rows")) {}

void RowKernels::check_width(const Device &device, int64_t width) const {
    for (const Kernel *kernel : {&softmax_, &undo_softmax_, &normalize_, &undo_normalize_})
        device.check_turns(row_effort(*kernel, width).turns,
                           concat("a softmax or normalization of width ", width));
}

void RowKernels::look_up(const Queue &queue, const Layer &embedding, View tokens, View table,
                         View output, const Positions &positions) const {
    queue.for_each(look_up_, positions.count() * embedding.unit_count, tokens, table, output,
                   positions.lengths, positions.extent, embedding.unit_count,
                   embedding.vocabulary_size);
}

void RowKernels::add_to_table(const Queue &queue, const Layer &embedding, cl_mem tokens,
                              cl_mem gradient, View table, const Positions &positions) const {
    // Every bucket scans all the ids, so there are just enough to fill the device.
    const Tuning &tuning = add_to_table_.tuning;
    const int64_t items = 4 * queue.device.compute_units * tuning.items();
    const auto buckets =
        static_cast<int64_t>(std::bit_floor<uint64_t>(divide_up(items, embedding.unit_count)));
    const int64_t groups = divide_up(buckets * embedding.unit_count, tuning.items());
    // At worst one bucket has every id, and the other groups of its compute unit only scan.
    const double position_cost = tuning.finish_cost / 4;
    const int64_t most = queue.device.capacity.repeats({tuning.finish_cost, 1}, 1);
    for (int64_t first = 0; first < positions.count(); first += most) {
        const int64_t count = std::min(most, positions.count() - first);
        queue.spread(add_to_table_, {groups, 1, 1}, static_cast<double>(count) * position_cost,
                     tokens, gradient, table, positions.lengths, positions.extent,
                     embedding.unit_count, embedding.vocabulary_size, buckets, first,
                     first + count);
    }
}

void RowKernels::pick_last_steps(const Queue &queue, cl_mem sequence, cl_mem picked,
                                 const Positions &positions, int64_t width) const {
    queue.for_each(pick_last_steps_, positions.extent.batch * width, sequence, picked,
                   positions.lengths, positions.extent, width);
}

void RowKernels::spread_last_steps(const Queue &queue, cl_mem picked, cl_mem sequence,
                                   const Positions &positions, int64_t width) const {
    queue.for_each(spread_last_steps_, positions.count() * width, picked, sequence,
                   positions.lengths, positions.extent, width);
}

void RowKernels::drop_out(const Queue &queue, const Dropout &dropout, int64_t layer,
                          cl_mem sequence, const Positions &positions, int64_t width) const {
    queue.for_each(drop_out_, positions.count() * width, sequence, positions.extent, width,
                   random_key(dropout.key, layer), dropout.threshold(), dropout.scale());
}

void RowKernels::softmax(const Queue &queue, ActivationKind kind, View sequence,
                         const Positions &positions, int64_t width) const {
    queue.spread(softmax_, {positions.count(), 1, 1}, row_effort(softmax_, width).cost, sequence,
                 positions.lengths, positions.extent, width, kind == ActivationKind::log_softmax);
}

void RowKernels::undo_softmax(const Queue &queue, ActivationKind kind, cl_mem gradient,
                              cl_mem output, const Positions &positions, int64_t width) const {
    queue.spread(undo_softmax_, {positions.count(), 1, 1}, row_effort(undo_softmax_, width).cost,
                 gradient, output, width, kind == ActivationKind::log_softmax);
}

void RowKernels::normalize(const Queue &queue, const Normalization &layer, View input, View output,
                           const Positions &positions, int64_t width) const {
    queue.spread(normalize_, {positions.count(), 1, 1}, row_effort(normalize_, width).cost, input,
                 output, layer.numbers, layer.weights, layer.bias, layer.epsilon, positions.lengths,
                 positions.extent, width);
}

void RowKernels::undo_normalize(const Queue &queue, const Normalization &layer, cl_mem input,
                                cl_mem gradient, cl_mem input_gradient, const Positions &positions,
                                int64_t width) const {
    queue.spread(undo_normalize_, {positions.count(), 1, 1},
                 row_effort(undo_normalize_, width).cost, input, gradient, input_gradient,
                 layer.numbers, layer.weights, layer.epsilon, positions.lengths, positions.extent,
                 width);
}

} // namespace rnnc::opencl
