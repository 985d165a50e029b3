package rnnc;

/**
 * Says that a code stands for (code - shift) / scale.
 *
 * @param type the type of the codes
 * @param scale the codes per unit
 * @param shift the code of zero
 */
public record Quantization(ElementType type, double scale, double shift) {}
