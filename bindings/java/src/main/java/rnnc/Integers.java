package rnnc;

import java.nio.ByteBuffer;

/** Converts between longs and the elements of an integer or BOOL tensor. */
final class Integers {
    private Integers() {}

    static long get(ByteBuffer elements, ElementType type, int index) {
        return switch (type) {
            case BOOL -> elements.get(index) != 0 ? 1 : 0;
            case U8 -> Byte.toUnsignedLong(elements.get(index));
            case S8 -> elements.get(index);
            case S16 -> elements.getShort(index * Short.BYTES);
            case S32 -> elements.getInt(index * Integer.BYTES);
            default -> elements.getLong(index * Long.BYTES);
        };
    }

    static void put(ByteBuffer elements, ElementType type, int index, long value) {
        switch (type) {
            case BOOL, U8, S8 -> elements.put(index, (byte) value);
            case S16 -> elements.putShort(index * Short.BYTES, (short) value);
            case S32 -> elements.putInt(index * Integer.BYTES, (int) value);
            default -> elements.putLong(index * Long.BYTES, value);
        }
        if (get(elements, type, index) != value) {
            throw new IllegalArgumentException("values[" + index + "] is " + value + ", which "
                    + type.shortName() + " cannot hold");
        }
    }
}
