// The OpenCL engine's rival, as a careful programmer would write it with CLBlast: the input's
// product for all steps at once, then for each step the state's product and one element-wise
// kernel, all queued without a wait. In backward, the gradients of the input and the weights are
// large products after the steps. Its states start at zero.
#include "clblast_kernels.hpp"
#include "contender.hpp"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <clblast.h>
#include <rnn_opencl.hpp>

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

// clblast.cl describes the arrays.
struct Direction {
    int layer;
    int index; // 1 for the reverse direction
    Weights weights;
    Weights gradients;
    Matrix sums;
    Matrix hidden;
    Matrix cells;
};

class Baseline {
public:
    explicit Baseline(const Problem &problem) : problem_(problem) {
        program_.build(("-D " + problem_.cell + " -D GATES=" + std::to_string(problem_.gates) +
                        (problem_.trains ? " -D TRAINS" : ""))
                           .c_str());
        forward_ = cl::Kernel(program_, "forward");
        if (resets_first()) reset_ = cl::Kernel(program_, "reset");
        if (problem_.trains) backward_ = cl::Kernel(program_, "backward");

        sequences_ = {upload(problem_.read("input"), problem_.inputs)};
        sequence_gradients_ = {zeros(problem_.positions(), problem_.inputs)};
        for (int layer = 0; layer < problem_.layers; ++layer) {
            sequences_.push_back(zeros(problem_.positions(), problem_.outputs()));
            sequence_gradients_.push_back(
                upload(problem_.read("output_gradient"), problem_.outputs()));
            for (int index = 0; index < problem_.directions; ++index) add_direction(layer, index);
        }
    }

    void call() {
        for (const Direction &direction : directions_) run_forward(direction);
        for (auto at = directions_.rbegin(); problem_.trains && at != directions_.rend(); ++at)
            run_backward(*at);
        queue_.finish();
    }

    void write_results() {
        call();
        problem_.write_result("output", download(sequences_.back()));
        if (!problem_.trains) return;
        problem_.write_result("input_gradient", download(sequence_gradients_.front()));
        for (const Direction &each : directions_) {
            problem_.write_gradient("input_weights", each.layer, download(each.gradients.input));
            problem_.write_gradient("hidden_weights", each.layer, download(each.gradients.hidden));
            problem_.write_gradient("bias", each.layer, download(each.gradients.bias));
        }
    }

private:
    bool resets_first() const { return problem_.cell == "gru" || problem_.cell == "augru"; }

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

    void add_direction(int layer, int index) {
        const auto array = [&](const char *role) {
            return upload(problem_.read(role, layer, index), width_);
        };
        const auto weights = [&] {
            return Weights{array("input_weights"), array("hidden_weights"), array("bias")};
        };
        const int64_t slots = problem_.positions() + problem_.batch;
        directions_.push_back({layer, index, weights(), weights(),
                               zeros(problem_.positions(), width_), zeros(slots, problem_.hidden),
                               zeros(slots, problem_.hidden)});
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
            throw std::runtime_error("CLBlast failed with status " +
                                     std::to_string(static_cast<int>(status)));
    }

    void launch(const cl::Kernel &kernel, const Direction &direction, const Matrix &products,
                const Matrix &output, int64_t step) {
        constexpr int64_t group = 128;
        const int64_t items = (problem_.batch * problem_.hidden + group - 1) / group * group;
        using cl::Buffer;
        cl::KernelFunctor<Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, Buffer, int, int,
                          int, int, int>
            functor(kernel);
        functor(cl::EnqueueArgs(queue_, items, group), direction.sums.memory, products.memory,
                direction.weights.bias.memory, direction.hidden.memory, direction.cells.memory,
                output.memory, attention_.memory, carried_.memory, problem_.batch, problem_.hidden,
                problem_.directions, direction.index, step);
    }

    void run_forward(const Direction &direction) {
        const auto &[layer, index, weights, gradients, sums, hidden, cells] = direction;
        const int64_t rows = problem_.batch;
        const int64_t units = problem_.hidden;
        const Matrix &output = sequences_[layer + 1];
        multiply(problem_.positions(), problem_.inputs_of(layer), width_, sequences_[layer],
                 weights.input, sums);
        for (int64_t done = 0; done < problem_.steps; ++done) {
            const int64_t step = index == 0 ? done : problem_.steps - 1 - done;
            multiply(rows, units, resets_first() ? 2 * units : width_,
                     hidden.from((step + index) * rows), weights.hidden, products_);
            if (resets_first()) {
                launch(reset_, direction, products_, output, step);
                multiply(rows, units, units, carried_, weights.hidden.from(0, 2 * units),
                         products_.from(0, 2 * units));
            }
            launch(forward_, direction, products_, output, step);
        }
    }

    void run_backward(const Direction &direction) {
        const auto &[layer, index, weights, gradients, sums, hidden, cells] = direction;
        const int64_t rows = problem_.batch;
        const int64_t positions = problem_.positions();
        const int64_t inputs = problem_.inputs_of(layer);
        const Matrix &of_products = problem_.cell == "lstm" ? sums : products_;
        queue_.enqueueFillBuffer(carried_.memory, 0.0F, 0, carried_.memory.getInfo<CL_MEM_SIZE>());
        for (int64_t done = 0; done < problem_.steps; ++done) {
            const int64_t step = index == 0 ? problem_.steps - 1 - done : done;
            launch(backward_, direction, of_products, sequence_gradients_[layer + 1], step);
            multiply(rows, width_, problem_.hidden, of_products.from(step * rows),
                     weights.hidden.transposed(), carried_, 1);
        }
        multiply(positions, width_, inputs, sums, weights.input.transposed(),
                 sequence_gradients_[layer], index + 1 == problem_.directions ? 0 : 1);
        multiply(inputs, positions, width_, sequences_[layer].transposed(), sums, gradients.input);
        multiply(problem_.hidden, positions, width_, hidden.from(index * rows).transposed(),
                 of_products, gradients.hidden);
        multiply(1, positions, width_, ones_, sums, gradients.bias);
    }

    const Problem &problem_;
    const int64_t width_ = problem_.gates * problem_.hidden;
    rnn::Engine engine_{rnn::EngineKind::opencl}; // only to find the device that ours runs on
    cl::Context context_{rnn::opencl::context(engine_), true};
    cl::CommandQueue queue_{context_, cl::Device(rnn::opencl::device(engine_), true)};
    cl::Program program_{context_, clblast_kernels};
    cl::Kernel forward_, reset_, backward_;
    std::vector<Direction> directions_;
    std::vector<Matrix> sequences_, sequence_gradients_; // each layer's input, and the output
    Matrix products_ = zeros(problem_.positions(), width_);
    Matrix carried_ = zeros(2 * problem_.batch, problem_.hidden);
    Matrix attention_ = upload(problem_.read("attention"), 1);
    Matrix ones_ = upload(Floats(problem_.positions(), 1), problem_.positions());
};

} // namespace

int main(int argc, char **argv) { return serve<Baseline>(argc, argv); }
