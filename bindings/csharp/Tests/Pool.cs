internal sealed class Pool(Action<Action> start) : TaskScheduler
{
    public int Tasks;

    protected override void QueueTask(Task task)
    {
        Tasks++;
        start(() => TryExecuteTask(task));
    }

    protected override bool TryExecuteTaskInline(Task task, bool wasQueued) => false;

    protected override IEnumerable<Task> GetScheduledTasks() => [];
}
