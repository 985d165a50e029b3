// A stage outside a Scan, with an item for each unit of each position.

KERNEL each_position(JOB_PARAMETERS, int units) {
    if (get_global_id(0) >= extent.steps * extent.batch * units) return;
    const int position = (int)get_global_id(0) / units;
    Job job = JOB;
    job.step = position / extent.batch;
    STAGE(finish)(&job, position % extent.batch, (int)get_global_id(0) % units, 0);
}
