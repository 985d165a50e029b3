#include "baseline.hpp"

#include "baseline_kernels.hpp"
#include "failure.hpp"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <clblast.h>

namespace {

// Row-major.
struct Matrix {
    Matrix transposed() const { return {memory, pitch, offset, !is_transposed}; }
    Matrix from(int64_t row, int64_t column = 0) const {
        return {memory, pitch, offset + row * pitch + column};
    }
    clblast::Transpose transpose() const {
        return is_transposed ? clblast::Transpose::kYes : clblast::Transpose::kNo;
    }

    cl::Buffer memory;
    int64_t pitch = 0;
    int64_t offset = 0;
    bool is_transposed = false;
};

struct Weights {
    Matrix input;
    Matrix hidden;
    Matrix bias;
};

// baseline.cl describes the arrays.
struct Direction {
    int layer;
    int side;
    Weights weights;
    Weights gradients;
    Matrix sums;
    Matrix hidden;
    Matrix cells;
};

class Baseline final : public Contender {
public:
    Baseline(cl_context context, cl_device_id device, const Task &task)
        : task_(task), shape_(task.shape), context_(context, true),
          queue_(context_, cl::Device(device, true)), program_(context_, baseline_kernels) {
        program_.build(("-D " + shape_.cell + " -D GATES=" + std::to_string(shape_.gates()) +
                        (task.trains ? " -D TRAINS" : ""))
                           .c_str());
        forward_ = cl::Kernel(program_, "forward");
        if (resets_first()) reset_ = cl::Kernel(program_, "reset");
        if (task.trains) backward_ = cl::Kernel(program_, "backward");

        sequences_ = {upload(task.input, shape_.inputs)};
        sequence_gradients_ = {zeros(task.positions(), shape_.inputs)};
        for (int layer = 0; layer < shape_.layers; ++layer) {
            sequences_.push_back(zeros(task.positions(), shape_.outputs()));
            sequence_gradients_.push_back(upload(task.output_gradient, shape_.outputs()));
            for (int side = 0; side < shape_.directions; ++side) add_direction(layer, side);
        }
    }

    void call() override {
        for (const Direction &direction : directions_) run_forward(direction);
        for (auto at = directions_.rbegin(); task_.trains && at != directions_.rend(); ++at)
            run_backward(*at);
        queue_.finish();
    }

    std::vector<Floats> results() override {
        if (!task_.trains) return {download(sequences_.back())};
        const Weights &gradients = directions_.front().gradients;
        return {download(sequences_.back()), download(sequence_gradients_.front()),
                download(gradients.input), download(gradients.hidden), download(gradients.bias)};
    }

private:
    bool resets_first() const { return shape_.cell == "gru" || shape_.cell == "augru"; }

    Matrix upload(Floats values, int64_t pitch) const {
        return {cl::Buffer(context_, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float),
                           values.data()),
                pitch};
    }
    Matrix zeros(int64_t rows, int64_t columns) const {
        return upload(Floats(rows * columns), columns);
    }
    Floats download(const Matrix &matrix) const {
        Floats values(matrix.memory.getInfo<CL_MEM_SIZE>() / sizeof(float));
        cl::copy(queue_, matrix.memory, values.begin(), values.end());
        return values;
    }

    void add_direction(int layer, int side) {
        const DirectionWeights &own = task_.weights[directions_.size()];
        const auto weights = [&] {
            return Weights{upload(own.input, width_), upload(own.hidden, width_),
                           upload(own.bias, width_)};
        };
        const int64_t slots = task_.positions() + shape_.batch;
        directions_.push_back({layer, side, weights(), weights(), zeros(task_.positions(), width_),
                               zeros(slots, shape_.hidden), zeros(slots, shape_.hidden)});
    }

    // result = left x right + kept x result. CLBlast has a faster routine for one row.
    void multiply(int64_t rows, int64_t depth, int64_t columns, const Matrix &left,
                  const Matrix &right, const Matrix &result, float kept = 0) {
        const auto layout = clblast::Layout::kRowMajor;
        const auto [height, length] =
            right.is_transposed ? std::pair(columns, depth) : std::pair(depth, columns);
        const clblast::StatusCode status =
            rows == 1
                ? clblast::Gemv(layout, right.transposed().transpose(), height, length, 1.0F,
                                right.memory(), right.offset, right.pitch, left.memory(),
                                left.offset, 1, kept, result.memory(), result.offset, 1, &queue_())
                : clblast::Gemm(layout, left.transpose(), right.transpose(), rows, columns, depth,
                                1.0F, left.memory(), left.offset, left.pitch, right.memory(),
                                right.offset, right.pitch, kept, result.memory(), result.offset,
                                result.pitch, &queue_());
        if (status != clblast::StatusCode::kSuccess)
            fail("CLBlast failed with status ", static_cast<int>(status));
    }

