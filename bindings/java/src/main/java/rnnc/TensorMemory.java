package rnnc;

import java.nio.Buffer;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * The buffer that a tensor wraps, if any. The tensor's C handle keeps this object alive, and so does
 * each session to which the tensor is bound.
 */
final class TensorMemory {
    private final ReadWriteLock lock = new ReentrantReadWriteLock();
    private Buffer buffer;

    TensorMemory(Buffer buffer) {
        this.buffer = buffer;
    }

    /** Each call that may touch the buffer holds this, and any number of them can. */
    Lock inUse() {
        return lock.readLock();
    }

    /** Refused during such a call, whose buffer the collector could otherwise free. */
    void replace(Tensor tensor, Buffer other, long count) {
        if (!lock.writeLock().tryLock()) {
            throw new RnnException(Status.BUSY, "another call is using the tensor");
        }
        try {
            Native.rnn_tensor_set_data(tensor, other, count);
            buffer = other;
        } finally {
            lock.writeLock().unlock();
        }
    }
}
