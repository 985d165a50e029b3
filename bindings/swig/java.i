/* The glue under bindings/java: the package-private class rnnc.Native. */
%pragma(java) moduleclassmodifiers = "@SuppressWarnings(\"try\") final class"
%pragma(java) jniclassclassmodifiers = "final class"
%pragma(java) jniclasscode = %{
  static {
    NativeLibrary.load();
  }
%}
%javaconst(1);

%{
namespace {

// Text crosses as UTF-8 bytes, since JNI's own strings are in a modified form of it.
jbyteArray bytes_of(JNIEnv *java, const char *text) {
    if (text == nullptr) return nullptr;
    const auto length = static_cast<jsize>(strlen(text));
    jbyteArray bytes = java->NewByteArray(length);
    if (bytes != nullptr)
        java->SetByteArrayRegion(bytes, 0, length, reinterpret_cast<const jbyte *>(text));
    return bytes;
}

void throw_last_error(JNIEnv *java, rnn_status status) {
    jbyteArray message = bytes_of(java, rnn_last_error());
    if (message == nullptr) return;
    // Not cached: a global reference would keep the class loader alive.
    jclass type = java->FindClass("rnnc/RnnException");
    if (type == nullptr) return;
    jmethodID constructor = java->GetMethodID(type, "<init>", "(I[B)V");
    jobject error = java->NewObject(type, constructor, status, message);
    if (!java->ExceptionCheck()) java->Throw(static_cast<jthrowable>(error));
}

// A direct buffer's own memory, or a copy of an array's, which leaves the collector free to run.
template <class Element, class Array, auto get, auto release>
struct Elements {
    JNIEnv *java = nullptr;
    Array copied = nullptr;
    jint mode = JNI_ABORT;
    Element *data = nullptr;
    int64_t count = 0;

    bool borrow(JNIEnv *environment, jobject source) {
        java = environment;
        if (source == nullptr) return true;
        count = java->GetDirectBufferCapacity(source);
        if (count >= 0) {
            data = static_cast<Element *>(java->GetDirectBufferAddress(source));
            return true;
        }
        count = java->GetArrayLength(static_cast<Array>(source));
        data = (java->*get)(static_cast<Array>(source), nullptr);
        if (data != nullptr) copied = static_cast<Array>(source);
        else SWIG_JavaThrowException(java, SWIG_JavaOutOfMemoryError, "no memory to copy an array");
        return data != nullptr;
    }
    ~Elements() {
        if (copied != nullptr) (java->*release)(copied, data, mode);
    }
};
#define ELEMENTS(type, Type) Elements<type, type##Array, \
    &JNIEnv::Get##Type##ArrayElements, &JNIEnv::Release##Type##ArrayElements>
using Floats = ELEMENTS(jfloat, Float);
using Ints = ELEMENTS(jint, Int);
using Longs = ELEMENTS(jlong, Long);
using Bytes = ELEMENTS(jbyte, Byte);

// An array's own memory. The collector waits meanwhile, and JNI allows only other pins.
struct Pin {
    static inline thread_local int held = 0;
    JNIEnv *java = nullptr;
    jarray array = nullptr;
    void *data = nullptr;

    void *hold(JNIEnv *environment, jarray source) {
        java = environment;
        array = source;
        data = java->GetPrimitiveArrayCritical(array, nullptr);
        if (data != nullptr) ++held;
        return data;
    }
    void release() {
        if (data == nullptr) return;
        java->ReleasePrimitiveArrayCritical(array, data, 0);
        --held;
        data = nullptr;
    }
    ~Pin() { release(); }
};

JavaVM *virtual_machine = nullptr;

// The library calls a pool on the thread that called it, and does the work that the pool leaves out.
void run_on_executor(void *loans, int32_t count, rnn_task_function task, void *argument) {
    if (Pin::held != 0) return; // another thread set the pool just as this call began
    JNIEnv *java = nullptr;
    virtual_machine->GetEnv(reinterpret_cast<void **>(&java), JNI_VERSION_1_8);
    jclass type = java->GetObjectClass(static_cast<jobject>(loans));
    if (jmethodID run = java->GetMethodID(type, "runTasks", "(IJJ)V"))
        java->CallVoidMethod(static_cast<jobject>(loans), run, count, reinterpret_cast<jlong>(task),
                             reinterpret_cast<jlong>(argument));
    java->ExceptionClear();
    java->DeleteLocalRef(type);
}

void run_task(rnn_task_function task, void *argument) { task(argument); }

int64_t create_reference(JNIEnv *java, jobject object) {
    return reinterpret_cast<int64_t>(java->NewGlobalRef(object));
}
void delete_reference(JNIEnv *java, void *context) {
    java->DeleteGlobalRef(static_cast<jobject>(context));
}

} // namespace

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM *loader, void *) {
    virtual_machine = loader;
    return JNI_VERSION_1_8;
}
%}

