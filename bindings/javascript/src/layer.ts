import { memberOf } from "./arguments.js";
import { Cell, Direction, LayerKind } from "./constants.js";
import type { Address } from "./exports.js";
import * as keys from "./keys.js";
import { runtime } from "./runtime.js";

/** The sizes of one layer of a chain. What the layer lacks is 0 or null. */
export interface Layer {
    readonly kind: LayerKind;
    /** What each direction reads. */
    readonly inputSize: number;
    readonly outputSize: number;
    readonly directionCount: number;
    readonly cell: Cell | null;
    readonly direction: Direction | null;
    readonly hiddenSize: number;
    readonly projectionSize: number;
    /** For each direction and row. */
    readonly hiddenStateSize: number;
    readonly cellStateSize: number;
    /** The layers that a residual one goes round. */
    readonly span: number;
}

/** @internal */
export function readLayer(model: Address, layer: number): Layer {
    const r = runtime();
    const query = (key: number) =>
        r.integer(r.c.rnn_model_query_layer(model, layer, key, r.result));
    const kind = memberOf(LayerKind, query(keys.LAYER_KIND));
    return Object.freeze({
        kind,
        inputSize: query(keys.LAYER_INPUT_SIZE),
        outputSize: query(keys.LAYER_OUTPUT_SIZE),
        directionCount: query(keys.LAYER_DIRECTION_COUNT),
        cell: kind === "recurrent" ? memberOf(Cell, query(keys.LAYER_CELL)) : null,
        direction: kind === "recurrent" ? memberOf(Direction, query(keys.LAYER_DIRECTION)) : null,
        hiddenSize: query(keys.LAYER_HIDDEN_SIZE),
        projectionSize: query(keys.LAYER_PROJECTION_SIZE),
        hiddenStateSize: query(keys.LAYER_HIDDEN_STATE_SIZE),
        cellStateSize: query(keys.LAYER_CELL_STATE_SIZE),
        span: query(keys.LAYER_SPAN),
    });
}