    void launch(const cl::Kernel &kernel, const Direction &direction, const Matrix &products,
                const Matrix &output, int64_t step) {
        constexpr int64_t group = 128;
        const int64_t items = (shape_.batch * shape_.hidden + group - 1) / group * group;
        using cl::Buffer;
        cl::KernelFunctor<Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, int, int,
                          int, int, int>
            functor(kernel);
        functor(cl::EnqueueArgs(queue_, items, group), direction.sums.memory, products.memory,
                direction.weights.bias.memory, direction.hidden.memory, direction.cells.memory,
                output.memory, attention_.memory, carried_.memory, shape_.batch, shape_.hidden,
                shape_.directions, direction.side, step);
    }

    void run_forward(const Direction &direction) {
        const auto &[layer, side, weights, gradients, sums, hidden, cells] = direction;
        const int64_t rows = shape_.batch;
        const int64_t units = shape_.hidden;
        const Matrix &output = sequences_[layer + 1];
        multiply(task_.positions(), shape_.inputs_of(layer), width_, sequences_[layer],
                 weights.input, sums);
        for (int64_t done = 0; done < shape_.steps; ++done) {
            const int64_t step = side == 0 ? done : shape_.steps - 1 - done;
            multiply(rows, units, resets_first() ? 2 * units : width_,
                     hidden.from((step + side) * rows), weights.hidden, products_);
            if (resets_first()) {
                launch(reset_, direction, products_, output, step);
                multiply(rows, units, units, carried_, weights.hidden.from(0, 2 * units),
                         products_.from(0, 2 * units));
            }
            launch(forward_, direction, products_, output, step);
        }
    }

    void run_backward(const Direction &direction) {
        const auto &[layer, side, weights, gradients, sums, hidden, cells] = direction;
        const int64_t rows = shape_.batch;
        const int64_t positions = task_.positions();
        const int64_t inputs = shape_.inputs_of(layer);
        const Matrix &of_products = shape_.cell == "lstm" ? sums : products_;
        queue_.enqueueFillBuffer(carried_.memory, 0.0F, 0, carried_.memory.getInfo<CL_MEM_SIZE>());
        for (int64_t done = 0; done < shape_.steps; ++done) {
            const int64_t step = side == 0 ? shape_.steps - 1 - done : done;
            launch(backward_, direction, of_products, sequence_gradients_[layer + 1], step);
            multiply(rows, width_, shape_.hidden, of_products.from(step * rows),
                     weights.hidden.transposed(), carried_, 1);
        }
        multiply(positions, width_, inputs, sums, weights.input.transposed(),
                 sequence_gradients_[layer], side + 1 == shape_.directions ? 0 : 1);
        multiply(inputs, positions, width_, sequences_[layer].transposed(), sums, gradients.input);
        multiply(shape_.hidden, positions, width_, hidden.from(side * rows).transposed(),
                 of_products, gradients.hidden);
        multiply(1, positions, width_, ones_, sums, gradients.bias);
    }

    const Task &task_;
    const Shape &shape_;
    const int64_t width_ = shape_.gates() * shape_.hidden;
    cl::Context context_;
    cl::CommandQueue queue_;
    cl::Program program_;
    cl::Kernel forward_, reset_, backward_;
    std::vector<Direction> directions_;
    std::vector<Matrix> sequences_, sequence_gradients_; // each layer's input, and the output
    Matrix products_ = zeros(task_.positions(), width_);
    Matrix carried_ = zeros(2 * shape_.batch, shape_.hidden);
    Matrix attention_ = upload(task_.attention, 1);
    Matrix ones_ = upload(Floats(task_.positions(), 1), task_.positions());
};

} // namespace

std::unique_ptr<Contender> create_baseline(cl_context context, cl_device_id device,
                                           const Task &task) {
    return std::make_unique<Baseline>(context, device, task);
}
