// What the printed stages of a layer's pass work on. Every size, offset and constant of theirs is
// in a table, so that layers of any size share one program.

enum { REVERSE, FIRST_WEIGHT, WEIGHT_COUNT, HIDDEN_COPY_SIZE }; // the table's first entries

// In a backward pass the first three hold gradients, and `sums` holds the gradients of the sums.
typedef struct {
    global float *input;
    global float *output;
    global float *states;
    global float *kept;
    global float *sums;
    global const float *attention;
    global const float *numbers;
    global const Weight *matrices;
    global const int *lengths;
    constant int *table;
    Extent extent;
    int parity;
    int step;
} Job;

#define JOB_PARAMETERS                                                                             \
    global float *input, long input_offset, global float *output, long output_offset,              \
        global float *states, global float *kept, global float *sums,                              \
        global const float *attention, global const float *numbers, global const Weight *matrices, \
        global const int *lengths, constant int *tables, int first_side, int table_size,           \
        Extent extent, int parity, int step
#define JOB                                                                                        \
    {                                                                                              \
        input + input_offset, output + output_offset, states, kept, sums, attention, numbers,      \
            matrices, lengths, tables + (first_side + get_group_id(2)) * table_size, extent,       \
            parity, step                                                                           \
    }

INLINE global const Weight *weights_of(const Job *job) {
    return job->matrices + job->table[FIRST_WEIGHT];
}

INLINE bool is_active(const Job *job, int row) {
    return job->step < length_of(job->lengths, job->extent, row);
}

// In both directions a row takes its own steps first, and then its padding.
INLINE int position_of(const Job *job, int row, int step) {
    const int length = length_of(job->lengths, job->extent, row);
    return (job->table[REVERSE] != 0 && step < length ? length - 1 - step : step) *
               job->extent.batch +
           row;
}

// Where a row starts in a sequence at some step, or -1 if there is no such step.
INLINE int start_at(const Job *job, int row, int step, int stride, int offset) {
    return step >= 0 && step < job->extent.steps ? position_of(job, row, step) * stride + offset
                                                 : -1;
}

INLINE float attention_at(const Job *job, int position) {
    return job->attention[job->extent.first_step * job->extent.batch + position];
}

// A step reads one copy of the hidden states, and writes the other.
INLINE global float *hidden_states(const Job *job, int steps_later) {
    return job->states +
           ((job->parity + job->step + steps_later) & 1) * job->table[HIDDEN_COPY_SIZE];
}
