// Follows each printed stage, for the kernels that have nothing to do while its inputs arrive.

INLINE void STAGE(finish)(const Job *job, int row, int unit, const float *products) {
    float inputs[STAGE(input_count)];
    STAGE(fetch)(job, row, unit, inputs);
    STAGE(conclude)(job, row, unit, inputs, products);
}
