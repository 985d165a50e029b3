// The start of every program. The host has defined ITEMS, the size of every group.
//
// A loop with a barrier is a do-while. One that might not run at all makes the barrier conditional,
// which costs PoCL many times as long to compile.
//
// The host counts the turns of every loop, to keep launches short (tuning.hpp). A change to a
// kernel's loops needs the same change in that count.

// Only an explicit fma is fused, so that every schedule rounds alike.
#pragma OPENCL FP_CONTRACT OFF

// A device without the instruction emulates fma at many times the cost. mad is no substitute, since
// it may round differently in each kernel.
#if HAS_FMA
#define times_plus fma
#else
#define times_plus(left, right, addend) ((left) * (right) + (addend))
#endif

#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void

// The host cuts a long launch into several by offsets, which OpenCL's own get_group_id leaves out.
INLINE size_t group_in_whole_launch(uint axis) {
    return get_group_id(axis) + get_global_offset(axis) / (axis == 0 ? ITEMS : 1);
}
#undef get_group_id
#define get_group_id group_in_whole_launch

// The steps at hand. A sequence is [steps][batch][width], and each (step, row) is a position.
typedef struct {
    int steps;
    int batch;
    int first_step; // within the call
    int longest;    // every row's length, where there are no lengths
} Extent;

// Counted from the first step at hand.
INLINE int length_of(global const int *lengths, Extent extent, int row) {
    return (lengths != 0 ? lengths[row] : extent.longest) - extent.first_step;
}

INLINE bool is_padding(global const int *lengths, Extent extent, int position) {
    return position / extent.batch >= length_of(lengths, extent, position % extent.batch);
}

INLINE float widen_bf16(ushort bits) { return as_float((uint)bits << 16); }
INLINE ushort narrow_to_bf16(float value) {
    const uint bits = as_uint(value);
    return (isnan(value) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// The build option that flushes subnormals is only a hint, which Rusticl does not take.
INLINE float flushed(float value) { return fabs(value) < FLT_MIN ? copysign(0.0f, value) : value; }

// A sigmoid reaches 0 only if its quotient is flushed.
INLINE float quotient(float dividend, float divisor) { return flushed(dividend / divisor); }

// These pass on a NaN in the value.
INLINE float at_most(float bound, float value) { return bound < value ? bound : value; }
INLINE float at_least(float bound, float value) { return bound > value ? bound : value; }

// NaN becomes the least.
INLINE float round_within(float value, float least, float most) {
    return rint(fmin(fmax(value, least), most));
}
