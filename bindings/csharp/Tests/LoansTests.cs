using System.Runtime.CompilerServices;

internal static class LoansTests
{
    // Large enough for threads.
    private static readonly Plan Wide =
        new(new Model(1).AddRecurrent(Cell.Mgu, 128).InitializeWeights(1), new Options { Threads = 4 });
    private static readonly float[] Right = Run(new Session(Wide));

    public static void AnyPoolGivesTheSameNumbers()
    {
        List<Action> late = [];
        Action<Action>[] starts =
        [
            task => Task.Run(task), task => task(), late.Add, _ => throw new InvalidOperationException(),
        ];
        foreach (Action<Action> start in starts)
        {
            using var session = new Session(Wide);
            var pool = new Pool(start);
            session.SetThreadPool(pool, 2);
            Refused(Status.InvalidArgument, "threads", () => session.SetThreadPool(TaskScheduler.Default, 0));
            Same(Right, Run(session));
            Check(pool.Tasks > 0);
            pool.Tasks = 0;
            session.SetThreadPool(null, 0);
            Same(Right, Run(session));
            Equal(0, pool.Tasks);
        }
        Check(late.Count > 0);
        late.ForEach(task => task()); // their call and their session are gone
    }

    public static void ASessionWorksInTheCallersScratch()
    {
        using var session = new Session(Wide);
        var memory = new byte[Wide.GetScratchBytes(32, 32)];
        session.SetScratch(memory);
        Collect();
        Same(Right, Run(session));
        Check(memory.Any(value => value != 0));
        session.SetScratch(memory.AsMemory(0, 64));
        Refused(Status.InvalidState, "bytes of scratch", () => Run(session));
        session.SetScratch(default);
        Same(Right, Run(session));
    }

    public static void LoansOutliveDisposalDuringACallButNotTheCall()
    {
        var session = new Session(Wide);
        var wasAlive = new StrongBox<bool>();
        WeakReference[] loans = LendAndForget(session, wasAlive);
        Collect();
        Same(Right, Run(session));
        Collect();
        Check(wasAlive.Value && !loans.Any(loan => loan.IsAlive));
        Throws<ObjectDisposedException>("", () => session.SetScratch(new byte[64]));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static WeakReference[] LendAndForget(Session session, StrongBox<bool> wasAlive)
    {
        var memory = new byte[Wide.GetScratchBytes(32, 32)];
        var watched = new WeakReference(memory);
        var pool = new Pool(task =>
        {
            session.Dispose();
            Collect();
            wasAlive.Value = watched.IsAlive;
        });
        session.SetScratch(memory);
        session.SetThreadPool(pool, 2);
        return [watched, new(pool)];
    }

    private static float[] Run(Session session) => session.Execute(32, 32, Wave(1024));
}
