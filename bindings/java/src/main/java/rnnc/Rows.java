package rnnc;

import java.util.Arrays;
import java.util.Objects;

/** Converts between rows of their own lengths and the library's, which are filled up with -1. */
final class Rows {
    private Rows() {}

    /** An array for the library to fill. */
    static int[] allocate(int rows, int maxTokens) {
        if (maxTokens < 0) {
            throw new IllegalArgumentException("maxTokens is " + maxTokens + "; expected 0 or more");
        }
        return new int[Buffers.length((long) rows * maxTokens)];
    }

    static int[] pad(int[][] rows) {
        int width = 0;
        for (int[] row : rows) width = Math.max(width, Objects.requireNonNull(row, "a row").length);
        int[] padded = allocate(rows.length, width);
        Arrays.fill(padded, -1);
        for (int row = 0; row < rows.length; row++) {
            System.arraycopy(rows[row], 0, padded, row * width, rows[row].length);
        }
        return padded;
    }

    static int[][] split(int[] padded, int count, boolean isRowsFirst) {
        int[][] rows = new int[count][];
        for (int row = 0; row < count; row++) {
            int width = padded.length / count;
            int first = isRowsFirst ? row * width : row;
            int stride = isRowsFirst ? 1 : count;
            int length = 0;
            while (length < width && padded[first + length * stride] >= 0) length++;
            rows[row] = new int[length];
            Arrays.setAll(rows[row], at -> padded[first + at * stride]);
        }
        return rows;
    }
}
