namespace RnnC;

/// <summary>A family of devices.</summary>
public enum EngineKind
{
    /// <summary>The processor.</summary>
    Cpu = Native.RNN_ENGINE_CPU,
    /// <summary>An OpenCL device.</summary>
    OpenCL = Native.RNN_ENGINE_OPENCL,
}

/// <summary>A family of instruction sets, with whichever of its extensions the processor has.</summary>
public enum Isa
{
    /// <summary>The widest that the processor has and the library was tested on.</summary>
    Best = Native.RNN_ISA_BEST,
    /// <summary>Plain compiled code, for any processor.</summary>
    Portable = Native.RNN_ISA_PORTABLE,
    /// <summary>AVX2.</summary>
    Avx2 = Native.RNN_ISA_AVX2,
    /// <summary>AVX-512.</summary>
    Avx512 = Native.RNN_ISA_AVX512,
    /// <summary>AMX. Do not ask for it: .NET's signal stacks are too small for its registers.</summary>
    Amx = Native.RNN_ISA_AMX,
}

/// <summary>The number format of matrices and their products. All else is always in f32.</summary>
public enum Precision
{
    /// <summary>32-bit floats.</summary>
    F32 = Native.RNN_F32,
    /// <summary>Brain floats. It also trains.</summary>
    BF16 = Native.RNN_BF16,
    /// <summary>Half floats. It also trains.</summary>
    F16 = Native.RNN_F16,
    /// <summary>8-bit integers, with scales that the library finds.</summary>
    Int8 = Native.RNN_INT8,
    /// <summary>16-bit integers, with scales that the library finds.</summary>
    Int16 = Native.RNN_INT16,
    /// <summary>8-bit integers, with the model's fixed scales, as in oneDNN.</summary>
    StaticInt8 = Native.RNN_STATIC_INT8,
}

/// <summary>What a tensor holds. A code is round(scale x + shift), saturated.</summary>
public enum ElementType
{
    /// <summary>32-bit floats.</summary>
    F32 = Native.RNN_TYPE_F32,
    /// <summary>Brain floats.</summary>
    BF16 = Native.RNN_TYPE_BF16,
    /// <summary>Half floats.</summary>
    F16 = Native.RNN_TYPE_F16,
    /// <summary>Unsigned 8-bit codes.</summary>
    U8 = Native.RNN_TYPE_U8,
    /// <summary>Signed 8-bit codes.</summary>
    S8 = Native.RNN_TYPE_S8,
    /// <summary>Signed 16-bit codes.</summary>
    S16 = Native.RNN_TYPE_S16,
    /// <summary>Token ids.</summary>
    S32 = Native.RNN_TYPE_S32,
}
