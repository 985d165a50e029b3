// A graph's product, as a stage that only stores. Its loops are those of the rows, and around them
// those along which the weights move. Each turn of the outer ones has a matrix of its own.

#define STAGE(name) name##_0
#define GATES 1

enum { TARGET, SOURCE, WEIGHTS, SCALES }; // the views

typedef struct {
    int rows, row_groups, padded_rows; // of one matrix, whose rows fill whole groups
    int units, depth, part_depth, part_bits;
    int source_step, source_run, weight_step, weight_run;
    int run_starts[2];
} Sizes;

typedef struct {
    global const int *nest;
    global const Sizes *sizes;
    global float *target;
    global const float *source;
    global const Weight *weights;
    global const float *scales;
    int matrix;
} Job;

#define JOB_PARAMETERS                                                                             \
    global const int *table, long start, int turns, global float *target,                          \
        global const float *source, global const Weight *matrices, global const float *scales
#define JOB job_of(table + start, target, source, matrices, scales)

INLINE Job job_of(global const int *nest, global float *target, global const float *source,
                  global const Weight *matrices, global const float *scales) {
    global const Sizes *sizes = (global const Sizes *)(nest + (1 + nest[0]) * (1 + VIEWS));
    const int matrix = get_group_id(0) / sizes->row_groups;
    int at[VIEWS];
    locate(nest, matrix * sizes->rows, at);
    const Job job = {nest,  sizes, target, source, matrices + at[WEIGHTS], scales + at[SCALES],
                     matrix};
    return job;
}

INLINE global const Weight *weights_of(const Job *job) { return job->weights; }

INLINE Product STAGE(product)(const Job *job) {
    global const Sizes *sizes = job->sizes;
    const Product result = {job->source,
                            0,
                            job->scales,
                            sizes->source_step,
                            0,
                            sizes->weight_step,
                            job->matrix * sizes->padded_rows + sizes->rows,
                            sizes->units,
                            sizes->depth,
                            sizes->part_depth,
                            sizes->part_bits,
                            sizes->run_starts,
                            sizes->source_run,
                            sizes->weight_run};
    return result;
}

INLINE int row_start(const Job *job, int row, int view) {
    int at[VIEWS];
    locate(job->nest, row - job->matrix * (job->sizes->padded_rows - job->sizes->rows), at);
    return at[view];
}

INLINE int STAGE(source_start)(const Job *job, int row) { return row_start(job, row, SOURCE); }

INLINE void STAGE(finish)(const Job *job, int row, int unit, const float *products) {
    job->target[row_start(job, row, TARGET) + unit] = products[0];
}
