// A model's named inputs and outputs, and the values that they take.
import { invalid, memberOf, wrongType } from "./arguments.js";
import { ElementType, PortSide, Status } from "./constants.js";
import { asElements, isArray, type NdArray, type Values } from "./elements.js";
import type { Address } from "./exports.js";
import * as keys from "./keys.js";
import { runtime } from "./runtime.js";
import { Tensor, type AnyTensor } from "./tensor.js";

/** null stands for a size that the model leaves open, or for the whole shape. */
export type PortShape = readonly (number | null)[] | null;

export interface Port {
    readonly name: string;
    /** null if no tensor has that type, as for ONNX's uint16. */
    readonly type: ElementType | null;
    readonly shape: PortShape;
    /** Its partner on the other side, if the two are a state. */
    readonly carriedWith: string | null;
    /** Those that were set for an input. */
    readonly stepAxis: number | null;
    readonly rowAxis: number | null;
}

/** Where a stream's output has its steps and its rows. */
export interface StreamOutput {
    /** null if it is of the whole stream so far, as a final state is. */
    readonly stepAxis: number | null;
    readonly rowAxis: number | null;
    /** For each `Session.stepMultiple` of the inputs. */
    readonly steps: number;
    /** That a whole run has beyond those; negative for fewer. */
    readonly extraSteps: number;
}

/** @internal */
export function orNull(value: number): number | null {
    return value < 0 ? null : value;
}

/** @internal */
export function readPorts(model: Address, side: number): readonly Port[] {
    const r = runtime();
    const otherSide = side === PortSide.input_port ? PortSide.output_port : PortSide.input_port;
    const nameOf = (its: number, index: number) =>
        r.text(r.c.rnn_model_get_port_name(model, its, index, r.result));

    function read(index: number): Port {
        const ask = (key: number) => r.c.rnn_model_query_port(model, side, index, key, r.result);
        const rank = r.integer(ask(keys.PORT_RANK));
        const readSizes = (sizes: Address) =>
            r.c.rnn_model_get_port_shape(model, side, index, sizes, rank);
        const partner = r.integer(ask(keys.PORT_CARRIED_WITH));
        const status = ask(keys.PORT_TYPE);
        return Object.freeze({
            type: status === Status.unsupported ? null : memberOf(ElementType, r.integer(status)),
            name: nameOf(side, index),
            shape: rank < 0 ? null : Object.freeze(r.shape(rank, readSizes).map(orNull)),
            carriedWith: partner < 0 ? null : nameOf(otherSide, partner),
            stepAxis: orNull(r.integer(ask(keys.PORT_STEP_AXIS))),
            rowAxis: orNull(r.integer(ask(keys.PORT_ROW_AXIS))),
        });
    }

    const length = r.integer(r.c.rnn_model_get_port_count(model, side, r.result));
    return Object.freeze(Array.from({ length }, (_, index) => read(index)));
}

/** @internal The type of a port's arrays. JavaScript's floats of every width go in as f32. */
export function arrayTypeFor({ type }: Port): ElementType {
    return type === null || type === "f16" || type === "bf16" ? "f32" : type;
}

function shapeFor(port: Port, count: number): readonly number[] {
    const { name, shape } = port;
    if (shape === null || shape.filter((size) => size === null).length > 1)
        throw invalid(
            `the input "${name}" has several sizes that the model leaves open; give it as { data, shape }`,
        );
    const fixed = shape.reduce<number>((product, size) => product * (size ?? 1), 1);
    if (shape.includes(null) ? count % fixed !== 0 : count !== fixed)
        throw invalid(
            `the input "${name}" has ${count} elements, which do not fill its shape ` +
                `[${shape.map((size) => size ?? "?").join(", ")}]`,
        );
    return shape.map((size) => size ?? count / fixed);
}

/** @internal A new tensor. Values alone take the port's shape, if that leaves no choice. */
export function tensorFor(port: Port, value: Values | NdArray<Values>): AnyTensor {
    const name = `the input "${port.name}"`;
    if (!isArray(value) && !isArray((value as typeof value | undefined)?.data))
        throw wrongType(name, value, "an array, or { data, shape }");
    const { data, shape } = isArray(value)
        ? { data: value, shape: shapeFor(port, value.length) }
        : value;
    const type = arrayTypeFor(port);
    return Tensor.from({ data: asElements(name, data, type), shape }, type);
}
