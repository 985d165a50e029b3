using System.Runtime.CompilerServices;

internal static class LifetimeTests
{
    private const int Steps = 50_000;
    private static readonly float[] Input = Wave(2 * Steps);
    private static readonly float[] Expected = SessionOf(Lstm()).Execute(Steps, 1, Input);

    public static void RefusesUseAfterDisposal()
    {
        Session session = SessionOf(Lstm());
        session.Dispose();
        session.Dispose();
        Throws<ObjectDisposedException>("Session", () => session.Reset());
    }

    public static void SurvivesDisposalDuringACall()
    {
        for (int round = 0; round < 20; round++)
        {
            Session session = SessionOf(Lstm());
            using var started = new SemaphoreSlim(0);
            Task calls = Task.Run(() => Throws<ObjectDisposedException>("Session", () =>
            {
                started.Release();
                while (true) Same(Expected, session.Execute(Steps, 1, Input));
            }));
            started.Wait();
            Thread.Sleep(round % 5);
            session.Dispose();
            calls.Wait();
        }
    }

    public static void SurvivesCollectionsDuringCallsOnUnreachableObjects()
    {
        Task collections = Task.Run(() =>
        {
            for (int round = 0; round < 100; round++) Collect();
        });
        do Same(Expected, new Session(new Plan(Lstm())).Execute(Steps, 1, Input));
        while (!collections.IsCompleted);
    }

    public static void ATensorPinsItsMemoryUntilItIsCollected()
    {
        WeakReference memory = UseAndDropATensor();
        Collect();
        Collect();
        Check(!memory.IsAlive);
    }

    public static void AModelIsReadWhileItChanges()
    {
        using Model model = Lstm();
        string text = new('x', 100);
        Task changes = Task.Run(() =>
        {
            for (int round = 0; round < 20_000; round++)
                model.SetMetadata("key", round % 2 == 0 ? text : null);
        });
        do Check(model.Metadata.Values.All(text.Equals));
        while (!changes.IsCompleted);
        changes.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static WeakReference UseAndDropATensor()
    {
        float[] memory = Wave(4);
        Tensor tensor = Tensor.Wrap(Cpu, memory, [4]);
        Collect();
        memory[0] = 5;
        Same(memory, tensor.ToArray());
        return new(memory);
    }
}
