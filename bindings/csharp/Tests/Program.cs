// Runs every public method of the classes whose names end in Tests.
using System.Reflection;

MethodInfo[] tests =
[
    .. from type in Assembly.GetExecutingAssembly().GetTypes()
       where type.Name.EndsWith("Tests", StringComparison.Ordinal)
       from method in type.GetMethods(BindingFlags.Public | BindingFlags.Static)
       select method
];
int failures = 0;
foreach (MethodInfo test in tests)
{
    try
    {
        test.Invoke(null, null);
    }
    catch (TargetInvocationException failure)
    {
        Console.WriteLine($"FAILED {test.DeclaringType}.{test.Name}: {failure.InnerException}");
        failures++;
    }
}
Console.WriteLine($"{tests.Length - failures} of {tests.Length} tests passed.");
return failures == 0 && tests.Length > 0 ? 0 : 1;
