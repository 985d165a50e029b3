package rnnc;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.concurrent.locks.Lock;
import java.util.function.LongConsumer;

/** Owns a C handle. */
abstract class Resource implements AutoCloseable {
    private static final Cleaner CLEANER = Cleaner.create();
    private static final Lease NULL = new Lease(0, null, null);

    private final Lease lease;
    private final Cleaner.Cleanable retirement;

    Resource(long address, LongConsumer destroy) {
        this(address, destroy, null);
    }

    Resource(long address, LongConsumer destroy, Lock turn) {
        lease = new Lease(address, destroy, turn);
        retirement = CLEANER.register(this, lease::retire);
    }

    /** The glue calls this for each handle. A null is the library's to accept or refuse. */
    static Lease lease(Resource resource) {
        Lease lease = resource == null ? NULL : resource.lease;
        boolean isOpen = lease.open();
        Reference.reachabilityFence(resource);
        if (isOpen) return lease;
        throw new IllegalStateException("the " + resource.getClass().getSimpleName() + " is closed");
    }

    /** Its sizes and settings. It makes no call that would find, or make, the handle busy. */
    abstract String summary();

    /** {@return its type, with its sizes and settings} */
    @Override
    public String toString() {
        String type = getClass().getSimpleName();
        try {
            lease(this).close();
            return type + "(" + summary() + ")";
        } catch (IllegalStateException closed) {
            return type + "(closed)";
        }
    }

    /** Frees the native memory, once any running call has ended. Closing again does nothing. */
    @Override
    public void close() {
        retirement.clean();
    }
}
