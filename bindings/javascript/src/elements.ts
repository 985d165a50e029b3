// The typed arrays that hold each type of element, and other values turned into those.
import { invalid, wrongType } from "./arguments.js";
import type { ElementType } from "./constants.js";

/** The array for each type. Those of f16 and bf16 hold their bits. */
export interface Elements {
    f32: Float32Array;
    bf16: Uint16Array;
    f16: Uint16Array;
    u8: Uint8Array;
    s8: Int8Array;
    s16: Int16Array;
    s32: Int32Array;
    s64: BigInt64Array;
    bool: Uint8Array;
}

/** Any typed or plain array of numbers, in row-major order. */
export type Values = ArrayLike<number> | ArrayLike<bigint> | ArrayLike<boolean>;

/** Values with their shape. */
export interface NdArray<Data extends Values = Elements[ElementType]> {
    data: Data;
    shape: readonly number[];
}

export const ARRAY_TYPES = {
    f32: Float32Array,
    bf16: Uint16Array,
    f16: Uint16Array,
    u8: Uint8Array,
    s8: Int8Array,
    s16: Int16Array,
    s32: Int32Array,
    s64: BigInt64Array,
    bool: Uint8Array,
} as const;

/** That of a typed array from any realm, or else undefined. */
export function arrayTypeOf(values: unknown): string | undefined {
    return ArrayBuffer.isView(values) ? (values as Uint8Array)[Symbol.toStringTag] : undefined;
}

export function isArray(values: unknown): values is Values {
    return Array.isArray(values) || (ArrayBuffer.isView(values) && "length" in values);
}

/** The values themselves if they have that type, or else a copy. No integer is rounded or wrapped. */
export function asElements<Type extends ElementType>(
    name: string,
    values: Values,
    type: Type,
): Elements[Type] {
    // This function has no closure, whose context would be allocated in every frame.
    if (arrayTypeOf(values) === ARRAY_TYPES[type].name && type !== "bool")
        return values as Elements[Type];
    if (!isArray(values)) throw wrongType(name, values, "an array of numbers");
    const elements = new ARRAY_TYPES[type](values.length);
    for (let at = 0; at < values.length; at++) {
        const value = values[at];
        if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean")
            throw wrongType(`${name}[${at}]`, value, "a number, in a flat array");
        const isWhole = typeof value !== "number" || Number.isInteger(value);
        elements[at] = type === "s64" ? BigInt(isWhole ? value : 0) : Number(value);
        const fits = elements[at] == value && (type !== "bool" || elements[at] <= 1);
        if (type !== "f32" && !fits)
            throw invalid(`${name}[${at}] is ${value}, which ${type} does not hold`);
    }
    return elements as Elements[Type];
}
