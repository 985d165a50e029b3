package rnnc;

/** A call that the library refused. The message names the argument and what was expected. */
public final class RnnException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The kind of failure. */
    private final Status status;

    // Called by the glue.
    RnnException(int status, byte[] message) {
        this(Codes.find(Status.values(), status), Text.decode(message));
    }

    RnnException(Status status, String message) {
        super(message);
        this.status = status;
    }

    /** {@return the kind of failure} */
    public Status status() {
        return status;
    }
}
