import { asBytes, codeOf, int32, int64, memberOf, real } from "./arguments.js";
import {
    Activation,
    Cell,
    Convention,
    Direction,
    LayerOption,
    Precision,
    Role,
} from "./constants.js";
import { asElements, type Values } from "./elements.js";
import type { Exports } from "./exports.js";
import { files } from "./host.js";
import * as keys from "./keys.js";
import { readLayer, type Layer } from "./layer.js";
import { ModelPorts } from "./model-ports.js";
import { Adopted } from "./resource.js";
import { runtime } from "./runtime.js";

export interface LoadOptions {
    /** A state dict's modules to chain, such as "embed,lstm,head", or an ONNX file's "#0,#1". */
    selection?: string;
    /** The files in which an ONNX model keeps its numbers, by the names that it gives them. */
    externalData?: Readonly<Record<string, Uint8Array | ArrayBuffer>>;
    /** What messages call the file. */
    name?: string;
}

/** The layout and the steps of a call. */
export interface CallFlags {
    /** [batch, steps, width] in place of [steps, batch, width]. */
    batchFirst?: boolean;
    /** The output is [batch, width], from each row's last valid step. */
    lastStep?: boolean;
    /** Likewise, but from the last recurrent layer's final states, as in Keras. */
    finalState?: boolean;
}

export interface WeightsOptions {
    /** 1 for the reverse half of a bidirectional layer. */
    directionIndex?: number;
    /** PyTorch's by default. */
    convention?: Convention;
}

function concatenate(pieces: readonly Uint8Array[]): Uint8Array {
    const whole = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
    let at = 0;
    for (const piece of pieces) {
        whole.set(piece, at);
        at += piece.length;
    }
    return whole;
}

/** A chain of layers or a graph, with its weights. */
export class Model extends ModelPorts {
    /** An empty chain. */
    constructor(inputSize: number);
    /** @internal */
    constructor(made: Adopted);
    constructor(inputSize: number | Adopted) {
        const r = runtime();
        const handle =
            inputSize instanceof Adopted
                ? inputSize.handle
                : r.address(r.c.rnn_model_create(int64("inputSize", inputSize), r.result));
        super("model", handle, () => r.c.rnn_model_destroy(handle));
    }

    /** An empty graph. */
    static graph(): Model {
        const r = runtime();
        return new Model(new Adopted(r.address(r.c.rnn_model_create_graph(r.result))));
    }

    /** Reads the bytes of ONNX, a saved model, a state dict in safetensors, or an audio model. */
    static load(bytes: Uint8Array | ArrayBuffer, options: LoadOptions = {}): Model {
        const { selection = "", externalData = {}, name = "model" } = options;
        const r = runtime();
        try {
            for (const [location, data] of Object.entries(externalData))
                files.lent.set(location, asBytes(`externalData["${location}"]`, data));
            files.lent.set(name, asBytes("bytes", bytes));
            return r.borrowing((copies) => {
                const path = copies.text("name", name);
                const status = r.c.rnn_model_load(
                    path,
                    copies.text("selection", selection),
                    r.result,
                );
                return new Model(new Adopted(r.address(status)));
            });
        } finally {
            files.lent.clear();
        }
    }

    /** The bytes of a safetensors file that the library opens on any platform. */
    save(): Uint8Array {
        try {
            this.change((c, copies) => c.rnn_model_save(this.handle, copies.text("name", "model")));
            return concatenate(files.written);
        } finally {
            files.written.length = 0;
        }
    }

    get inputSize(): number {
        return this.#query(keys.MODEL_INPUT_SIZE);
    }

    get outputSize(): number {
        return this.#query(keys.MODEL_OUTPUT_SIZE);
    }

    /** 0 unless it takes token ids. */
    get vocabularySize(): number {
        return this.#query(keys.MODEL_VOCABULARY_SIZE);
    }

    get usesAttention(): boolean {
        return this.#query(keys.MODEL_USES_ATTENTION) !== 0;
    }

