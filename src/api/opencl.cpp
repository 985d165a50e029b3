// The entry points of rnn_c_opencl.h.
#include "api/arguments.hpp"
#include "api/handles.hpp"
#include "opencl/engine.hpp"
#include "opencl/executable.hpp"
#include "opencl/tensor_memory.hpp"
#include "runtime/lowered_executor.hpp"

using namespace rnnc;
using namespace rnnc::opencl;

namespace {

template <class OnDevice, class Any>
OnDevice &on_device(Any &any, const char *name) {
    auto *found = dynamic_cast<OnDevice *>(&any);
    if (typeid(any) == typeid(LoweredChain) || typeid(any) == typeid(LoweredExecutor))
        fail(RNN_UNSUPPORTED, "the ", name,
             "'s cells run as a graph does, which has a queue of its own");
    if (found == nullptr)
        fail(RNN_INVALID_ARGUMENT, "the ", name, " is the CPU's; expected one on OpenCL");
    return *found;
}

const DeviceEngine &engine_of(const rnn_engine *engine) {
    return on_device<const DeviceEngine>(*required(engine, "engine").engine, "engine");
}

Queue &queue_of(const Session &session) {
    return on_device<DeviceExecutor>(session.executor(), "session").queue();
}

const Tensor &device_tensor(const rnn_tensor *tensor, const char *name) {
    const Tensor &numbers = required(tensor, name).held;
    if (numbers.device() == nullptr)
        fail(RNN_INVALID_ARGUMENT, name,
             " is in the host's memory; expected a tensor on the device");
    return numbers;
}

// OpenCL's handles point to types without a definition.
template <class Handle>
Handle required_handle(Handle handle, const char *name) {
    if (handle == nullptr) fail(RNN_INVALID_ARGUMENT, name, " is NULL");
    return handle;
}

template <class Call>
void without_waiting(rnn_session *session, const cl_event *wait, int64_t wait_count, cl_event *done,
                     const Call &call) {
    if (done != nullptr) *done = nullptr;
    const Exclusive held(session);
    const Queue::Deferral deferral(queue_of(session->held),
                                   buffer(wait, "wait", wait_count, "wait_count"));
    call(session->held);
    Owned<cl_event> event = deferral.submit();
    if (done != nullptr) *done = event.release();
}

} // namespace

rnn_status rnn_opencl_engine_create(cl_context context, cl_device_id device, rnn_engine **engine) {
    return create(engine, "engine", [&] {
        const auto devices = ask_list<cl_device_id>(
            cl().GetContextInfo, required_handle(context, "context"), CL_CONTEXT_DEVICES);
        if (std::ranges::count(devices, device) == 0)
            fail(RNN_INVALID_ARGUMENT, "device is not one of the context's");
        cl().RetainContext(context);
        return std::make_shared<DeviceEngine>(Owned<cl_context>(context), device);
    });
}

rnn_status rnn_opencl_engine_get_context(const rnn_engine *engine, cl_context *context) {
    return guarded([&] { required(context, "context") = engine_of(engine).device.context(); });
}

rnn_status rnn_opencl_engine_get_device(const rnn_engine *engine, cl_device_id *device) {
    return guarded([&] { required(device, "device") = engine_of(engine).device.id; });
}

