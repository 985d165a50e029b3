namespace RnnC;

public sealed partial class Session
{
    private int claims;

    /// <summary>
    /// Makes every run read a tensor, until another or null is bound. Its memory stays pinned
    /// meanwhile, even if it is disposed of.
    /// </summary>
    public void BindInput(string name, Tensor? tensor) => Bind(PortSide.InputPort, name, tensor);

    /// <summary>
    /// Makes every run write a tensor, which is kept as by <see cref="BindInput"/>. It may be the very
    /// tensor of an input, but overlaps no other. An output need not be bound.
    /// </summary>
    public void BindOutput(string name, Tensor? tensor) => Bind(PortSide.OutputPort, name, tensor);

    /// <summary>
    /// Finds now the sizes, memory and code that runs on the bound inputs need. No state changes.
    /// </summary>
    public void Prepare()
    {
        using var claim = UseBound();
        Native.rnn_session_prepare(this);
    }

    /// <summary>
    /// Runs the plan on the bound tensors. The carried states start afresh, unless it has
    /// <see cref="CallFlags.Continue"/>. A run that fails leaves them as they were. The other flags are
    /// <see cref="CallFlags.UseLengths"/>, <see cref="CallFlags.Flush"/> and
    /// <see cref="CallFlags.NoRecord"/>.
    /// </summary>
    public void Run(CallFlags flags = CallFlags.None)
    {
        using var claim = UseBound();
        Native.rnn_session_run(this, (int)(flags & ~CallFlags.AsModel));
    }

    /// <summary>
    /// Returns a new tensor with what the last run gave an output that was not bound. After
    /// <see cref="Prepare"/> it holds zeros, in the shape that the next run will give.
    /// </summary>
    public Tensor CopyOutput(string name)
    {
        Native.rnn_session_copy_output(this, Argument.NotNull(name), out var handle);
        return new(handle);
    }

    /// <summary>Copies out the state that is carried to an input.</summary>
    public void GetCarried(string input, Tensor value) =>
        Native.rnn_session_get_carried(this, Argument.NotNull(input), value);

    /// <summary>
    /// Sets the state that is carried to an input. The next run then needs
    /// <see cref="CallFlags.Continue"/>.
    /// </summary>
    public void SetCarried(string input, Tensor value) =>
        Native.rnn_session_set_carried(this, Argument.NotNull(input), value);

    /// <summary>
    /// Makes <see cref="RunBackward"/> read an output's gradient, or write that of an input or of
    /// weights. The tensor is kept as by <see cref="BindInput"/>. Carried ports have gradients too, and
    /// an output without one counts as zeros.
    /// </summary>
    public void BindGradient(PortSide side, string name, Tensor? gradient) =>
        Bind(side, name, gradient, isGradient: true);

    /// <summary>
    /// Differentiates a <see cref="Run"/> of a graph that is no chain. Copy the outputs that were not
    /// bound first.
    /// </summary>
    /// <param name="record">From any session on the same plan; null for this one's last.</param>
    /// <param name="flags">None, or <see cref="CallFlags.Accumulate"/>.</param>
    public void RunBackward(Record? record = null, CallFlags flags = CallFlags.None)
    {
        using var claim = UseBound();
        Native.rnn_session_run_backward(this, record, (int)flags);
    }

    private void Bind(PortSide side, string name, Tensor? tensor, bool isGradient = false)
    {
        ArgumentNullException.ThrowIfNull(name);
        using var claim = new Claim(this, usesBound: false);
        Handle.Bound.EnsureCapacity(Handle.Bound.Count + 1); // so that nothing fails after the call
        TensorMemory? spare = tensor?.Handle.Memory;
        spare?.Hold();
        try
        {
            Tensor given = tensor ?? Tensor.None;
            if (isGradient) Native.rnn_session_bind_gradient(this, (int)side, name, given);
            else if (side == PortSide.InputPort) Native.rnn_session_bind_input(this, name, given);
            else Native.rnn_session_bind_output(this, name, given);
            Handle.Bound.Remove((side, name, isGradient), out spare);
            if (tensor is not null) Handle.Bound.Add((side, name, isGradient), tensor.Handle.Memory);
        }
        finally
        {
            spare?.Release();
        }
    }

    // For a call that may touch the bound tensors. Saving or restoring a row is one, since the inputs
    // give the form of a stream that has not begun.
    private Claim UseBound() => new(this, usesBound: true);

    // Neither another thread nor the handle's release may come between a call and its bookkeeping.
    private readonly ref struct Claim
    {
        private readonly Session session;
        private readonly bool usesBound;

        public Claim(Session session, bool usesBound)
        {
            this.session = session;
            this.usesBound = usesBound;
            bool isHeld = false;
            session.Handle.DangerousAddRef(ref isHeld);
            if (Interlocked.Exchange(ref session.claims, 1) != 0)
            {
                session.Handle.DangerousRelease();
                throw new RnnException(
                    Status.Busy, "another thread is using the session; give each thread its own");
            }
            if (!usesBound) return;
            foreach (TensorMemory memory in session.Handle.Bound.Values) memory.BeginCall();
        }

        public void Dispose()
        {
            if (usesBound)
            {
                foreach (TensorMemory memory in session.Handle.Bound.Values) memory.EndCall();
            }
            Volatile.Write(ref session.claims, 0);
            session.Handle.DangerousRelease();
        }
    }
}
