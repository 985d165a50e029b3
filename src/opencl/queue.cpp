#include "opencl/queue.hpp"

#include <atomic>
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

void Queue::enqueue(const Kernel &kernel, Groups first, Groups count) const {
    if (std::ranges::count(count, 0) != 0) return;
    const std::array<size_t, 3> group{static_cast<size_t>(kernel.tuning.items()), 1, 1};
    std::array<size_t, 3> offset{};
    std::array<size_t, 3> all{};
    std::ranges::transform(first, group, offset.begin(), std::multiplies());
    std::ranges::transform(count, group, all.begin(), std::multiplies());
    cl().EnqueueNDRangeKernel(for_next_command(), kernel.handle.get(), 3, offset.data(), all.data(),
                              group.data(), 0, nullptr, nullptr);
}

void Queue::enqueue_in_pieces(const Kernel &kernel, Groups groups, double group_cost) const {
    if (std::ranges::count(groups, 0) != 0) return;
    const auto [rows, units, directions] = groups;
    const int64_t most =
        divide_up(device.compute_units * device.capacity.repeats(group_cost), directions);
    const int64_t most_units = std::min(units, most);
    const int64_t most_rows = most / most_units;
    for (int64_t unit = 0; unit < units; unit += most_units) {
        for (int64_t row = 0; row < rows; row += most_rows) {
            const Groups piece{std::min(most_rows, rows - row), std::min(most_units, units - unit),
                               directions};
            enqueue(kernel, {row, unit, 0}, piece);
            flush_after(group_cost * static_cast<double>(divide_up(piece[0] * piece[1] * directions,
                                                                   device.compute_units)));
        }
    }
}

// A driver may send all the launches since the last flush as one job, which its watchdog then
// times.
void Queue::flush_after(double cost) const {
    const std::atomic_ref unflushed(unflushed_cost_);
    if (unflushed.fetch_add(cost) + cost < device.capacity.most.cost) return;
    unflushed = 0;
    cl().Flush(handle());
}

void Queue::fill_with_zeros(cl_mem memory, int64_t bytes) const {
    const cl_uint zero = 0;
    if (bytes != 0)
        cl().EnqueueFillBuffer(for_next_command(), memory, &zero, sizeof zero, 0, bytes, 0, nullptr,
                               nullptr);
}

void Queue::write(Address to, std::span<const std::byte> bytes) const {
    if (bytes.empty()) return;
    cl().EnqueueWriteBuffer(for_next_command(), to.memory, CL_TRUE, to.offset * float_bytes,
                            bytes.size(), bytes.data(), 0, nullptr, nullptr);
}

void Queue::read(Address from, std::span<std::byte> bytes) const {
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
