// rnn.hpp inside a program that has OpenCL objects of its own; other programs need only
// EngineKind::opencl. The library retains each object that it is given. An object that a function
// here gives is borrowed, for as long as its holder lives, except for events.
#ifndef RNN_OPENCL_HPP
#define RNN_OPENCL_HPP

#include "rnn.hpp"
#include "rnn_c_opencl.h"

namespace rnn::opencl {

// device is one of the context's.
inline Engine create_engine(cl_context context, cl_device_id device) {
    return Engine(detail::create<rnn_engine>(rnn_opencl_engine_create, context, device));
}
inline cl_context context(const Engine &engine) {
    return detail::output<cl_context>(rnn_opencl_engine_get_context, engine.raw());
}
inline cl_device_id device(const Engine &engine) {
    return detail::output<cl_device_id>(rnn_opencl_engine_get_device, engine.raw());
}

// queue runs in order, on the context and the device of the plan's engine.
inline Session create_session(const Plan &plan, cl_command_queue queue) {
    return {plan, detail::create<rnn_session>(rnn_opencl_session_create, plan.raw(), queue)};
}
inline cl_command_queue queue(const Session &session) {
    return detail::output<cl_command_queue>(rnn_opencl_session_get_queue, session.raw());
}

// As Tensor::wrap, around a buffer of the engine's context that kernels may read and write.
// offset counts the elements before the tensor's first.
inline Tensor wrap_tensor(const Engine &engine, ElementType type, const std::vector<int64_t> &shape,
                          const std::vector<int64_t> &strides, cl_mem buffer, int64_t offset = 0) {
    return Tensor(detail::create<rnn_tensor>(
        rnn_opencl_tensor_wrap, engine.raw(), detail::raw(type), shape.data(),
        detail::strides_or_null(shape, strides), detail::count_of(shape), buffer, offset));
}
// The tensor's buffer and offset.
inline std::pair<cl_mem, int64_t> buffer(const Tensor &tensor) {
    std::pair<cl_mem, int64_t> place;
    detail::check(rnn_opencl_tensor_get_buffer(tensor.raw(), &place.first, &place.second));
    return place;
}

// As Session's, on tensors in the device's memory, but they return once the work is queued. It
// starts after the events of `wait`. If `done` is given, it gets an event for the work's end, which
// the caller releases.
inline void execute(Session &session, const Tensor &input, Tensor &output,
                    CallFlags flags = CallFlags::none, Span<const cl_event> wait = {},
                    cl_event *done = nullptr) {
    detail::check(rnn_opencl_execute(session.raw(), input.raw(), output.raw(),
                                     session.raw_flags(flags), wait.data(), detail::count_of(wait),
                                     done));
}
inline void backward(Session &session, const Tensor &output_gradient,
                     Tensor *input_gradient = nullptr, CallFlags flags = CallFlags::none,
                     Span<const cl_event> wait = {}, cl_event *done = nullptr) {
    detail::check(rnn_opencl_backward(session.raw(), nullptr, output_gradient.raw(),
                                      detail::raw_or_null(input_gradient), detail::raw(flags),
                                      wait.data(), detail::count_of(wait), done));
}
inline void backward(Session &session, const Record &record, const Tensor &output_gradient,
                     Tensor *input_gradient = nullptr, CallFlags flags = CallFlags::none,
                     Span<const cl_event> wait = {}, cl_event *done = nullptr) {
    detail::check(rnn_opencl_backward(session.raw(), detail::required(record),
                                      output_gradient.raw(), detail::raw_or_null(input_gradient),
                                      detail::raw(flags), wait.data(), detail::count_of(wait),
                                      done));
}

} // namespace rnn::opencl

#endif
