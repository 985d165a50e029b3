namespace RnnC;

public sealed partial class Model
{
    // Joining locks two models, which two threads must not do in opposite orders.
    private static readonly object Joining = new();

    /// <summary>The ports that <see cref="Session.Run"/> reads, as they are now.</summary>
    public IReadOnlyList<Port> Inputs => Port.List(this, PortSide.InputPort);

    /// <summary>The ports that <see cref="Session.Run"/> writes, as they are now.</summary>
    public IReadOnlyList<Port> Outputs => Port.List(this, PortSide.OutputPort);

    /// <summary>
    /// A graph's floating-point constants, or the weights that are set in a chain, in the order of the
    /// flat gradient.
    /// </summary>
    public IReadOnlyList<NamedWeights> NamedWeights => RnnC.NamedWeights.List(this);

    /// <summary>The number of its graph's nodes, without those within branches and loops.</summary>
    public int NodeCount => (int)Query(Native.RNN_MODEL_NODE_COUNT);

    /// <summary>Makes a graph with no ports, constants or nodes yet. Add them in any order.</summary>
    public static Model CreateGraph()
    {
        Native.rnn_model_create_graph(out var handle);
        return new(handle);
    }

    /// <summary>
    /// Makes two ports a state that the sessions of later plans keep from run to run, and returns
    /// this model. It starts as zeros, and neither port is bound.
    /// </summary>
    public Model Carry(string output, string input)
    {
        Native.rnn_model_carry(this, Argument.NotNull(output), Argument.NotNull(input));
        return this;
    }

    /// <summary>
    /// Says that an axis of an input is time, and returns this model. Calls with
    /// <see cref="CallFlags.Continue"/> are then chunks of one long run.
    /// </summary>
    public Model SetStepAxis(string input, int axis)
    {
        Native.rnn_model_set_step_axis(this, Argument.NotNull(input), axis);
        return this;
    }

    /// <summary>
    /// Says that an axis of an input counts independent streams, and returns this model. A row can
    /// then rest, be reset or move.
    /// </summary>
    public Model SetRowAxis(string input, int axis)
    {
        Native.rnn_model_set_row_axis(this, Argument.NotNull(input), axis);
        return this;
    }

    /// <summary>Adds to a graph an input of any rank, and returns this model.</summary>
    public Model AddInput(string name, ElementType type) => AddPort(PortSide.InputPort, name, type);

    /// <summary>Adds to a graph an input, and returns this model. A size of -1 is left open.</summary>
    public Model AddInput(string name, ElementType type, ReadOnlySpan<long> shape) =>
        AddPort(PortSide.InputPort, name, type, shape);

    /// <summary>Makes a graph's named value an output of any rank, and returns this model.</summary>
    public Model AddOutput(string name, ElementType type) => AddPort(PortSide.OutputPort, name, type);

    /// <summary>
    /// Makes a graph's named value an output, and returns this model. A size of -1 is left open.
    /// </summary>
    public Model AddOutput(string name, ElementType type, ReadOnlySpan<long> shape) =>
        AddPort(PortSide.OutputPort, name, type, shape);

    /// <summary>
    /// Adds to a graph a copy of a tensor, and returns this model. Quantized codes become F32.
    /// </summary>
    public Model AddConstant(string name, Tensor value)
    {
        Native.rnn_model_add_constant(this, Argument.NotNull(name), value);
        return this;
    }

    /// <summary>Adds to a graph an ONNX operator in its newest form, and returns this model.</summary>
    /// <remarks>
    /// An empty name leaves an optional input or output out. An attribute is a number, a bool, a
    /// string, or a list of those.
    /// </remarks>
    public Model AddNode(string operatorName, IEnumerable<string> inputs, IEnumerable<string> outputs,
        params (string Name, object Value)[] attributes)
    {
        Native.rnn_model_add_node(this, Argument.NotNull(operatorName),
            NodeText.OfNames(Argument.NotNull(inputs)), NodeText.OfNames(Argument.NotNull(outputs)),
            NodeText.OfAttributes(Argument.NotNull(attributes)));
        return this;
    }

    /// <summary>
    /// Adds to a graph a copy of a graph or a chain, as if it were one node, and returns this model.
    /// </summary>
    /// <remarks>
    /// Its names get the prefix "name/". The lists name a tensor for each of its ports that is not
    /// carried; an empty output is left out. With <paramref name="eachStep"/> it runs for each index of
    /// a further first axis, and carries its pairs along it. Otherwise they become this model's.
    /// </remarks>
    public Model AddModel(Model part, string name, IEnumerable<string> inputs, IEnumerable<string> outputs,
        bool eachStep = false)
    {
        string inputNames = NodeText.OfNames(Argument.NotNull(inputs));
        string outputNames = NodeText.OfNames(Argument.NotNull(outputs));
        lock (Joining)
        {
            lock (Argument.NotNull(part).Handle)
            {
                Native.rnn_model_add_model(
                    this, part, Argument.NotNull(name), inputNames, outputNames, eachStep ? 1 : 0);
            }
        }
        return this;
    }

    /// <summary>
    /// Copies in one of the <see cref="NamedWeights"/>, in its own shape, and returns this model.
    /// </summary>
    public Model SetWeights(string name, Tensor data)
    {
        Native.rnn_model_set_named_weights(this, Argument.NotNull(name), data);
        return this;
    }

    /// <summary>Copies out one of the <see cref="NamedWeights"/>, in its own shape.</summary>
    public void GetWeights(string name, Tensor data) =>
        Native.rnn_model_get_named_weights(this, Argument.NotNull(name), data);

    /// <summary>
    /// Says whether later plans leave one of the <see cref="NamedWeights"/> untrained, and returns this
    /// model. A graph's scalars, statistics and settings start frozen. This is not saved.
    /// </summary>
    public Model Freeze(string name, bool isFrozen = true)
    {
        Native.rnn_model_freeze(this, Argument.NotNull(name), isFrozen ? 1 : 0);
        return this;
    }

    private Model AddPort(PortSide side, string name, ElementType type)
    {
        Native.add_port_of_any_rank(this, (int)side, Argument.NotNull(name), (int)type);
        return this;
    }

    private Model AddPort(PortSide side, string name, ElementType type, ReadOnlySpan<long> shape)
    {
        Native.rnn_model_add_port(this, (int)side, Argument.NotNull(name), (int)type, shape);
        return this;
    }
}
