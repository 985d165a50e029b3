// WebAssembly turns any value into a number without complaint, so each is checked before it crosses.
import { RnnError } from "./error.js";

export function wrongType(name: string, value: unknown, expected: string): TypeError {
    const type = (value as object | undefined)?.constructor?.name;
    return new TypeError(
        `${name} is ${type === undefined ? String(value) : `of type ${type}`}; expected ${expected}`,
    );
}

export function invalid(message: string): RnnError {
    return new RnnError("invalid_argument", message);
}

export function real(name: string, value: number): number {
    if (typeof value !== "number") throw wrongType(name, value, "a number");
    return value;
}

export function int64(name: string, value: number): number {
    if (!Number.isSafeInteger(real(name, value)))
        throw invalid(`${name} is ${value}; expected a whole number below 2^53`);
    return value;
}

export function int32(name: string, value: number): number {
    if (real(name, value) !== (value | 0))
        throw invalid(`${name} is ${value}; expected a whole number of 32 bits`);
    return value;
}

export function asBytes(name: string, bytes: Uint8Array | ArrayBuffer): Uint8Array {
    // `instanceof` fails for an array from another realm, such as a test runner's or a frame's.
    const type = (bytes as typeof bytes | undefined)?.[Symbol.toStringTag];
    if (type === "Uint8Array") return bytes as Uint8Array;
    if (type === "ArrayBuffer") return new Uint8Array(bytes);
    throw wrongType(name, bytes, "a Uint8Array or an ArrayBuffer");
}

/** The number of an enumeration's member. */
export function codeOf<Name extends string>(
    name: string,
    members: Record<Name, number>,
    member: Name,
): number {
    if (!Object.hasOwn(members, member))
        throw invalid(
            `${name} is ${JSON.stringify(member)}; expected one of ${Object.keys(members).join(", ")}`,
        );
    return members[member];
}

export function memberOf<Name extends string>(members: Record<Name, number>, code: number): Name {
    const member = (Object.keys(members) as Name[]).find((name) => members[name] === code);
    if (member === undefined) throw new RnnError("internal_error", `${code} is no known constant`);
    return member;
}
