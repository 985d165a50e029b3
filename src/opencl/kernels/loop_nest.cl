// The loops of a graph's instruction. Sizes, strides and constants come from a table, so that one
// kernel serves all shapes:
//
//   [the number of loops] [the offset of each view]
//   for each loop, from the innermost: [its size] [the stride of each view]
//   [what the kernel itself wants]
//
// The host defines VIEWS.

// Returns what the kernel itself wants.
INLINE global const int *locate(global const int *nest, int turn, int *at) {
    for (int view = 0; view < VIEWS; ++view) at[view] = nest[1 + view];
    global const int *loop = nest + 1 + VIEWS;
    for (int left = nest[0]; left > 0; --left, loop += 1 + VIEWS) {
        for (int view = 0; view < VIEWS; ++view) at[view] += turn % loop[0] * loop[1 + view];
        turn /= loop[0];
    }
    return loop;
}
