// Many steps in one launch, with the recurrent weights in registers. Its groups are
// [rows][slabs][directions]. The host has defined FOR_EACH_STAGE, and IN_TEAMS if one group cannot
// hold all the weights, so that several share out the units of the same rows.

typedef struct {
    int member;
    int members;
} Team;

// OpenCL does not promise that a launch's groups run at the same time, and one that waited for a
// group that cannot start would never end. So a team is those that answer in time, and they take
// over the slabs of the rest. `roll` is the number of answers, and then the team's size.
INLINE Team call_roll(volatile global int *roll, int slabs, local Team *shared) {
    if (get_local_id(0) == 0) {
        const int member = atomic_inc(&roll[0]);
        int members = 0;
        for (int wait = member + 1 < slabs ? PATIENCE : 0; wait > 0 && members == 0; --wait)
            members = roll[1];
        if (members == 0) {
            const int answers = atomic_add(&roll[0], 0);
            const int settled = atomic_cmpxchg(&roll[1], 0, answers);
            members = settled != 0 ? settled : answers;
        }
        shared->member = member;
        shared->members = members;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return *shared;
}

#define DECLARE(stage) Number held_##stage[max_constant(columns_##stage, 1) * part_depth_##stage];
#define HOLD(stage) hold_##stage(&job, slab, slabs, held_##stage);
#define POST_STATE(stage) post_state_##stage(&job, slab, slabs, last_row);
#define TAKE_TURN(stage)                                                                           \
    take_turn_##stage(&job, slab, slabs, row, min(turn_rows, last_row - row), held_##stage, sums,  \
                      largest);
#define TAKE_SLABS(stage)                                                                          \
    {                                                                                              \
        int slab = team.member;                                                                    \
        do {                                                                                       \
            if (job.step == step || team.members < slabs) HOLD(stage)                              \
            int row = job.first_row;                                                               \
            do TAKE_TURN(stage) while ((row += turn_rows) < last_row);                             \
        } while ((slab += team.members) < slabs);                                                  \
    }

// Local memory holds the sources and the sums of `turn_rows` rows. The mail starts with the rolls.
KERNEL sequence(JOB_PARAMETERS, int step_count, int rows_each, int turn_rows, int team_size,
                global ulong *mail, local float4 *room) {
    local uint largest[ITEMS];
    Job job = JOB;
    job.first_row = get_group_id(0) * rows_each;
    job.sources = (local float *)room;
    local Number *sums = (local Number *)(job.sources + turn_rows * SOURCES_WIDTH);
    const int last_row = min(job.first_row + rows_each, extent.batch);
    // A part's end may lie past the depth.
    for (int at = get_local_id(0); at < turn_rows * SOURCES_WIDTH; at += ITEMS) job.sources[at] = 0;
    FOR_EACH_STAGE(DECLARE)

#ifdef IN_TEAMS
    local Team shared;
    const int slabs = team_size;
    mail += get_group_id(2) * extent.batch * (1 + 2 * SOURCES_WIDTH);
    job.mail = mail + extent.batch;
    const Team team = call_roll((global int *)(mail + job.first_row), slabs, &shared);
    if (team.member >= team.members) return;
    for (int slab = team.member; slab < slabs; slab += team.members) {
        FOR_EACH_STAGE(POST_STATE)
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    do {
        FOR_EACH_STAGE(TAKE_SLABS)
    } while (++job.step != step + step_count);
#else
    const int slab = 0, slabs = 1, row = job.first_row;
    FOR_EACH_STAGE(HOLD)
    barrier(CLK_LOCAL_MEM_FENCE);
    FOR_EACH_STAGE(POST_STATE)
    barrier(CLK_LOCAL_MEM_FENCE);
    do {
        FOR_EACH_STAGE(TAKE_TURN)
    } while (++job.step != step + step_count);
#endif
}
