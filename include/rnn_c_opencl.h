/* librnn_c inside a program that has OpenCL objects of its own (docs/opencl.md). The rules of
 * rnn_c.h hold here too. A handle retains each object that it is given; an object that a getter
 * gives is borrowed, for as long as the handle lives. */
#ifndef RNN_C_OPENCL_H
#define RNN_C_OPENCL_H
#include "rnn_c.h"

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

/* device is one of the context's. */
rnn_status rnn_opencl_engine_create(cl_context context, cl_device_id device, rnn_engine **engine);
rnn_status rnn_opencl_engine_get_context(const rnn_engine *engine, cl_context *context);
rnn_status rnn_opencl_engine_get_device(const rnn_engine *engine, cl_device_id *device);

/* queue runs in order, on the context and the device of the plan's engine. */
rnn_status rnn_opencl_session_create(rnn_plan *plan, cl_command_queue queue, rnn_session **session);
rnn_status rnn_opencl_session_get_queue(const rnn_session *session, cl_command_queue *queue);

/* As rnn_tensor_wrap, around a buffer of the engine's context that kernels may read and write.
 * offset counts the elements before the tensor's first. */
rnn_status rnn_opencl_tensor_wrap(rnn_engine *engine, int32_t type, const int64_t *shape,
                                  const int64_t *strides, int64_t rank, cl_mem buffer,
                                  int64_t offset, rnn_tensor **tensor);
rnn_status rnn_opencl_tensor_get_buffer(const rnn_tensor *tensor, cl_mem *buffer, int64_t *offset);

/* As rnn_execute_tensors and rnn_backward_tensors, on tensors in the device's memory, but they
 * return once the work is queued. It starts after the `wait_count` events of `wait`. done may be
 * NULL; otherwise it gets an event for the work's end, which the caller releases, or NULL on
 * failure. */
rnn_status rnn_opencl_execute(rnn_session *session, const rnn_tensor *input, rnn_tensor *output,
                              int32_t flags, const cl_event *wait, int64_t wait_count,
                              cl_event *done);
rnn_status rnn_opencl_backward(rnn_session *session, const rnn_record *record,
                               const rnn_tensor *output_gradient, rnn_tensor *input_gradient,
                               int32_t flags, const cl_event *wait, int64_t wait_count,
                               cl_event *done);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
#endif
