#include "port_execution.hpp"

namespace {

void append_frame(Array &stack, const Array &frame, const rnn::Port &port) {
    if (!std::ranges::equal(std::span(stack.shape).subspan(1), frame.shape))
        fail("the output ", in_quotes(port.name), " is ", rnnc::shape_text(frame.shape),
             " in frame ", stack.shape.front(), " and ",
             rnnc::shape_text(std::span(stack.shape).subspan(1)),
             " before, so its frames cannot be stacked");
    stack.bytes.insert(stack.bytes.end(), frame.bytes.begin(), frame.bytes.end());
    ++stack.shape.front();
}

} // namespace

PortExecution::PortExecution(const rnn::Plan &plan, const PortInput &input)
    : session(plan), input_(input) {
    const rnn::Engine cpu;
    for (const Feed &feed : input.feeds) {
        views_.push_back(feed.array.visit([&](auto elements) {
            return rnn::TensorView::wrap(cpu, elements, feed.call_shape());
        }));
        if (!feed.port.carried_with) session.bind_input(feed.port.name, views_.back());
    }
    restart();
}

void PortExecution::restart() {
    session.reset();
    for (size_t index = 0; index < views_.size(); ++index)
        if (const rnn::Port &port = input_.feeds[index].port; port.carried_with)
            session.set_carried(port.name, views_[index]);
}

void PortExecution::call(int64_t frame) {
    for (size_t index = 0; index < views_.size(); ++index) {
        const Feed &feed = input_.feeds[index];
        if (!feed.has_frames) continue;
        feed.array.visit([&](auto elements) {
            const size_t frame_size = elements.size() / feed.array.shape.front();
            views_[index].set_data(elements.subspan(frame * frame_size, frame_size));
        });
    }
    try {
        session.run(rnn::CallFlags::continue_);
    } catch (const rnn::Error &error) {
        fail(input_.frames ? rnnc::concat("frame ", frame, ": ") : "", error.what(),
             advice_on_guesses(input_));
    }
}

std::vector<Array> PortExecution::run_all(const Ports &outputs) {
    restart();
    const auto is_stacked = [&](const rnn::Port &port) {
        return input_.frames && !port.carried_with;
    };
    std::vector<Array> results;
    const int64_t frames = input_.frames.value_or(1);
    for (int64_t frame = 0; frame < frames; ++frame) {
        call(frame);
        for (size_t index = 0; index < outputs.size(); ++index) {
            const rnn::Port &port = outputs[index];
            if (frame == 0) {
                Array &first = results.emplace_back(session.copy_output(port.name));
                if (is_stacked(port)) first.shape.insert(first.shape.begin(), 1);
            } else if (is_stacked(port)) {
                append_frame(results[index], Array(session.copy_output(port.name)), port);
            } else if (frame == frames - 1) {
                results[index] = Array(session.copy_output(port.name));
            }
        }
    }
    return results;
}
