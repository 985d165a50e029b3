#include "stream_execution.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace {

// The elements of a dense array from one index of this axis to the next.
int64_t stride_of(const std::vector<int64_t> &shape, int32_t axis) {
    return std::reduce(shape.begin() + axis + 1, shape.end(), int64_t{1}, std::multiplies());
}

// Puts a chunk's first step at `position`, and leaves out the steps that fall outside the whole.
void place_steps(Array &whole, const Array &chunk, int32_t axis, int64_t position) {
    const int64_t first = std::max<int64_t>(position, 0);
    const int64_t count = std::min(position + chunk.shape[axis], whole.shape[axis]) - first;
    if (count <= 0 || whole.bytes.empty()) return;
    const int64_t step_bytes = whole.visit([&](auto elements) {
        return stride_of(whole.shape, axis) * static_cast<int64_t>(sizeof elements[0]);
    });
    const int64_t lines = std::ssize(whole.bytes) / step_bytes / whole.shape[axis];
    for (int64_t line = 0; line < lines; ++line)
        std::memcpy(&whole.bytes[(line * whole.shape[axis] + first) * step_bytes],
                    &chunk.bytes[(line * chunk.shape[axis] + first - position) * step_bytes],
                    count * step_bytes);
}

} // namespace

StreamExecution::StreamExecution(const rnn::Plan &plan, const PortInput &input, int64_t chunk)
    : session(plan), input_(input), steps_(input.steps.value_or(0)),
      chunk_(chunk == 0 ? steps_ : std::min(chunk, steps_)) {
    // The multiple may depend on the inputs, and a chunk of no steps suits any.
    bind(0);
    try {
        restart();
        session.prepare();
    } catch (const rnn::Error &error) {
        // No other size would make the model causal.
        if (error.status() == rnn::Status::unsupported) throw;
        fail(error.what(), advice_on_guesses(input));
    }
    if (const int64_t multiple = session.step_multiple(); chunk % multiple != 0)
        fail("--chunk is ", chunk, ", but the model's strides need a multiple of ", multiple,
             " steps, such as ", (chunk / multiple + 1) * multiple);
}

// A chunk is a view of the input, with the strides of the whole.
void StreamExecution::bind(int64_t count) {
    const rnn::Engine cpu;
    views_.clear();
    for (const Feed &feed : input_.feeds) {
        std::vector<int64_t> shape = feed.array.shape;
        std::vector<int64_t> strides;
        for (int32_t axis = 0; axis < std::ssize(shape) && !feed.array.bytes.empty(); ++axis)
            strides.push_back(stride_of(shape, axis));
        if (const std::optional<int32_t> axis = feed.port.step_axis) shape[*axis] = count;
        views_.push_back(feed.array.visit(
            [&](auto elements) { return rnn::TensorView::wrap(cpu, elements, shape, strides); }));
        if (!feed.port.carried_with) session.bind_input(feed.port.name, views_.back());
    }
    bound_steps_ = count;
}

void StreamExecution::restart() {
    session.reset();
    for (size_t index = 0; index < views_.size(); ++index)
        if (const rnn::Port &port = input_.feeds[index].port; port.carried_with)
            session.set_carried(port.name, views_[index]);
}

void StreamExecution::call(int64_t first, int64_t count, rnn::CallFlags flags) {
    if (count != bound_steps_) bind(count);
    for (size_t index = 0; index < views_.size(); ++index) {
        const auto &[port, array, has_frames, is_guessed, is_given] = input_.feeds[index];
        if (!port.step_axis || array.bytes.empty()) continue;
        const int64_t start = first * stride_of(array.shape, *port.step_axis);
        array.visit(
            [&, &view = views_[index]](auto elements) { view.set_data(elements.subspan(start)); });
    }
    try {
        session.run(rnn::CallFlags::continue_ | flags);
    } catch (const rnn::Error &error) {
        fail(count < steps_ ? rnnc::concat("the chunk from step ", first, ": ") : "", error.what(),
             advice_on_guesses(input_));
    }
}

int64_t StreamExecution::whole_steps(const rnn::StreamOutput &output) const {
    return steps_ / session.step_multiple() * output.steps + output.extra_steps;
}

std::string StreamExecution::misfit_of_length(const Ports &outputs) const {
    const std::string length = "the input has " + rnnc::counted(steps_, "step");
    if (steps_ % session.step_multiple() != 0)
        return rnnc::concat(length, ", and the model's strides need a multiple of ",
                            session.step_multiple());
    const auto is_empty = [&](const rnn::Port &port) {
        const rnn::StreamOutput output = session.stream_output(port.name);
        return output.step_axis && whole_steps(output) <= 0;
    };
    return steps_ == 0 || std::ranges::any_of(outputs, is_empty)
               ? length + ", which is too short for the model"
               : "";
}

std::vector<Array> StreamExecution::run_all(const Ports &outputs) {
    restart();
    const int64_t multiple = session.step_multiple();
    std::vector<rnn::StreamOutput> timings;
    std::vector<Array> results;
    int64_t end = steps_; // with the steps to flush
    const auto late_steps = [&](const rnn::StreamOutput &timing) {
        return session.delay() * timing.steps / multiple;
    };
    for (const rnn::Port &port : outputs) {
        const rnn::StreamOutput &timing = timings.emplace_back(session.stream_output(port.name));
        results.emplace_back(port.type, std::vector<int64_t>{0});
        if (!timing.step_axis) continue;
        const int64_t needed = late_steps(timing) + whole_steps(timing);
        end = std::max(end, (needed + timing.steps - 1) / timing.steps * multiple);
    }

    for (int64_t first = 0, count = 0; first < end; first += count) {
        const bool flushes = first >= steps_;
        count = std::min(chunk_, (flushes ? end : steps_) - first);
        call(flushes ? 0 : first, count, flushes ? rnn::CallFlags::flush : rnn::CallFlags::none);
        for (size_t index = 0; index < outputs.size(); ++index) {
            const rnn::StreamOutput &timing = timings[index];
            if (!timing.step_axis && first + count != steps_) continue;
            Array chunk(session.copy_output(outputs[index].name));
            if (!timing.step_axis) {
                results[index] = std::move(chunk);
                continue;
            }
            if (first == 0) {
                std::vector<int64_t> shape = chunk.shape;
                shape[*timing.step_axis] = whole_steps(timing);
                results[index] = Array(chunk.type, shape);
            }
            place_steps(results[index], chunk, *timing.step_axis,
                        first / multiple * timing.steps - late_steps(timing));
        }
    }
    return results;
}
