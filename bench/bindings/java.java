import rnnc.*;

/** Prints samples of the smallest streaming call's nanoseconds, for as many seconds as given. */
class StreamingCall {
    private static final int CALLS = 1000;

    public static void main(String[] arguments) {
        try (var model = new Model(1).addRecurrent(Cell.LSTM, 1).initializeWeights(1);
                var plan = new Plan(model, new Options().threads(1));
                var session = new Session(plan)) {
            long end = System.nanoTime() + (long) (Double.parseDouble(arguments[0]) * 1e9);
            while (System.nanoTime() < end) {
                System.out.println(timeGroup(session));
            }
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
