namespace RnnC;

/// <summary>Converts between rows of their own lengths and the library's, filled up with -1.</summary>
internal static class Rows
{
    public static int[] Pad(ReadOnlySpan<int[]> rows)
    {
        int width = 0;
        foreach (int[] row in rows) width = Math.Max(width, Argument.NotNull(row).Length);
        int[] padded = Arrays.New<int>((long)rows.Length * width);
        Array.Fill(padded, -1);
        for (int row = 0; row < rows.Length; row++) rows[row].CopyTo(padded, row * width);
        return padded;
    }

    public static int[][] Split(int[] padded, int count, bool isRowsFirst = true)
    {
        var rows = new int[count][];
        for (int row = 0; row < count; row++)
        {
            int width = padded.Length / count, length = 0;
            (int first, int stride) = isRowsFirst ? (row * width, 1) : (row, count);
            while (length < width && padded[first + length * stride] >= 0) length++;
            rows[row] = new int[length];
            for (int at = 0; at < length; at++) rows[row][at] = padded[first + at * stride];
        }
        return rows;
    }
}