%define %crosses_as(PATTERN, JNI, JAVA)
%typemap(jni) PATTERN "JNI"
%typemap(jtype) PATTERN "JAVA"
%typemap(jstype) PATTERN "JAVA"
%typemap(javain) PATTERN "$javainput"
%enddef

/* A fallible function returns the integer, the handle or the address that it gives, if any. */
%crosses_as(rnn_status, jlong, long)
%typemap(javaout) rnn_status { return $jnicall; }
%typemap(out) rnn_status ""
%typemap(ret) rnn_status %{ if ($1 != RNN_OK) throw_last_error(jenv, $1); %}
%define %returned(PATTERN)
%typemap(in, numinputs=0) PATTERN ($*1_ltype given = 0) %{ $1 = &given; %}
%typemap(argout) PATTERN %{ $result = (jlong)*$1; %}
%enddef
%returned(int32_t *RESULT)
%returned(int64_t *RESULT)
%returned(void **RESULT)

/* Other results land in an array of one. */
%crosses_as(double *RESULT, jdoubleArray, double[])
%typemap(in) double *RESULT (double given = 0) %{ $1 = &given; %}
%typemap(argout) double *RESULT %{ jenv->SetDoubleArrayRegion($input, 0, 1, $1); %}
%crosses_as(const char **RESULT, jobjectArray, byte[][])
%typemap(in) const char **RESULT (char *given = nullptr) %{ $1 = &given; %}
%typemap(argout) const char **RESULT %{
    if (jbyteArray text = bytes_of(jenv, *$1)) jenv->SetObjectArrayElement($input, 0, text);
%}
%typemap(freearg) const char **RESULT ""

%crosses_as(const char *, jbyteArray, byte[])
%typemap(jstype) const char * "String"
%typemap(javain) const char * "Text.encode($javainput, \"$javainput\")"
%typemap(in) const char * (Bytes text) %{
    if (!text.borrow(jenv, $input)) return $null;
    $1 = reinterpret_cast<char *>(text.data);
%}
%typemap(freearg) const char * ""
%typemap(out) const char * %{ $result = bytes_of(jenv, $1); %}
%typemap(javaout) const char * { return Text.decode($jnicall); }

%define %address(PATTERN)
%crosses_as(PATTERN, jlong, long)
%typemap(in) PATTERN %{ $1 = reinterpret_cast<$1_ltype>($input); %}
%enddef

/* A handle is leased for the call, so that nothing destroys it meanwhile. `post` lands inside a
 * finally block; its brace and SWIG's together close that block and the one that `pre` opens. */
