using System.Runtime.InteropServices;

/// <summary>What a program with OpenCL objects of its own would call.</summary>
internal static class Driver
{
    public const ulong ReadWriteCopy = 1 | 32;
    public const uint ExecutionStatus = 0x11D3;
    public const int Complete = 0, Submitted = 2;
    private const string Loader = "libOpenCL.so.1";

    [DllImport(Loader)]
    public static extern nint clCreateContext(
        nint properties, uint count, in nint devices, nint notify, nint user, nint status);

    [DllImport(Loader)]
    public static extern nint clCreateCommandQueue(
        nint context, nint device, ulong properties, nint status);

    [DllImport(Loader)]
    public static extern nint clCreateBuffer(
        nint context, ulong flags, nint bytes, float[] data, nint status);

    [DllImport(Loader)]
    public static extern int clEnqueueReadBuffer(nint queue, nint buffer, bool isBlocking,
        nint offset, nint bytes, [Out] float[] data, uint waitCount, nint wait, nint done);

    [DllImport(Loader)]
    public static extern nint clCreateUserEvent(nint context, nint status);

    [DllImport(Loader)]
    public static extern int clSetUserEventStatus(nint gate, int status);

    [DllImport(Loader)]
    public static extern int clGetEventInfo(
        nint done, uint key, nint bytes, out int value, nint bytesGiven);

    [DllImport(Loader)]
    public static extern int clWaitForEvents(uint count, in nint events);

    [DllImport(Loader)]
    public static extern int clReleaseEvent(nint done);
}
