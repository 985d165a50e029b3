namespace RnnC;

/// <summary>A sequence that <see cref="Session.BeamSearch"/> found.</summary>
/// <param name="Tokens">Those after the prompt, with the stop token if that came.</param>
/// <param name="LogProbability">That of all of them together.</param>
public readonly record struct Hypothesis(ReadOnlyMemory<int> Tokens, float LogProbability);