    /** Whether a sequence may be fed in chunks. */
    get forwardOnly(): boolean {
        return this.#query(keys.MODEL_FORWARD_ONLY) !== 0;
    }

    get parameterCount(): number {
        return this.#query(keys.MODEL_PARAMETER_COUNT);
    }

    /** What the weights take in a saved file. */
    get weightBytes(): number {
        return this.#query(keys.MODEL_WEIGHT_BYTES);
    }

    get nodeCount(): number {
        return this.#query(keys.MODEL_NODE_COUNT);
    }

    /** Empty for a graph that is no chain. */
    get layers(): readonly Layer[] {
        const length = this.#query(keys.MODEL_LAYER_COUNT);
        return Object.freeze(Array.from({ length }, (_, layer) => readLayer(this.handle, layer)));
    }

    /** In which it is saved, and planned unless the plan names another. */
    get precision(): Precision {
        return memberOf(Precision, this.#query(keys.MODEL_PRECISION));
    }

    set precision(precision: Precision) {
        this.change((c) =>
            c.rnn_model_set_precision(this.handle, codeOf("precision", Precision, precision)),
        );
    }

    /** What `Session.execute` follows, unless the call names its own. */
    get callFlags(): Readonly<Required<CallFlags>> {
        const flags = this.#query(keys.MODEL_CALL_FLAGS);
        return Object.freeze({
            batchFirst: (flags & keys.BATCH_FIRST) !== 0,
            lastStep: (flags & keys.LAST_STEP) !== 0,
            finalState: (flags & keys.FINAL_STATE) !== 0,
        });
    }

    setCallFlags({ batchFirst, lastStep, finalState }: CallFlags): void {
        const flags =
            (batchFirst ? keys.BATCH_FIRST : 0) |
            (lastStep ? keys.LAST_STEP : 0) |
            (finalState ? keys.FINAL_STATE : 0);
        this.change((c) => c.rnn_model_set_call_flags(this.handle, flags));
    }

    /** A copy of the user's own texts, such as a vocabulary, which are saved with the model. */
    get metadata(): ReadonlyMap<string, string> {
        const r = runtime();
        const entries = Array.from(
            { length: this.#query(keys.MODEL_METADATA_COUNT) },
            (_, index) => {
                const key = r.address(r.c.rnn_model_get_metadata_key(this.handle, index, r.result));
                const value = r.text(r.c.rnn_model_get_metadata(this.handle, key, r.result));
                return [r.textAt(key), value] as const;
            },
        );
        return new Map(entries);
    }

    /** null removes the key. */
    setMetadata(key: string, value: string | null): void {
        this.change((c, copies) =>
            c.rnn_model_set_metadata(
                this.handle,
                copies.text("key", key),
                value === null ? 0 : copies.text("value", value),
            ),
        );
    }

    // Each of these returns the new layer's number.

    addRecurrent(
        cell: Cell,
        hiddenSize: number,
        options: { projectionSize?: number; direction?: Direction } = {},
    ): number {
        const { projectionSize = 0, direction = "forward" } = options;
        return this.#addLayer((c) =>
            c.rnn_model_add_recurrent(
                this.handle,
                codeOf("cell", Cell, cell),
                int64("hiddenSize", hiddenSize),
                int64("projectionSize", projectionSize),
                codeOf("direction", Direction, direction),
            ),
        );
    }

    addDense(outputSize: number, activation: Activation = "identity"): number {
        const code = codeOf("activation", Activation, activation);
        return this.#addLayer((c) =>
            c.rnn_model_add_dense(this.handle, int64("outputSize", outputSize), code),
        );
    }

    addActivation(activation: Activation): number {
        const code = codeOf("activation", Activation, activation);
        return this.#addLayer((c) => c.rnn_model_add_activation(this.handle, code));
    }

    /** A constant scale and shift, and then the activation. */
    addScaling(activation: Activation = "identity"): number {
        const code = codeOf("activation", Activation, activation);
        return this.#addLayer((c) => c.rnn_model_add_scaling(this.handle, code));
    }

