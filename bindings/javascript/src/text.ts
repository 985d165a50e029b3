// UTF-8 by way of the functions for URIs, since an AudioWorklet has no TextEncoder or TextDecoder.
// A name in a file may hold bytes that are no UTF-8. As in Python, each becomes one of the lone
// surrogates from U+DC80 on, so that the name can be given back.
import { invalid, wrongType } from "./arguments.js";

const STRAY_BYTES = 0xdc00;

/** With a zero at its end. */
export function encode(name: string, text: string): Uint8Array {
    if (typeof text !== "string") throw wrongType(name, text, "a string");
    const bytes: number[] = [];
    for (const character of text) {
        const code = character.codePointAt(0) ?? 0;
        if (code >= STRAY_BYTES + 0x80 && code <= STRAY_BYTES + 0xff)
            bytes.push(code - STRAY_BYTES);
        else if (code === 0 || (code >= 0xd800 && code <= 0xdfff))
            throw invalid(`${name} holds a NUL or half a surrogate pair; expected Unicode text`);
        else if (code < 0x80) bytes.push(code);
        else
            for (const digits of encodeURIComponent(character).split("%").slice(1))
                bytes.push(parseInt(digits, 16));
    }
    bytes.push(0);
    return Uint8Array.from(bytes);
}

/** The text from `start` to the next zero. */
export function decode(bytes: Uint8Array, start: number): string {
    let text = "";
    for (let at = start; bytes[at];) {
        const first = bytes[at];
        if (first < 0x80) {
            text += String.fromCharCode(first);
            at++;
            continue;
        }
        const length = Math.clz32(~first << 24); // its leading ones
        const escapes = Array.from(
            bytes.subarray(at, at + length),
            (byte) => `%${byte.toString(16).padStart(2, "0")}`,
        );
        try {
            text += decodeURIComponent(escapes.join(""));
            at += length;
        } catch {
            text += String.fromCharCode(STRAY_BYTES + first);
            at++;
        }
    }
    return text;
}
