// Prints samples of the smallest streaming call's nanoseconds, for as many seconds as given.
using System.Diagnostics;
using System.Globalization;
using RnnC;

const int Calls = 1000;

using var model = new Model(1).AddRecurrent(Cell.Lstm, 1).InitializeWeights(1);
using var plan = new Plan(model, new Options { Threads = 1 });
using var session = new Session(plan);

double seconds = double.Parse(args[0], CultureInfo.InvariantCulture);
for (var clock = Stopwatch.StartNew(); clock.Elapsed.TotalSeconds < seconds;)
    Console.WriteLine(TimeGroup(session).ToString(CultureInfo.InvariantCulture));

static double TimeGroup(Session session)
{
    float[] input = [0.25f], output = [0];
    long start = Stopwatch.GetTimestamp();
    for (int call = 0; call < Calls; call++) session.Execute(1, 1, input, output, CallFlags.Continue);
    return Stopwatch.GetElapsedTime(start).TotalNanoseconds / Calls;
}