    /** Only as the first layer of a model whose input size is 1. */
    addEmbedding(vocabularySize: number, outputSize: number): number {
        return this.#addLayer((c) =>
            c.rnn_model_add_embedding(
                this.handle,
                int64("vocabularySize", vocabularySize),
                int64("outputSize", outputSize),
            ),
        );
    }

    addNormalization(epsilon = 1e-5): number {
        return this.#addLayer((c) =>
            c.rnn_model_add_normalization(this.handle, real("epsilon", epsilon)),
        );
    }

    /** Adds to the last layer's output what went into the last `span` layers. */
    addResidual(span = 1): number {
        return this.#addLayer((c) => c.rnn_model_add_residual(this.handle, int64("span", span)));
    }

    /** For all directions, unless one is named. */
    setLayerOption(
        layer: number,
        option: LayerOption,
        value: number | boolean | Activation,
        { directionIndex = keys.ALL_DIRECTIONS }: { directionIndex?: number } = {},
    ): void {
        const key = codeOf("option", LayerOption, option);
        const number = option.endsWith("activation")
            ? codeOf("value", Activation, value as Activation)
            : real("value", typeof value === "boolean" ? Number(value) : (value as number));
        const side = int32("directionIndex", directionIndex);
        this.change((c) =>
            c.rnn_model_set_layer_option(this.handle, int32("layer", layer), side, key, number),
        );
    }

    getLayerOption(
        layer: number,
        option: LayerOption,
        { directionIndex = keys.ALL_DIRECTIONS }: { directionIndex?: number } = {},
    ): number | Activation {
        const r = runtime();
        const key = codeOf("option", LayerOption, option);
        const side = int32("directionIndex", directionIndex);
        const value = r.double(
            r.c.rnn_model_get_layer_option(this.handle, int32("layer", layer), side, key, r.result),
        );
        return option.endsWith("activation") ? memberOf(Activation, value) : value;
    }

    /** The values are in row-major order, and are copied. */
    setWeights(layer: number, role: Role, values: Values, options: WeightsOptions = {}): void {
        const floats = asElements("values", values, "f32");
        const count = floats.length;
        const place = this.#place(layer, role, options);
        const convention = codeOf("convention", Convention, options.convention ?? "pytorch");
        this.change((c, copies) =>
            c.rnn_model_set_weights(...place, convention, copies.array(floats), count),
        );
    }

    getWeights(layer: number, role: Role, options: WeightsOptions = {}): Float32Array {
        const r = runtime();
        const place = this.#place(layer, role, options);
        const convention = codeOf("convention", Convention, options.convention ?? "pytorch");
        const count = r.integer(
            r.c.rnn_model_query_weights(...place, keys.WEIGHTS_COUNT, r.result),
        );
        return r.borrowing((copies) => {
            const data = copies.room(4 * count);
            r.check(r.c.rnn_model_get_weights(...place, convention, data, count));
            return r.floats.slice(data / 4, data / 4 + count);
        });
    }

    hasWeights(layer: number, role: Role, options: { directionIndex?: number } = {}): boolean {
        const r = runtime();
        const place = this.#place(layer, role, options);
        return (
            r.integer(r.c.rnn_model_query_weights(...place, keys.WEIGHTS_ARE_SET, r.result)) !== 0
        );
    }

    /** Draws every matrix and bias as PyTorch does for a new module. */
    initializeWeights(seed = 0): void {
        this.change((c) => c.rnn_model_initialize_weights(this.handle, int64("seed", seed)));
    }

    #place(layer: number, role: Role, { directionIndex = 0 }: WeightsOptions) {
        return [
            this.handle,
            int32("layer", layer),
            int32("directionIndex", directionIndex),
            codeOf("role", Role, role),
        ] as const;
    }

    #addLayer(add: (c: Exports) => number): number {
        this.change(add);
        return this.#query(keys.MODEL_LAYER_COUNT) - 1;
    }

    #query(key: number): number {
        const r = runtime();
        return r.integer(r.c.rnn_model_query(this.handle, key, r.result));
    }
}
