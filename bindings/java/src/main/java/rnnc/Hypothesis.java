package rnnc;

/**
 * A sequence that {@link Session#beamSearch} found.
 *
 * @param tokens those after the prompt, with the stop token if that came
 * @param logProbability of all of them together
 */
public record Hypothesis(int[] tokens, float logProbability) {}
