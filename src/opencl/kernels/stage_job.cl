// What the printed stages work on. Every size and offset of theirs is in a table, so that layers
// of any size share one program, unless the host has written the tables into the text.

enum { REVERSE, STATE_COPY_DISTANCE }; // the table's first entries

#ifdef FIRST_TABLE
constant int first_entries[] = {FIRST_TABLE}, second_entries[] = {SECOND_TABLE};
#define ENTRY(index) (get_group_id(2) == 0 ? first_entries[index] : second_entries[index])
#else
#define ENTRY(index) job->table[index]
#endif

// NVIDIA's exact division branches, which keeps a cell's gates from overlapping. This one is as
// close but for a rare last bit, and exact wherever the quotient is a float.
#ifdef cl_nv_pragma_unroll
INLINE float quotient_without_branch(float dividend, float divisor) {
    const float scale = fabs(divisor) > 0x1p126f ? 0.25f : 1; // the reciprocal must be normal
    const float reciprocal = native_recip(divisor * scale);
    const float rough = dividend * scale * reciprocal;
    const float refined = fma(fma(divisor * -scale, rough, dividend * scale), reciprocal, rough);
    return refined < rough || refined > rough ? refined : rough;
}
#define quotient quotient_without_branch
#endif

typedef struct {
    global float *value0, *value1, *value2, *value3, *value4; // as the lowering has bound them
    global float *sums;
    global const float *numbers;
    global const Weight *matrices;
    global const int *lengths;
    constant int *table;
    Extent extent;
    int parity;
    int step; // counted as they are taken, also in reverse
    // For kernels/posts.cl.
    int first_row;
    local float *sources;
    volatile global ulong *mail;
} Job;

// A stage posts each value that a product of the steps reads. A launch for one step needs none.
#define POST(stage, k, value)

typedef struct {
    long first[5], second[5];
} Offsets;

// A launch may take the two directions of a Scan, each with its own values and table.
#define VALUES(direction)                                                                          \
    global float *direction##0, global float *direction##1, global float *direction##2,            \
        global float *direction##3, global float *direction##4
#define VALUE(number)                                                                              \
    (get_group_id(2) == 0 ? first##number + offsets.first[number]                                  \
                          : second##number + offsets.second[number])
#define JOB_PARAMETERS                                                                             \
    VALUES(first), VALUES(second), Offsets offsets, global float *job_sums,                        \
        global const float *numbers, global const Weight *matrices, global const int *lengths,     \
        constant int *tables, int first_table, int table_size, Extent extent, int parity, int step
#define JOB                                                                                        \
    {                                                                                              \
        VALUE(0), VALUE(1), VALUE(2), VALUE(3), VALUE(4), job_sums, numbers, matrices, lengths,    \
            tables + (first_table + get_group_id(2)) * table_size, extent, parity, step            \
    }

INLINE global const Weight *weights_of(const Job *job) { return job->matrices; }

INLINE bool is_active(const Job *job, int row) {
    return job->step < length_of(job->lengths, job->extent, row);
}

// In both directions a row takes its own steps first, and then its padding.
INLINE int position_of(const Job *job, int row) {
    const int length = length_of(job->lengths, job->extent, row);
    const bool counts_down = ENTRY(REVERSE) != 0 && job->step < length;
    return (counts_down ? length - 1 - job->step : job->step) * job->extent.batch + row;
}

// A step reads one copy of the state, and writes the other.
INLINE global float *state_copy(const Job *job, global float *state, int steps_later) {
    return state + ((job->parity + job->step + steps_later) & 1) * ENTRY(STATE_COPY_DISTANCE);
}
