package rnnc;

import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;

/** Keeps the memory of a session's bound tensors alive, even once they are closed or collected. */
@SuppressWarnings("try") // a lease keeps clear from running between a call and its bookkeeping
final class BoundTensors {
    private record Key(PortSide side, String name, boolean isGradient) {}

    interface Use extends AutoCloseable {
        @Override
        void close();
    }

    private final Map<Key, TensorMemory> memories = new HashMap<>();
    private final AtomicBoolean isBusy = new AtomicBoolean();
    private final Use endOfUse = () -> {
        memories.forEach((key, memory) -> memory.inUse().unlock());
        isBusy.set(false);
    };

    void bindInput(Session session, String name, Tensor tensor) {
        bind(session, new Key(PortSide.INPUT_PORT, name, false), tensor,
                () -> Native.rnn_session_bind_input(session, name, tensor));
    }

    void bindOutput(Session session, String name, Tensor tensor) {
        bind(session, new Key(PortSide.OUTPUT_PORT, name, false), tensor,
                () -> Native.rnn_session_bind_output(session, name, tensor));
    }

    void bindGradient(Session session, PortSide side, String name, Tensor tensor) {
        bind(session, new Key(side, name, true), tensor,
                () -> Native.rnn_session_bind_gradient(session, side.code(), name, tensor));
    }

    private void bind(Session session, Key key, Tensor tensor, Runnable call) {
        TensorMemory memory = tensor == null ? null : tensor.memory();
        claim();
        try (Lease lease = Resource.lease(session)) {
            call.run();
            if (memory == null) memories.remove(key);
            else memories.put(key, memory);
        } finally {
            isBusy.set(false);
        }
    }

    /** Makes a call that reads or writes the bound tensors. */
    void use(Session session, Runnable call) {
        try (Lease lease = Resource.lease(session); Use use = beginUse()) {
            call.run();
        }
    }

    /** As {@link #use}, without a lambda to allocate. The session must be leased meanwhile. */
    Use beginUse() {
        claim();
        memories.forEach((key, memory) -> memory.inUse().lock());
        return endOfUse;
    }

    /** For when the C handle has been destroyed. */
    void clear() {
        memories.clear();
    }

    // The library's own check covers only its part of a call.
    private void claim() {
        if (isBusy.getAndSet(true)) {
            throw new RnnException(
                    Status.BUSY, "another thread is using the session; give each thread its own");
        }
    }
}
