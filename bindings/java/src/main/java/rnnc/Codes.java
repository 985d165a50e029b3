package rnnc;

/** Finds the constants that the library answers with. */
final class Codes {
    private Codes() {}

    static <T extends Constant> T find(T[] constants, long code) {
        for (T constant : constants) {
            if (constant.code() == code) return constant;
        }
        String family = constants.getClass().getComponentType().getSimpleName();
        throw new IllegalArgumentException("no " + family + " has the code " + code);
    }
}
