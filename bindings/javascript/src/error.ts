import type { Status } from "./constants.js";

/** A refusal, with the library's message. An argument of the wrong type is a TypeError instead. */
export class RnnError extends Error {
    override name = "RnnError";

    constructor(
        readonly status: Exclude<Status, "ok">,
        message: string,
    ) {
        super(message);
    }
}
