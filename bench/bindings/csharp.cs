// Prints the nanoseconds of the smallest streaming call: the best of many medians.
using System.Diagnostics;
using RnnC;

const int Rounds = 200, Groups = 21, Calls = 1000;

using var model = new Model(1).AddRecurrent(Cell.Lstm, 1).InitializeWeights(1);
using var plan = new Plan(model, new Options { Threads = 1 });
using var session = new Session(plan);

double best = double.PositiveInfinity;
var times = new double[Groups];
for (int round = 0; round < Rounds; round++)
{
    for (int group = 0; group < Groups; group++) times[group] = TimeGroup(session);
    Array.Sort(times);
    best = Math.Min(best, times[Groups / 2]);
}
Console.WriteLine($"{best:F0}");

static double TimeGroup(Session session)
{
    float[] input = [0.25f], output = [0];
    long start = Stopwatch.GetTimestamp();
    for (int call = 0; call < Calls; call++) session.Execute(1, 1, input, output, CallFlags.Continue);
    return Stopwatch.GetElapsedTime(start).TotalNanoseconds / Calls;
}
