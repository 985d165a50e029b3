// Adds the gradients of the positions from `first` up to `last` to their ids' rows, in that order.
// An item has one unit of the ids that fall into one bucket, so no two add to the same number.

KERNEL add_to_embeddings(global const int *tokens, global const float *gradient,
                         global float *table, long table_offset, global const int *lengths,
                         Extent extent, int width, int vocabulary, int buckets, int first,
                         int last) {
    if (get_global_id(0) >= buckets * width) return;
    const int bucket = (int)get_global_id(0) / width;
    const int unit = (int)get_global_id(0) % width;
    for (int position = first; position < last; ++position) {
        const int token = tokens[position];
        if ((token & (buckets - 1)) == bucket && token >= 0 && token < vocabulary &&
            !is_padding(lengths, extent, position))
            table[table_offset + token * width + unit] += gradient[position * width + unit];
    }
}
