/* The glue under bindings/csharp: the internal class RnnC.Native. The structs that cross have their
 * managed halves in Interop.cs. */
%pragma(csharp) moduleclassmodifiers = "internal static unsafe class"
%pragma(csharp) imclassclassmodifiers = "internal unsafe class"
%pragma(csharp) moduleimports = "using System;"
%csconst(1);

%{
namespace {

struct Elements {
    void *data;
    int64_t count;
};

struct Outcome {
    rnn_status status;
    char *message;
};

// The library's own text may be gone by the time that the managed side looks.
char *copy_of(const char *text) { return text != nullptr ? strdup(text) : nullptr; }
// On Windows .NET has another C runtime, with another heap.
void free_copy(void *copy) { free(copy); }

} // namespace
%}

%define %crosses_as(PATTERN, C, CSHARP, ARGUMENT)
%typemap(ctype) PATTERN "C"
%typemap(imtype) PATTERN "CSHARP"
%typemap(cstype) PATTERN "CSHARP"
%typemap(csin) PATTERN ARGUMENT
%typemap(in) PATTERN %{ $1 = ($1_ltype)$input; %}
%enddef
%define %address(PATTERN)
%crosses_as(PATTERN, void *, nint, "$csinput")
%enddef
%define %result(PATTERN, CSHARP)
%crosses_as(PATTERN, void *, out CSHARP, "out $csinput")
%enddef

%typemap(ctype) rnn_status "Outcome"
%typemap(imtype) rnn_status "Outcome"
%typemap(cstype) rnn_status "void"
%typemap(out) rnn_status %{ $result = {$1, $1 == RNN_OK ? nullptr : copy_of(rnn_last_error())}; %}
%typemap(csout) rnn_status { $imcall.ThrowIfFailed(); }

%result(int32_t *RESULT, int)
%result(int64_t *RESULT, long)
%result(double *RESULT, double)
%result(void **RESULT, nint)
%result(const char **RESULT, nint)
%typemap(in) const char **RESULT %{ $1 = static_cast<$1_ltype>($input); *$1 = nullptr; %}
%typemap(argout) const char **RESULT %{ *$1 = copy_of(*$1); %}

%crosses_as(const char *, char *, string, "Text.Encode($csinput, nameof($csinput))")
%typemap(imtype, out="nint") const char * "byte[]"
%typemap(out) const char * %{ $result = copy_of($1); %}
%typemap(csout) const char * { return Text.Take($imcall); }
%address(void *copy)
void free_copy(void *copy);

/* The runtime keeps a SafeHandle from being released during a call. */
%define %rnn_handle(NAME, CLASS)
%crosses_as(rnn_##NAME *, void *, CLASS, "Argument.NotNull($csinput).Handle")
%typemap(imtype) rnn_##NAME * %{CLASS##Handle%}
#if #NAME == "tensor"
/* SetData would otherwise unpin memory that the call is using. */
%typemap(csin, pre="    using (Argument.NotNull($csinput).Handle.Memory.BeginCall()) {",
         terminator="    }") rnn_tensor * "$csinput.Handle"
#endif
%result(rnn_##NAME **, CLASS##Handle)
%address(rnn_##NAME *ADDRESS)
void rnn_##NAME##_destroy(rnn_##NAME *ADDRESS);
%ignore rnn_##NAME##_destroy;
%enddef
%typemap(cstype) rnn_options *options "OptionsHandle"
%typemap(csin) rnn_options *options "$csinput"
%typemap(csin) const rnn_record *record "$csinput?.Handle ?? RecordHandle.None"
%typemap(csin, pre="    using ($csinput?.Handle.Memory.BeginCall()) {", terminator="    }")
    rnn_tensor *input_gradient "$csinput?.Handle ?? TensorHandle.None"
/* The library does not guard a model against a change during another call. */
%typemap(csin, pre="    lock (Argument.NotNull($csinput).Handle) {", terminator="    }")
    rnn_model *model "$csinput.Handle"

%define %span(PATTERN, SPAN)
%typemap(ctype) PATTERN "Elements"
%typemap(imtype) PATTERN "Elements"
%typemap(cstype) PATTERN "SPAN"
%typemap(csin, pre="    fixed (void* $csinputData = $csinput) {", terminator="    }")
    PATTERN "new Elements($csinputData, $csinput.Length)"
%typemap(in) PATTERN %{ $1 = static_cast<$1_ltype>($input.data); $2 = $input.count; %}
%enddef
%span((const float *READ, int64_t COUNT), ReadOnlySpan<float>)
%span((const int32_t *READ, int64_t COUNT), ReadOnlySpan<int>)
%span((const int64_t *READ, int64_t COUNT), ReadOnlySpan<long>)
%span((const void *READ, int64_t COUNT), ReadOnlySpan<byte>)
%span((float *WRITTEN, int64_t COUNT), Span<float>)
%span((int32_t *WRITTEN, int64_t COUNT), Span<int>)
%span((int64_t *WRITTEN, int64_t COUNT), Span<long>)
%span((void *WRITTEN, int64_t COUNT), Span<byte>)

/* These have no count of their own. An empty span is NULL. */
%define %axes(PATTERN)
%crosses_as(PATTERN, void *, ReadOnlySpan<long>, "")
%typemap(imtype) PATTERN "void*"
%typemap(csin, pre="    fixed (void* $csinputData = $csinput) {", terminator="    }")
    PATTERN "$csinputData"
%enddef
%axes(const int64_t *shape)
%axes(const int64_t *strides)
%crosses_as(void *data, void *, void*, "$csinput")

%crosses_as(void *memory, void *, void*, "$csinput")
%address(rnn_pool_function)
%address(void *context)

%address(cl_context)
%address(cl_device_id)
%address(cl_command_queue)
%address(cl_mem)
%result(cl_context *, nint)
%result(cl_device_id *, nint)
%result(cl_command_queue *, nint)
%result(cl_mem *, nint)
%result(int64_t *offset, long)
%crosses_as(cl_event *done, void *, nint*, "$csinput")
%span((const cl_event *wait, int64_t wait_count), ReadOnlySpan<nint>)
