package rnnc;

/** Facts about the native library. */
public final class Library {
    private Library() {}

    /** {@return its version, as "major.minor.patch"} */
    public static String version() {
        return Native.rnn_version();
    }
}
