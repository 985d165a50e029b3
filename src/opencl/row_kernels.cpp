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
    : gather_(find(device, "gather")), add_to_table_(find(device, "add_to_embeddings")),
      drop_out_(find(device, "drop_out")), softmax_(find(device, "softmax")),
      softmax_gradient_(find(device, "softmax_gradient")),
      normalize_(find(device, "normalize_rows")),
      normalization_gradient_(find(device, "normalization_gradient")) {}

void RowKernels::check_width(const Device &device, int64_t width) const {
    for (const Kernel *kernel :
         {&softmax_, &softmax_gradient_, &normalize_, &normalization_gradient_})
        device.check_turns(row_effort(*kernel, width).turns,
                           concat("a softmax or normalization of width ", width));
}

void RowKernels::gather(const Queue &queue, const Gather &gather, const Matrix &from,
                        const Matrix &to, const Table &table, const Positions &positions) const {
    const int64_t rows =
        gather.index == Gather::Index::last_step ? positions.extent.batch : positions.count();
    queue.for_each(gather_, rows * to.width, from.start, from.stride, to.start, to.stride,
                   table.start, table.rows, positions.lengths, positions.extent, to.width,
                   static_cast<int>(gather.index), gather.adds);
}

void RowKernels::add_to_table(const Queue &queue, const Matrix &tokens, const Matrix &deltas,
                              const Table &table, const Positions &positions) const {
    // Every bucket scans all the ids, so there are just enough to fill the device.
    const Tuning &tuning = add_to_table_.tuning;
    const int64_t items = 4 * queue.device.compute_units * tuning.items();
    const auto buckets =
        static_cast<int64_t>(std::bit_floor<uint64_t>(divide_up(items, deltas.width)));
    const int64_t groups = divide_up(buckets * deltas.width, tuning.items());
    // At worst one bucket has every id, and the other groups of its compute unit only scan.
    const double position_cost = tuning.finish_cost / 4;
    const int64_t most = queue.device.capacity.repeats({tuning.finish_cost, 1}, 1);
    for (int64_t first = 0; first < positions.count(); first += most) {
        const int64_t count = std::min(most, positions.count() - first);
        queue.spread(add_to_table_, {groups, 1, 1}, static_cast<double>(count) * position_cost,
                     tokens.start.memory, deltas.start.memory, table.start, positions.lengths,
                     positions.extent, deltas.width, table.rows, buckets, first, first + count);
    }
}

void RowKernels::drop_out(const Queue &queue, const Dropout &dropout, int64_t layer,
                          const Matrix &rows, int64_t first_unit,
                          const Positions &positions) const {
    queue.for_each(drop_out_, positions.count() * rows.width, rows.start, rows.stride,
                   positions.extent, rows.width, first_unit, random_key(dropout.key, layer),
                   dropout.threshold(), dropout.scale());
}

void RowKernels::reduce(const Queue &queue, const RowFunction &function, const Matrix &from,
                        const Matrix &to, const Matrix &saved, const Weights &weights,
                        const Positions &positions) const {
    using Kind = RowFunction::Kind;
    const auto launch = [&](const Kernel &kernel, const auto &...arguments) {
        queue.spread(kernel, {positions.count(), 1, 1}, row_effort(kernel, to.width).cost,
                     arguments...);
    };
    const auto offset_of = [&](std::optional<int> entry) {
        return entry ? weights.vector_offset(*entry) : -1;
    };
    const Kind kind = function.kind;
    if (kind == Kind::softmax || kind == Kind::log_softmax)
        launch(softmax_, to.start, positions.lengths, positions.extent, to.width,
               kind == Kind::log_softmax);
    if (kind == Kind::softmax_gradient || kind == Kind::log_softmax_gradient)
        launch(softmax_gradient_, to.start.memory, saved.start.memory, to.width,
               kind == Kind::log_softmax_gradient);
    if (kind == Kind::normalize)
        launch(normalize_, from.start, to.start, weights.numbers.memory(),
               offset_of(function.weights), offset_of(function.bias), function.epsilon,
               positions.lengths, positions.extent, to.width);
    if (kind == Kind::normalize_gradient)
        launch(normalization_gradient_, saved.start.memory, from.start.memory, to.start.memory,
               weights.numbers.memory(), offset_of(function.weights), function.epsilon,
               positions.lengths, positions.extent, to.width);
}

} // namespace rnnc::opencl
