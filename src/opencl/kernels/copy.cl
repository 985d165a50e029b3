// Copies between arrays of three axes, of any type and strides.

enum { F32, BF16, F16, U8, S8, S16, S32 }; // in the order of RNN_TYPE_*
enum { KEEP_BITS, CONVERT, ADD };

typedef struct {
    long offset;
    long strides[3];
    int type;
    int bytes; // of an element
    float scale, shift, least_code, most_code;
} Layout;

INLINE long index_in(Layout layout, int outer, int middle, int inner) {
    return layout.offset + outer * layout.strides[0] + middle * layout.strides[1] +
           inner * layout.strides[2];
}

INLINE uint load_bits(global const uchar *array, Layout layout, long at) {
    if (layout.bytes == 1) return array[at];
    return layout.bytes == 2 ? ((global const ushort *)array)[at]
                             : ((global const uint *)array)[at];
}

INLINE void store_bits(global uchar *array, Layout layout, long at, uint bits) {
    if (layout.bytes == 1) array[at] = bits;
    if (layout.bytes == 2) ((global ushort *)array)[at] = bits;
    if (layout.bytes == 4) ((global uint *)array)[at] = bits;
}

INLINE float load_number(global const uchar *array, Layout layout, long at) {
    if (layout.type == F16) return vload_half(at, (global const half *)array);
    const uint bits = load_bits(array, layout, at);
    if (layout.type == F32) return as_float(bits);
    if (layout.type == BF16) return widen_bf16(bits);
    const int code = layout.type == U8 ? (int)bits : layout.type == S8 ? (char)bits : (short)bits;
    return (code - layout.shift) / layout.scale;
}

INLINE void store_number(global uchar *array, Layout layout, long at, float value) {
    if (layout.type == F16) {
        vstore_half_rte(value, at, (global half *)array);
        return;
    }
    uint bits = as_uint(value);
    if (layout.type == BF16)
        bits = (isnan(value) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    if (layout.type >= U8)
        bits = (int)round_within(layout.scale * (isnan(value) ? 0 : value) + layout.shift,
                                 layout.least_code, layout.most_code);
    store_bits(array, layout, at, bits);
}

// The first two axes are the steps and the rows. Padding is not read, and is written as 0.
KERNEL copy(global const uchar *source, Layout from, global uchar *target, Layout to,
            global const int *lengths, Extent extent, int width, int mode) {
    if (get_global_id(0) >= extent.steps * extent.batch * width) return;
    const int position = (int)get_global_id(0) / width;
    const int unit = (int)get_global_id(0) % width;
    const long in_source = index_in(from, position / extent.batch, position % extent.batch, unit);
    const long in_target = index_in(to, position / extent.batch, position % extent.batch, unit);
    const bool padding = is_padding(lengths, extent, position);
    if (mode == KEEP_BITS) {
        store_bits(target, to, in_target, padding ? 0 : load_bits(source, from, in_source));
    } else {
        const float value = padding ? 0 : load_number(source, from, in_source);
        store_number(target, to, in_target,
                     mode == ADD ? load_number(target, to, in_target) + value : value);
    }
}
