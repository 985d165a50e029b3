// A plain product of two matrices, as a stage whose graph only stores or adds.

#define STAGE(name) name##_0
#define GATES 1

typedef struct {
    int rows, units, depth, part_depth, part_bits;
    int source_stride, source_step, weight_step, target_stride;
    int biases, code_values; // within the plan's numbers
    int adds;
} Sizes;

typedef struct {
    global const float *source;
    global const Weight *weights;
    global float *target;
    global const float *numbers;
    Sizes sizes;
} Job;

#define JOB_PARAMETERS                                                                             \
    global const float *source, long source_offset, global const Weight *matrix,                  \
        long weight_offset, global float *target, long target_offset, global const float *numbers, \
        Sizes sizes
#define JOB                                                                                        \
    { source + source_offset, matrix + weight_offset, target + target_offset, numbers, sizes }

INLINE global const Weight *weights_of(const Job *job) { return job->weights; }

INLINE Product STAGE(product)(const Job *job) {
    const Sizes sizes = job->sizes;
    const Product result = {job->source,
                            job->numbers + sizes.biases,
                            job->numbers + sizes.code_values,
                            sizes.source_step,
                            0,
                            sizes.weight_step,
                            sizes.rows,
                            sizes.units,
                            sizes.depth,
                            sizes.part_depth,
                            sizes.part_bits};
    return result;
}

INLINE int STAGE(source_start)(const Job *job, int row) { return row * job->sizes.source_stride; }

INLINE void STAGE(finish)(const Job *job, int row, int unit, const float *products) {
    global float *target = job->target + row * job->sizes.target_stride + unit;
    *target = job->sizes.adds != 0 ? *target + products[0] : products[0];
}
