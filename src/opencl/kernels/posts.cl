// How the stages of kernels/sequence.cl hand on what a later product reads. A group that is alone
// posts it into local memory. A team posts it to global memory, where each value goes in one word
// with the number of its step, so that a reader needs no fence to know that it has arrived.
//
// The host has defined SOURCES_WIDTH, and for each stage its part_depth and its source_place.

#define PLACE(stage, k) PLACE_IN(stage, k)
#define PLACE_IN(stage, k) (source_place##stage + (k) + (uint)(k) / part_depth##stage * PART_GAP)

// The mail starts as zeros, and a launch's first step may be 0.
INLINE ulong letter(int step, float value) { return upsample((uint)step + 2, as_uint(value)); }

// Two boxes are enough: nobody gets two steps ahead, since each waits for the posts of all.
INLINE volatile global ulong *mailbox(const Job *job, int step, int row, int place) {
    return job->mail + (2 * row + (step & 1)) * SOURCES_WIDTH + place;
}

INLINE void post(const Job *job, int step, int row, int place, float value) {
#ifdef IN_TEAMS
    *mailbox(job, step, row, place) = letter(step, value);
#else
    job->sources[(row - job->first_row) * SOURCES_WIDTH + place] = value;
#endif
}

#undef POST
#define POST(stage, k, value) post(job, job->step, row, PLACE(_##stage, k), value)

typedef struct {
    int first;
    int last;
    int pitch; // the size of the largest
} Slab;

INLINE Slab slab_of(int count, int index, int slabs) {
    const Slab slab = {count * index / slabs, count * (index + 1) / slabs,
                       (count + slabs - 1) / slabs};
    return slab;
}

INLINE int parts_of(const Product *product, int part_depth) {
    return max((product->depth + part_depth - 1) / part_depth, 1);
}
