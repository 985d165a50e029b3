package rnnc;

/**
 * Changes a training plan's weights. One thread uses it at a time. A setting that belongs to the
 * other kind of optimizer is refused.
 */
public final class Optimizer extends Resource {
    private final OptimizerKind kind;

    /** Makes an optimizer that has taken no step. It keeps the plan's memory alive. */
    public Optimizer(Plan plan, OptimizerKind kind) {
        super(Native.rnn_optimizer_create(plan, kind.code()), Native::rnn_optimizer_destroy);
        this.kind = kind;
    }

    /** Changes the weights by the session's gradients. A NaN or an infinity there is refused. */
    public void step(Session session) {
        Native.rnn_optimizer_step(this, session);
    }

    /** {@return the learning rate} */
    public double getLearningRate() {
        return get(Native.RNN_OPTIMIZER_LEARNING_RATE);
    }

    /** Sets the learning rate, which is 0.001 at first. */
    public void setLearningRate(double value) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_LEARNING_RATE, value);
    }

    /** {@return the weight decay} */
    public double getWeightDecay() {
        return get(Native.RNN_OPTIMIZER_WEIGHT_DECAY);
    }

    /** Sets the weight decay, which is 0 for SGD and 0.01 for AdamW at first. */
    public void setWeightDecay(double value) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_WEIGHT_DECAY, value);
    }

    /** {@return the norm to which a longer gradient is scaled} */
    public double getMaxGradientNorm() {
        return get(Native.RNN_OPTIMIZER_MAX_GRADIENT_NORM);
    }

    /** Sets the norm to which a longer gradient is scaled, which is infinity at first. */
    public void setMaxGradientNorm(double value) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_MAX_GRADIENT_NORM, value);
    }

    /** {@return SGD's momentum} */
    public double getMomentum() {
        return get(Native.RNN_OPTIMIZER_MOMENTUM);
    }

    /** Sets SGD's momentum, which is 0 at first. */
    public void setMomentum(double value) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_MOMENTUM, value);
    }

    /** {@return the decay of AdamW's first moments} */
    public double getBeta1() {
        return get(Native.RNN_OPTIMIZER_BETA1);
    }

    /** Sets the decay of AdamW's first moments, which is 0.9 at first. */
    public void setBeta1(double value) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_BETA1, value);
    }

    /** {@return the decay of AdamW's second moments} */
    public double getBeta2() {
        return get(Native.RNN_OPTIMIZER_BETA2);
    }

    /** Sets the decay of AdamW's second moments, which is 0.999 at first. */
    public void setBeta2(double value) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_BETA2, value);
    }

    /** {@return the term that AdamW adds to its divisor} */
    public double getEpsilon() {
        return get(Native.RNN_OPTIMIZER_EPSILON);
    }

    /** Sets the term that AdamW adds to its divisor, which is 1e-8 at first. */
    public void setEpsilon(double value) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_EPSILON, value);
    }

    /** {@return the number of steps taken} */
    public long getStepCount() {
        return (long) get(Native.RNN_OPTIMIZER_STEP_COUNT);
    }

    /** Sets the number of steps taken, to resume from a checkpoint. */
    public void setStepCount(long count) {
        Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_STEP_COUNT, count);
    }

    /** {@return the gradient's norm at the last step, before any scaling} */
    public double gradientNorm() {
        return get(Native.RNN_OPTIMIZER_GRADIENT_NORM);
    }

    /** {@return the length of the moments} */
    public long momentCount() {
        return (long) get(Native.RNN_OPTIMIZER_MOMENT_COUNT);
    }

    /** {@return SGD's momentum, or AdamW's first and then second moments, for a checkpoint} */
    public float[] getMoments() {
        float[] data = Buffers.floats(momentCount());
        Native.rnn_optimizer_get_moments(this, data);
        return data;
    }

    /** Restores the moments. Restore the step count with them. */
    public void setMoments(float[] data) {
        Native.rnn_optimizer_set_moments(this, data);
    }

    @Override
    String summary() {
        return kind.shortName();
    }

    private double get(int key) {
        double[] value = new double[1];
        Native.rnn_optimizer_get(this, key, value);
        return value[0];
    }
}
