// Copies between arrays of three axes, of any type and strides.

enum { F32, BF16, F16, U8, S8, S16, S32 }; // in the order of RNN_TYPE_*

typedef struct {
    long offset;
    long strides[3];
    int type;
    int bytes; // of an element
    float scale, shift, least_code, most_code;
} Axes;

INLINE long index_in(Axes axes, int outer, int middle, int inner) {
    return axes.offset + outer * axes.strides[0] + middle * axes.strides[1] +
           inner * axes.strides[2];
}

INLINE uint load_bits(global const uchar *array, Axes axes, long at) {
    if (axes.bytes == 1) return array[at];
    return axes.bytes == 2 ? ((global const ushort *)array)[at] : ((global const uint *)array)[at];
}

INLINE void store_bits(global uchar *array, Axes axes, long at, uint bits) {
    if (axes.bytes == 1) array[at] = bits;
    if (axes.bytes == 2) ((global ushort *)array)[at] = bits;
    if (axes.bytes == 4) ((global uint *)array)[at] = bits;
}

INLINE float load_number(global const uchar *array, Axes axes, long at) {
    if (axes.type == F16) return vload_half(at, (global const half *)array);
    const uint bits = load_bits(array, axes, at);
    if (axes.type == F32) return as_float(bits);
    if (axes.type == BF16) return widen_bf16(bits);
    const int code = axes.type == U8 ? (int)bits : axes.type == S8 ? (char)bits : (short)bits;
    return (code - axes.shift) / axes.scale;
}

INLINE void store_number(global uchar *array, Axes axes, long at, float value) {
    if (axes.type == F16) {
        vstore_half_rte(value, at, (global half *)array);
        return;
    }
    uint bits = as_uint(value);
    if (axes.type == BF16) bits = narrow_to_bf16(value);
    if (axes.type >= U8)
        bits = (int)round_within(axes.scale * (isnan(value) ? 0 : value) + axes.shift,
                                 axes.least_code, axes.most_code);
    store_bits(array, axes, at, bits);
}

// The first two axes are the steps and the rows. Padding is not read, and is written as 0.
KERNEL copy(global const uchar *source, Axes from, global uchar *target, Axes to,
            global const int *lengths, Extent extent, int width, int keeps_bits) {
    if (get_global_id(0) >= extent.steps * extent.batch * width) return;
    const int position = (int)get_global_id(0) / width;
    const int unit = (int)get_global_id(0) % width;
    const long in_source = index_in(from, position / extent.batch, position % extent.batch, unit);
    const long in_target = index_in(to, position / extent.batch, position % extent.batch, unit);
    const bool padding = is_padding(lengths, extent, position);
    if (from.bytes == 8)
        ((global ulong *)target)[in_target] = ((global const ulong *)source)[in_source];
    else if (keeps_bits != 0)
        store_bits(target, to, in_target, padding ? 0 : load_bits(source, from, in_source));
    else
        store_number(target, to, in_target, padding ? 0 : load_number(source, from, in_source));
}
