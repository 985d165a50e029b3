namespace RnnC;

/// <summary>A call that the library refused, and that therefore changed nothing.</summary>
public sealed class RnnException : Exception
{
    internal RnnException(Status status, string? message) : base(message) => Status = status;

    /// <summary>The kind of failure.</summary>
    public Status Status { get; }
}