%define %rnn_handle(NAME, CLASS)
%address(rnn_##NAME *)
%typemap(jstype) rnn_##NAME * "CLASS"
%typemap(javain, pre="    try (Lease $javainputLease = Resource.lease($javainput)) {", post="}")
    rnn_##NAME * "$javainputLease.address()"
%returned(rnn_##NAME **)
%address(rnn_##NAME *ADDRESS)
void rnn_##NAME##_destroy(rnn_##NAME *ADDRESS);
%ignore rnn_##NAME##_destroy;
%enddef
/* These live only inside Plan's constructor. */
%address(rnn_options *options)

/* An array or a direct buffer of the right type, or null. */
%define %elements(PATTERN, JAVA, HOLDER, MODE)
%crosses_as(PATTERN, jobject, JAVA)
%typemap(in) PATTERN (HOLDER elements) %{
    if (!elements.borrow(jenv, $input)) return $null;
    elements.mode = MODE;
    $1 = reinterpret_cast<$1_ltype>(elements.data);
    $2 = elements.count;
%}
%enddef
%elements((const float *READ, int64_t COUNT), Object, Floats, JNI_ABORT)
%elements((const int32_t *READ, int64_t COUNT), Object, Ints, JNI_ABORT)
%elements((const int64_t *READ, int64_t COUNT), long[], Longs, JNI_ABORT)
%elements((const void *READ, int64_t COUNT), Object, Bytes, JNI_ABORT)
%elements((float *WRITTEN, int64_t COUNT), Object, Floats, 0)
%elements((int32_t *WRITTEN, int64_t COUNT), Object, Ints, 0)
%elements((int64_t *WRITTEN, int64_t COUNT), long[], Longs, 0)
%elements((void *WRITTEN, int64_t COUNT), Object, Bytes, 0)

/* Arrays of longs that have no count of their own, or null. */
%define %longs(PATTERN, MODE)
%crosses_as(PATTERN, jlongArray, long[])
%typemap(in) PATTERN (Longs elements) %{
    if (!elements.borrow(jenv, $input)) return $null;
    elements.mode = MODE;
    $1 = reinterpret_cast<$1_ltype>(elements.data);
%}
%enddef
%longs(const int64_t *shape, JNI_ABORT)
%longs(const int64_t *strides, JNI_ABORT)
%crosses_as(void *data, jobject, java.nio.Buffer)
%typemap(in) void *data %{ $1 = jenv->GetDirectBufferAddress($input); %}

/* For Loans.java. Scratch is a direct buffer, and a pool's context is a reference to the Loans. */
%elements((void *memory, int64_t byte_count), java.nio.Buffer, Bytes, 0)
%crosses_as(rnn_pool_function, jboolean, boolean)
%typemap(in) rnn_pool_function %{ $1 = $input ? run_on_executor : nullptr; %}
%address(rnn_task_function)
%address(void *argument)
%address(void *context)
%typemap(in, numinputs=0) JNIEnv *java %{ $1 = jenv; %}
typedef void (*rnn_task_function)(void *argument);
void run_task(rnn_task_function task, void *argument);
int64_t create_reference(JNIEnv *java, jobject object);
void delete_reference(JNIEnv *java, void *context);

%address(cl_context)
%address(cl_device_id)
%address(cl_command_queue)
%address(cl_mem)
%returned(cl_context *)
%returned(cl_device_id *)
%returned(cl_command_queue *)
%returned(cl_mem *)
%longs(int64_t *offset, 0)
%longs(cl_event *done, 0)
%elements((const cl_event *wait, int64_t wait_count), long[], Longs, JNI_ABORT)

/* The two calls that stream, once more, for short calls on arrays. `check` runs after every `in`,
 * and `freearg` before `ret`, so no other JNI call falls inside a pin. */
%define %pinned(PATTERN, JAVA)
%crosses_as(PATTERN, jarray, JAVA)
%typemap(in) PATTERN %{ $2 = jenv->GetArrayLength($input); %}
%typemap(check) PATTERN (Pin pin) %{ $1 = static_cast<$1_ltype>(pin.hold(jenv, $input)); %}
%typemap(freearg) PATTERN %{ pin$argnum.release(); %}
%enddef
%pinned((float *PINNED, int64_t COUNT), float[])
%pinned((float *PINNED_OUTPUT, int64_t OUTPUT_COUNT), float[])
%pinned((int32_t *PINNED, int64_t COUNT), int[])
%{
#define execute_pinned rnn_execute
#define execute_tokens_pinned rnn_execute_tokens
%}
%rnn_handle(session, Session)
rnn_status execute_pinned(rnn_session *session, int64_t steps, int64_t batch, float *PINNED,
                          int64_t COUNT, float *PINNED_OUTPUT, int64_t OUTPUT_COUNT, int32_t flags);
rnn_status execute_tokens_pinned(rnn_session *session, int64_t steps, int64_t batch,
                                 int32_t *PINNED, int64_t COUNT, float *PINNED_OUTPUT,
                                 int64_t OUTPUT_COUNT, int32_t flags);
