namespace RnnC;

/// <summary>How a call ended.</summary>
public enum Status
{
    /// <summary>Success. No exception has this status.</summary>
    Ok = Native.RNN_OK,
    /// <summary>An argument was not what the call expects.</summary>
    InvalidArgument = Native.RNN_INVALID_ARGUMENT,
    /// <summary>The engine or the plan cannot do this.</summary>
    Unsupported = Native.RNN_UNSUPPORTED,
    /// <summary>Native memory ran out.</summary>
    OutOfMemory = Native.RNN_OUT_OF_MEMORY,
    /// <summary>A size is past one of the library's limits.</summary>
    LimitExceeded = Native.RNN_LIMIT_EXCEEDED,
    /// <summary>The file is not a model that can be read.</summary>
    BadFile = Native.RNN_BAD_FILE,
    /// <summary>The system could not read or write a file.</summary>
    IOError = Native.RNN_IO_ERROR,
    /// <summary>The device or its driver failed.</summary>
    DeviceError = Native.RNN_DEVICE_ERROR,
    /// <summary>A fault in the library.</summary>
    InternalError = Native.RNN_INTERNAL_ERROR,
    /// <summary>The calls before this one have not prepared for it.</summary>
    InvalidState = Native.RNN_INVALID_STATE,
    /// <summary>Another thread is using the object.</summary>
    Busy = Native.RNN_BUSY,
    /// <summary>Gradients, a loss or weights are NaN or infinite, or would be.</summary>
    NotFinite = Native.RNN_NOT_FINITE,
}
