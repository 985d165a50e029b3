// What the entry points for Node and for browsers share.
export type {
    Activation,
    Cell,
    Convention,
    Direction,
    ElementType,
    LayerKind,
    LayerOption,
    Precision,
    Role,
    Status,
} from "./constants.js";
export {
    crfDecode,
    ctcDecode,
    type CrfOptions,
    type CtcOptions,
    type DecodeOptions,
    type Hypothesis,
} from "./decoding.js";
export type { Elements, NdArray, Values } from "./elements.js";
export { RnnError } from "./error.js";
export type { Layer } from "./layer.js";
export { Model, type CallFlags, type LoadOptions, type WeightsOptions } from "./model.js";
export type { Attributes, Names } from "./node-text.js";
export { Plan, type PlanOptions } from "./plan.js";
export type { Port, PortShape, StreamOutput } from "./port.js";
export { initializeSync, memoryBytes, version } from "./runtime.js";
export { Session, type ExecuteOptions } from "./session.js";
export type { RunOptions } from "./session-ports.js";
export type { BeamOptions, GenerateOptions, Sampling } from "./session-tokens.js";
export { Tensor } from "./tensor.js";
