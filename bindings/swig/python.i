/* The glue under bindings/python: the private module rnn_c._glue. A function returns what its C
 * namesake gives through pointers, and takes one buffer in place of a pointer and a count. */
%begin %{
#define PY_SSIZE_T_CLEAN
%}

%{
#include "arguments.hpp"
#include "fingerprint.hpp"
#include "importing.hpp"
#include "loans.hpp"
%}

%exception %{
    Py_BEGIN_ALLOW_THREADS
    $action
    Py_END_ALLOW_THREADS
%}
/* Too short to be worth the wait for the GIL afterwards. */
%noexception rnn_constant_name;
%noexception rnn_engine_query;
%noexception rnn_model_query;
%noexception rnn_model_query_layer;
%noexception rnn_model_query_port;
%noexception rnn_plan_query;
%noexception rnn_plan_query_layer;
%noexception rnn_session_bind_input;
%noexception rnn_session_bind_output;
%noexception rnn_session_query;
%noexception rnn_tensor_query;
%noexception rnn_tensor_set_data;

%typemap(out) rnn_status %{
    if (PyErr_Occurred() != nullptr) SWIG_fail; // an interrupt that came while a pool ran
    if ($1 != RNN_OK) {
        raise_status($1, rnn_last_error());
        SWIG_fail;
    }
    $result = SWIG_Py_Void();
%}

%define %converted(PATTERN, CONVERT)
%typemap(in) PATTERN %{ if (!CONVERT($input, "$1_name", $1)) SWIG_fail; %}
%typemap(freearg) PATTERN ""
%enddef
%converted(int32_t, read_integer)
%converted(int64_t, read_integer)
%converted(double, read_number)
%converted(const char *, read_text)
%converted(void *data, read_address)

%define %returned(PATTERN, MAKE)
%typemap(in, numinputs=0) PATTERN ($*1_ltype given = 0) %{ $1 = &given; %}
%typemap(argout) PATTERN {
    $result = with_result($result, MAKE);
    if ($result == nullptr) SWIG_fail;
}
%enddef
%returned(int32_t *RESULT, PyLong_FromLong(*$1))
%returned(int64_t *RESULT, PyLong_FromLongLong(*$1))
%returned(double *RESULT, PyFloat_FromDouble(*$1))
%returned(const char **RESULT, SWIG_FromCharPtr(*$1))
%returned(void **RESULT, PyLong_FromVoidPtr(*$1))
%apply int64_t *RESULT { int64_t *count };
%apply const char **RESULT { const char **name, const char **table };

/* A handle is a capsule. A call's arguments hold it, so nothing destroys it meanwhile. */
%define %rnn_handle(NAME, CLASS)
%typemap(in) rnn_##NAME * %{ if (!read_handle($input, #CLASS, "$1_name", $1)) SWIG_fail; %}
%returned(rnn_##NAME **, %arg(own_handle<rnn_##NAME##_destroy>(*$1, #CLASS)))
%ignore rnn_##NAME##_destroy;
%enddef

/* The view is held until the call is over, so its owner cannot resize or free the memory. */
%define %elements(PATTERN)
%typemap(in) PATTERN (Elements elements) %{
    if (!elements.borrow($input, "$1_name", ($1_type *)&$1)) SWIG_fail;
    $2 = elements.count();
%}
%enddef
%elements((const float *READ, int64_t COUNT))
%elements((const int32_t *READ, int64_t COUNT))
%elements((const int64_t *READ, int64_t COUNT))
%elements((const void *READ, int64_t COUNT))
%elements((float *WRITTEN, int64_t COUNT))
%elements((int32_t *WRITTEN, int64_t COUNT))
%elements((int64_t *WRITTEN, int64_t COUNT))
%elements((void *WRITTEN, int64_t COUNT))
%typemap(in) const int64_t *shape (Elements elements), const int64_t *strides (Elements elements) %{
    if (!elements.borrow($input, "$1_name", (const int64_t **)&$1)) SWIG_fail;
%}
/* A port whose shape is None has no known rank. */
%typemap(check) (const char *name, int32_t type, const int64_t *shape, int64_t rank) %{
    if ($3 == nullptr) $4 = -1;
%}

/* OpenCL's objects cross as integers. */
%define %opencl_object(TYPE)
%converted(TYPE, read_address)
%returned(TYPE *, PyLong_FromVoidPtr(*$1))
%enddef
%opencl_object(cl_context)
%opencl_object(cl_device_id)
%opencl_object(cl_command_queue)
%opencl_object(cl_mem)
%returned(int64_t *offset, PyLong_FromLongLong(*$1))
%elements((const cl_event *wait, int64_t wait_count))
/* In: whether an event is wanted. Out: the event, or 0. */
%typemap(in) cl_event *done (cl_event event = 0) %{ $1 = $input == Py_True ? &event : nullptr; %}
%typemap(argout) cl_event *done %{
    $result = with_result($result, PyLong_FromVoidPtr(event$argnum));
    if ($result == nullptr) SWIG_fail;
%}

%ignore rnn_session_set_thread_pool;
%ignore rnn_session_set_scratch;
%rename(rnn_session_set_thread_pool) lend_pool;
%rename(rnn_session_set_scratch) lend_scratch;
%noexception lend_pool;
%noexception lend_scratch;
PyObject *lend_pool(PyObject *session, PyObject *executor, int32_t threads);
PyObject *lend_scratch(PyObject *session, PyObject *memory);

%ignore rnn_model_load;
%ignore rnn_model_load_memory;
%rename(rnn_model_load) import_file;
%rename(rnn_model_load_memory) import_bytes;
%rnn_handle(model, Model)
rnn_status import_file(const char *path, const char *selection, PyObject *reader, rnn_model **model);
%elements((const void *bytes, int64_t byte_count))
rnn_status import_bytes(const void *bytes, int64_t byte_count, const char *selection,
                        PyObject *reader, rnn_model **model);

%noexception address_of;
int64_t address_of(const void *READ, int64_t COUNT);

%noexception set_error_classes;
void set_error_classes(PyObject *classes);
unsigned long long fingerprint(void *data, int64_t count, int32_t threads);
