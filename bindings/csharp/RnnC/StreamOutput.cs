namespace RnnC;

/// <summary>Where a stream's output has its steps and its rows.</summary>
/// <param name="StepAxis">Null if it is of the whole stream so far, as a final state is.</param>
/// <param name="RowAxis">Null if it has no axis of rows.</param>
/// <param name="Steps">Those that it has for each <see cref="Session.StepMultiple"/> of the inputs.</param>
/// <param name="ExtraSteps">Those that a whole run has beyond them; negative for fewer.</param>
public readonly record struct StreamOutput(int? StepAxis, int? RowAxis, long Steps, long ExtraSteps);
