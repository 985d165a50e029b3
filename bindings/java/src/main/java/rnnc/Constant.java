package rnnc;

/** One of the C API's named values. */
public interface Constant {
    /** {@return the value in the C API} */
    int code();

    /** {@return the name in the library's messages and files, such as "log_softmax"} */
    default String shortName() {
        return Native.rnn_constant_name(code());
    }
}
