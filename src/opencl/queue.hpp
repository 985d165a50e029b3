// An in-order command queue. Only read(), write() and finish() wait.
#pragma once

#include "opencl/buffer.hpp"

namespace rnnc::opencl {

struct LocalBytes {
    int64_t count;
};

using Groups = std::array<int64_t, 3>;

class Queue {
public:
    Queue(const Device &device, Owned<cl_command_queue> handle)
        : device(device), handle_(std::move(handle)) {}
    explicit Queue(const Device &device) : Queue(device, device.create_queue()) {}

    cl_command_queue handle() const { return handle_.get(); }

    // One launch, which the caller keeps short. Every signed integer goes as an int.
    template <class... Arguments>
    void launch(const Kernel &kernel, Groups groups, const Arguments &...arguments) const {
        const std::lock_guard lock(kernel.arguments);
        set_arguments(kernel, arguments...);
        enqueue(kernel, {}, groups);
    }
    // The same, in as many launches as groups of this cost need.
    template <class... Arguments>
    void spread(const Kernel &kernel, Groups groups, double group_cost,
                const Arguments &...arguments) const {
        const std::lock_guard lock(kernel.arguments);
        set_arguments(kernel, arguments...);
        enqueue_in_pieces(kernel, groups, group_cost);
    }
    // For a kernel without loops, whose items past the count do nothing.
    template <class... Arguments>
    void for_each(const Kernel &kernel, int64_t count, const Arguments &...arguments) const {
        spread(kernel, {divide_up(count, kernel.tuning.items()), 1, 1}, kernel.tuning.finish_cost,
               arguments...);
    }

    void fill_with_zeros(cl_mem memory, int64_t bytes) const;
    void write(Address to, std::span<const std::byte> bytes) const;
    void read(Address from, std::span<std::byte> bytes) const;
    void finish() const;

    // While this lives, the first command waits for the events, and finish() waits for nothing.
    class Deferral {
    public:
        Deferral(Queue &queue, std::span<const cl_event> events);
        Deferral(const Deferral &) = delete;
        Deferral &operator=(const Deferral &) = delete;
        ~Deferral() { queue_.awaited_.reset(); }

        // Starts the device, and returns an event for the end of all that was queued.
        Owned<cl_event> submit() const;

    private:
        Queue &queue_;
    };

    const Device &device;

private:
    template <class... Arguments>
    static void set_arguments(const Kernel &kernel, const Arguments &...arguments) {
        cl_uint index = 0;
        (set_argument(kernel.handle.get(), index, arguments), ...);
    }

    template <class Argument>
    static void set_argument(cl_kernel kernel, cl_uint &index, const Argument &argument) {
        const auto set = [&]<class Value>(const Value &value) {
            // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer goes as its handle
            cl().SetKernelArg(kernel, index++, sizeof(Value), static_cast<const void *>(&value));
        };
        if constexpr (std::is_same_v<Argument, Address>)
            set(argument.memory), set(cl_long{argument.offset});
        else if constexpr (std::is_same_v<Argument, std::span<const cl_mem>>)
            std::ranges::for_each(argument, set);
        else if constexpr (std::is_same_v<Argument, LocalBytes>)
            cl().SetKernelArg(kernel, index++, argument.count, nullptr);
        else if constexpr (std::is_same_v<Argument, bool> || std::signed_integral<Argument>)
            set(static_cast<cl_int>(argument));
        else
            set(argument);
    }

    cl_command_queue for_next_command() const;
    void enqueue(const Kernel &kernel, Groups first, Groups count) const;
    void enqueue_in_pieces(const Kernel &kernel, Groups groups, double group_cost) const;
    void flush_after(double cost) const;

    Owned<cl_command_queue> handle_;
    mutable std::optional<std::span<const cl_event>> awaited_; // during a Deferral
    mutable double unflushed_cost_ =
        0; // read and written atomically: threads share an engine's queue
};

} // namespace rnnc::opencl
