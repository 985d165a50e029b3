namespace RnnC;

/// <summary>Says that a code stands for (code - shift) / scale.</summary>
/// <param name="Type">The type of the codes.</param>
/// <param name="Scale">The codes per unit.</param>
/// <param name="Shift">The code of zero.</param>
public readonly record struct Quantization(ElementType Type, double Scale, double Shift);
