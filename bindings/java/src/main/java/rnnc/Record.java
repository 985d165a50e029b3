package rnnc;

/**
 * One call, kept to be differentiated, from {@link Session#takeRecord}. Threads may share it.
 * Import it by name, since {@code java.lang} has a {@code Record} too.
 */
public final class Record extends Resource {
    Record(long address) {
        super(address, Native::rnn_record_destroy);
    }

    /** {@return the call's number of steps} */
    public int steps() {
        return (int) Native.rnn_record_query(this, Native.RNN_RECORD_STEPS);
    }

    /** {@return the call's number of rows} */
    public int batch() {
        return (int) Native.rnn_record_query(this, Native.RNN_RECORD_BATCH);
    }

    /** {@return its size} */
    public long bytes() {
        return Native.rnn_record_query(this, Native.RNN_RECORD_BYTES);
    }

    @Override
    String summary() {
        return "steps=" + steps() + ", batch=" + batch();
    }
}
