package rnnc;

import java.util.List;
import java.util.stream.IntStream;

/** The settings of {@link Session#beamSearch}. Each method returns these settings. */
public final class BeamSearch {
    private int width = 4;
    private int results = 1;
    private int stopToken = Session.NO_TOKEN;
    private double lengthPenalty;

    /** Makes the defaults: a width of 4, one result, no stop token and no penalty. */
    public BeamSearch() {}

    /** Sets how many sequences the search keeps. */
    public BeamSearch width(int count) {
        width = count;
        return this;
    }

    /** Sets how many sequences it gives, from 1 to the width. */
    public BeamSearch results(int count) {
        if (count < 1) {
            throw new IllegalArgumentException("results is " + count + "; expected 1 or more");
        }
        results = count;
        return this;
    }

    /** Sets the token after which a sequence ends. */
    public BeamSearch stopToken(int token) {
        stopToken = token;
        return this;
    }

    /** Makes the ranking divide a log-probability by the length to this power, of 0 or more. */
    public BeamSearch lengthPenalty(double power) {
        lengthPenalty = power;
        return this;
    }

    List<Hypothesis> run(Session session, int[] prompt, int maxTokens, int flags) {
        float[] logProbabilities = new float[results];
        int[] tokens = Rows.allocate(logProbabilities.length, maxTokens);
        Native.rnn_beam_search(
                session, prompt, stopToken, width, lengthPenalty, tokens, logProbabilities, flags);
        int[][] rows = Rows.split(tokens, logProbabilities.length, true);
        return IntStream.range(0, rows.length)
                .filter(row -> logProbabilities[row] != Float.NEGATIVE_INFINITY)
                .mapToObj(row -> new Hypothesis(rows[row], logProbabilities[row])).toList();
    }
}