rnn_status rnn_opencl_session_create(rnn_plan *plan, cl_command_queue queue,
                                     rnn_session **session) {
    return create(session, "session", [&] {
        const auto &executable =
            on_device<const DeviceExecutable>(required(plan, "plan").plan->executable(), "plan");
        const auto &get = cl().GetCommandQueueInfo;
        if (ask<cl_context>(get, required_handle(queue, "queue"), CL_QUEUE_CONTEXT) !=
                executable.device.context() ||
            ask<cl_device_id>(get, queue, CL_QUEUE_DEVICE) != executable.device.id)
            fail(RNN_INVALID_ARGUMENT,
                 "queue is on another context or device than the plan's engine");
        if ((ask<cl_command_queue_properties>(get, queue, CL_QUEUE_PROPERTIES) &
             CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0)
            fail(RNN_INVALID_ARGUMENT, "queue runs out of order; expected one that runs in order");
        cl().RetainCommandQueue(queue);
        return Session(plan->plan, executable.create_executor(Owned<cl_command_queue>(queue)));
    });
}

rnn_status rnn_opencl_session_get_queue(const rnn_session *session, cl_command_queue *queue) {
    return guarded(
        [&] { required(queue, "queue") = queue_of(required(session, "session").held).handle(); });
}

rnn_status rnn_opencl_tensor_wrap(rnn_engine *engine, int32_t type, const int64_t *shape,
                                  const int64_t *strides, int64_t rank, cl_mem buffer,
                                  int64_t offset, rnn_tensor **tensor) {
    return create(tensor, "tensor", [&] {
        const DeviceEngine &owner = engine_of(engine);
        Tensor numbers = as_tensor(type, shape, strides, rank);
        const auto &get = cl().GetMemObjectInfo;
        if (ask<cl_context>(get, required_handle(buffer, "buffer"), CL_MEM_CONTEXT) !=
                owner.device.context() ||
            ask<cl_mem_object_type>(get, buffer, CL_MEM_TYPE) != CL_MEM_OBJECT_BUFFER)
            fail(RNN_INVALID_ARGUMENT, "buffer is no buffer of the engine's context");
        constexpr cl_mem_flags limits = CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
        if ((ask<cl_mem_flags>(get, buffer, CL_MEM_FLAGS) & limits) != 0)
            fail(RNN_INVALID_ARGUMENT,
                 "buffer is read-only or write-only; expected CL_MEM_READ_WRITE");
        const int64_t element_bytes = size_of(numbers.type());
        const int64_t count =
            static_cast<int64_t>(ask<size_t>(get, buffer, CL_MEM_SIZE)) / element_bytes;
        if (offset < 0 || offset > count - numbers.extent())
            fail(RNN_INVALID_ARGUMENT, "offset is ", offset, " and the tensor spans ",
                 counted(numbers.extent(), "element"), ", but the buffer has ", count);
        owner.device.check_fits(numbers.count(), element_bytes);
        numbers.full_strides();
        cl().RetainMemObject(buffer);
        numbers.place_on(std::make_shared<TensorMemory>(owner.queue, Owned<cl_mem>(buffer), offset,
                                                        element_bytes));
        return rnn_tensor(engine->engine, std::move(numbers));
    });
}

rnn_status rnn_opencl_tensor_get_buffer(const rnn_tensor *tensor, cl_mem *buffer, int64_t *offset) {
    return guarded([&] {
        const Address start = TensorMemory::of(device_tensor(tensor, "tensor")).start();
        std::tie(required(buffer, "buffer"), required(offset, "offset")) =
            std::pair(start.memory, start.offset);
    });
}

rnn_status rnn_opencl_execute(rnn_session *session, const rnn_tensor *input, rnn_tensor *output,
                              int32_t flags, const cl_event *wait, int64_t wait_count,
                              cl_event *done) {
    return guarded([&] {
        without_waiting(session, wait, wait_count, done, [&](Session &held) {
            held.execute(device_tensor(input, "input"), device_tensor(output, "output"), flags);
        });
    });
}

rnn_status rnn_opencl_backward(rnn_session *session, const rnn_record *record,
                               const rnn_tensor *output_gradient, rnn_tensor *input_gradient,
                               int32_t flags, const cl_event *wait, int64_t wait_count,
                               cl_event *done) {
    return guarded([&] {
        without_waiting(session, wait, wait_count, done, [&](Session &held) {
            held.training().backward(
                record != nullptr ? record->record : held.training().own_record(),
                device_tensor(output_gradient, "output_gradient"),
                input_gradient != nullptr ? &device_tensor(input_gradient, "input_gradient")
                                          : nullptr,
                flags);
        });
    });
}
