import { codeOf, int64, invalid, memberOf, wrongType } from "./arguments.js";
import { ElementType } from "./constants.js";
import { ARRAY_TYPES, asElements, type Elements, type NdArray, type Values } from "./elements.js";
import type { Address } from "./exports.js";
import { TENSOR_COUNT, TENSOR_RANK, TENSOR_TYPE } from "./keys.js";
import { Adopted, Resource, using } from "./resource.js";
import { runtime } from "./runtime.js";

function create(shape: readonly number[], type: ElementType): Address {
    const r = runtime();
    if (!Array.isArray(shape)) throw wrongType("shape", shape, "an array of sizes");
    const code = codeOf("type", ElementType, type);
    return r.borrowing((copies) => {
        const sizes = copies.shape(Array.from(shape, (size: number) => int64("a size", size)));
        return r.address(r.c.rnn_tensor_create(r.engine, code, sizes, shape.length, r.result));
    });
}

/**
 * A dense array in the module's memory, which a port reads or writes where it lies.
 * Only `dispose` frees it, since a view of its data may outlive the object.
 */
export class Tensor<Type extends ElementType = "f32"> extends Resource {
    readonly type: Type;
    readonly shape: readonly number[];
    #data?: Elements[Type];
    #generation = 0;

    /** Filled with zeros. */
    constructor(shape: readonly number[], type?: Type);
    /** @internal */
    constructor(made: Adopted);
    constructor(shape: readonly number[] | Adopted, type: ElementType = "f32") {
        const r = runtime();
        const handle = shape instanceof Adopted ? shape.handle : create(shape, type);
        super("tensor", handle, () => r.c.rnn_tensor_destroy(handle), false);
        const rank = this.#query(TENSOR_RANK);
        this.type = memberOf(ElementType, this.#query(TENSOR_TYPE)) as Type;
        this.shape = Object.freeze(
            r.shape(rank, (sizes) => r.c.rnn_tensor_get_shape(handle, sizes, rank)),
        );
    }

    /** A copy of the values. For f16 and bf16 they are the bits. */
    static from<Type extends ElementType = "f32">(
        { data, shape }: NdArray<Values>,
        type: Type = "f32" as Type,
    ): Tensor<Type> {
        codeOf("type", ElementType, type);
        let elements = asElements("data", data, type);
        // The new tensor may make the memory grow.
        if (elements.buffer === runtime().bytes.buffer)
            elements = elements.slice() as Elements[Type];
        const tensor = new Tensor(shape, type);
        const count = tensor.data.length;
        if (elements.length !== count) {
            tensor.dispose();
            throw invalid(
                `data has ${elements.length} elements, but the shape [${shape.join(", ")}] takes ${count}`,
            );
        }
        tensor.data.set(elements as never);
        return tensor;
    }

    /**
     * A view of its elements. Read this again at each use: a view is emptied when the module's
     * memory grows, and must not be used after `dispose`.
     */
    get data(): Elements[Type] {
        const handle = this.handle;
        const r = runtime();
        if (this.#data === undefined || this.#generation !== r.generation) {
            const first = r.address(r.c.rnn_tensor_get_data(handle, r.result));
            const count = this.#query(TENSOR_COUNT);
            this.#data = new ARRAY_TYPES[this.type](r.bytes.buffer, first, count) as Elements[Type];
            this.#generation = r.generation;
        }
        return this.#data;
    }

    /** A copy in JavaScript's own memory. That of f16 or bf16 is a Float32Array. */
    toArray(): NdArray {
        if (this.type !== "f16" && this.type !== "bf16")
            return { data: this.data.slice(), shape: [...this.shape] };
        const r = runtime();
        return using(new Tensor(this.shape), (floats) => {
            r.check(r.c.rnn_tensor_copy(this.handle, floats.handle));
            return floats.toArray();
        });
    }

    #query(key: number): number {
        const r = runtime();
        return r.integer(r.c.rnn_tensor_query(this.handle, key, r.result));
    }
}

export type AnyTensor = Tensor<ElementType>;

/** @internal */
export function handleOf(name: string, tensor: AnyTensor): Address {
    if (!(tensor instanceof Tensor)) throw wrongType(name, tensor, "a Tensor");
    return tensor.handle;
}
