import java.util.Arrays;
import rnnc.*;

/** Prints the nanoseconds of the smallest streaming call: the best of many medians. */
class StreamingCall {
    private static final int ROUNDS = 200;
    private static final int GROUPS = 21;
    private static final int CALLS = 1000;

    public static void main(String[] arguments) {
        try (var model = new Model(1).addRecurrent(Cell.LSTM, 1).initializeWeights(1);
                var plan = new Plan(model, new Options().threads(1));
                var session = new Session(plan)) {
            double best = Double.POSITIVE_INFINITY;
            double[] times = new double[GROUPS];
            for (int round = 0; round < ROUNDS; round++) {
                Arrays.setAll(times, group -> timeGroup(session));
                Arrays.sort(times);
                best = Math.min(best, times[GROUPS / 2]);
            }
            System.out.println(Math.round(best));
        }
    }

    private static double timeGroup(Session session) {
        float[] input = {0.25f};
        float[] output = {0};
        long start = System.nanoTime();
        for (int call = 0; call < CALLS; call++) {
            session.execute(1, 1, input, output, CallFlag.CONTINUE);
        }
        return (double) (System.nanoTime() - start) / CALLS;
    }
}
