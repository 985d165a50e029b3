/* The C API as SWIG sees it, for every language. This file says what each argument is; java.i,
 * csharp.i and python.i say how such an argument crosses. Each of them defines typemaps for
 * rnn_status, which becomes the language's error, and for the patterns in capitals below. */
%module rnn_c

%{
#include "rnn_c_opencl.h"
%}

/* Not stdint.i: on Linux it gives int64_t either the wrong C type or the wrong width. */
%apply int { int32_t };
%apply long long { int64_t };

/* All that SWIG needs of CL/cl.h. */
typedef struct _cl_context *cl_context;
typedef struct _cl_device_id *cl_device_id;
typedef struct _cl_command_queue *cl_command_queue;
typedef struct _cl_mem *cl_mem;
typedef struct _cl_event *cl_event;

#if defined(SWIGJAVA)
%include "java.i"
#elif defined(SWIGCSHARP)
%include "csharp.i"
#elif defined(SWIGPYTHON)
%include "python.i"
#else
#error "There is no binding for this language."
#endif

/* A macro of the language's file, for `rnn_NAME *` and for the `rnn_NAME **` that creates one. */
%rnn_handle(engine, Engine)
%rnn_handle(model, Model)
%rnn_handle(options, Options)
%rnn_handle(plan, Plan)
%rnn_handle(session, Session)
%rnn_handle(record, Record)
%rnn_handle(tensor, Tensor)
%rnn_handle(optimizer, Optimizer)

/* Arrays that a call reads. */
%apply (const float *READ, int64_t COUNT) {
    (const float *data, int64_t count),
    (const float *scales, int64_t count),
    (const float *attention, int64_t count),
    (const float *input, int64_t input_count),
    (const float *output, int64_t output_count),
    (const float *target, int64_t target_count),
    (const float *parameters, int64_t parameter_count),
    (const float *weights, int64_t weight_count),
    (const float *scores, int64_t score_count),
    (const float *transitions, int64_t transition_count),
    (const float *output_gradient, int64_t output_count)
};
%apply (const int32_t *READ, int64_t COUNT) {
    (const int32_t *lengths, int64_t count),
    (const int32_t *lengths, int64_t length_count),
    (const int32_t *tokens, int64_t token_count),
    (const int32_t *prompt, int64_t prompt_count),
    (const int32_t *tags, int64_t tag_count),
    (const int32_t *labels, int64_t label_count)
};
%apply (const int64_t *READ, int64_t COUNT) { (const int64_t *shape, int64_t rank) };
%apply (const void *READ, int64_t COUNT) { (const void *bytes, int64_t byte_count) };

/* Arrays that a call writes. */
%apply (float *WRITTEN, int64_t COUNT) {
    (float *data, int64_t count),
    (float *scales, int64_t count),
    (float *output, int64_t output_count),
    (float *gradient, int64_t gradient_count),
    (float *transition_gradient, int64_t transition_gradient_count),
    (float *log_probabilities, int64_t result_count),
    (float *log_probabilities, int64_t log_probability_count),
    (float *input_gradient, int64_t input_count)
};
%apply (int32_t *WRITTEN, int64_t COUNT) {
    (int32_t *tokens, int64_t token_count),
    (int32_t *labels, int64_t label_count),
    (int32_t *tags, int64_t tag_count)
};
%apply (void *WRITTEN, int64_t COUNT) { (void *bytes, int64_t byte_count) };
%apply (int64_t *WRITTEN, int64_t COUNT) {
    (int64_t *shape, int64_t rank),
    (int64_t *strides, int64_t rank)
};

/* Single values that a call gives. */
%apply int32_t *RESULT { int32_t *count, int32_t *type };
%apply int64_t *RESULT {
    int64_t *value, int64_t *byte_count, int64_t *count, int64_t *generated_count
};
%apply double *RESULT { double *value, double *scale, double *shift, double *loss };
%apply const char **RESULT {
    const char **value, const char **key, const char **path, const char **name,
    const char **table
};
%apply void **RESULT { void **data };

/* The arguments of rnn_tensor_wrap, rnn_tensor_set_data, rnn_session_set_scratch and
 * rnn_session_set_thread_pool are left to each language, since they outlive the call. */

/* A rank crosses as the length of a shape, which cannot be -1. */
%inline %{
static rnn_status add_port_of_any_rank(rnn_model *model, int32_t side, const char *name,
                                       int32_t type) {
    return rnn_model_add_port(model, side, name, type, nullptr, -1);
}
%}

#undef __GNUC__
%ignore CL_TARGET_OPENCL_VERSION;
%include "rnn_c.h"
%include "rnn_c_opencl.h"
