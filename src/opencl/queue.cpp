#include "opencl/queue.hpp"

#include <utility>

namespace rnnc::opencl {

cl_command_queue Queue::for_next_command() const {
    if (awaited_ && !awaited_->empty()) {
        const std::span events = std::exchange(*awaited_, {});
        cl().EnqueueBarrierWithWaitList(handle(), static_cast<cl_uint>(events.size()),
                                        events.data(), nullptr);
    }
    return handle();
}

void Queue::enqueue(cl_kernel kernel, Groups groups) const {
    const std::array<size_t, 3> group{static_cast<size_t>(device.tuning.items()), 1, 1};
    std::array<size_t, 3> all{};
    std::ranges::transform(groups, group, all.begin(), std::multiplies());
    cl().EnqueueNDRangeKernel(for_next_command(), kernel, 3, nullptr, all.data(), group.data(), 0,
                              nullptr, nullptr);
}

void Queue::fill_with_zeros(cl_mem memory, int64_t bytes) const {
    const cl_uint zero = 0;
    if (bytes != 0)
        cl().EnqueueFillBuffer(for_next_command(), memory, &zero, sizeof zero, 0, bytes, 0, nullptr,
                               nullptr);
}

void Queue::write(View to, std::span<const std::byte> bytes) const {
    if (bytes.empty()) return;
    cl().EnqueueWriteBuffer(for_next_command(), to.memory, CL_TRUE, to.offset * float_bytes,
                            bytes.size(), bytes.data(), 0, nullptr, nullptr);
}

void Queue::read(View from, std::span<std::byte> bytes) const {
    if (bytes.empty()) return;
    cl().EnqueueReadBuffer(for_next_command(), from.memory, CL_TRUE, from.offset * float_bytes,
                           bytes.size(), bytes.data(), 0, nullptr, nullptr);
}

void Queue::finish() const {
    if (!awaited_) cl().Finish(handle());
}

Queue::Deferral::Deferral(Queue &queue, std::span<const cl_event> events) : queue_(queue) {
    for (size_t index = 0; index < events.size(); ++index)
        if (events[index] == nullptr || ask<cl_context>(cl().GetEventInfo, events[index],
                                                        CL_EVENT_CONTEXT) != queue.device.context())
            fail(RNN_INVALID_ARGUMENT, "wait[", index, "] is no event of the engine's context");
    queue.awaited_ = events;
}

Owned<cl_event> Queue::Deferral::submit() const {
    cl_event event = nullptr;
    cl().EnqueueMarkerWithWaitList(queue_.for_next_command(), 0, nullptr, &event);
    Owned<cl_event> done(event);
    cl().Flush(queue_.handle());
    return done;
}

} // namespace rnnc::opencl
