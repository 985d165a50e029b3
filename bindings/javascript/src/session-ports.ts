// The part of Session that runs a model through its ports, and holds the states that it carries.
import { invalid, wrongType } from "./arguments.js";
import { Status } from "./constants.js";
import { asElements, type NdArray, type Values } from "./elements.js";
import type { Address } from "./exports.js";
import * as keys from "./keys.js";
import type { Plan } from "./plan.js";
import { arrayTypeFor, orNull, tensorFor, type Port, type StreamOutput } from "./port.js";
import { Adopted, using } from "./resource.js";
import { runtime } from "./runtime.js";
import { SessionStates } from "./session-states.js";
import { handleOf, Tensor, type AnyTensor } from "./tensor.js";

export interface RunOptions {
    /** Start from the session's states, and not from the initial ones. */
    continued?: boolean;
    /** One for each row. Past its length, a row stands still. */
    lengths?: Int32Array | readonly number[];
    /** The stream has ended, and its late outputs follow. The steps are counted, but not read. */
    flush?: boolean;
}

/** @internal A default of `{}` would be allocated in each call. */
export const NO_OPTIONS = Object.freeze({});

interface Binding {
    readonly port: Port;
    /** In the module's memory, so that binding allocates nothing. */
    readonly name: Address;
    isBound: boolean;
}

function find(bindings: Map<string, Binding>, side: string, name: string): Binding {
    const binding = bindings.get(name);
    if (binding === undefined)
        throw invalid(
            `the model has no ${side} ${JSON.stringify(name)}; it has ${JSON.stringify([...bindings.keys()])}`,
        );
    return binding;
}

export abstract class SessionPorts extends SessionStates {
    readonly #inputs: Map<string, Binding>;
    readonly #outputs: Map<string, Binding>;
    readonly #setShapes = new Map<string, readonly number[]>();

    protected constructor(plan: Plan) {
        super(plan);
        const bindingsOf = (ports: readonly Port[]) =>
            new Map(
                ports.map((port) => [
                    port.name,
                    { port, name: this.kept.text("a port's name", port.name), isBound: false },
                ]),
            );
        this.#inputs = bindingsOf(plan.inputs);
        this.#outputs = bindingsOf(plan.outputs);
    }

    /**
     * Runs on copies of these inputs, and returns new arrays for the outputs that are neither
     * carried nor bound. An input that is left out keeps its binding; the others end up unbound.
     * An array needs no shape if its port leaves at most one size open.
     */
    run(
        inputs: Readonly<Record<string, Values | NdArray<Values>>>,
        options: RunOptions = NO_OPTIONS,
    ): Record<string, NdArray> {
        if (typeof inputs !== "object" || inputs === null)
            throw wrongType("inputs", inputs, "an object with a value for each input");
        const bound: string[] = [];
        const unbind = () => bound.forEach((name) => this.bindInput(name, null));
        let outputs: Record<string, NdArray>;
        try {
            for (const [name, value] of Object.entries(inputs)) {
                const { port } = find(this.#inputs, "input", name);
                if (value instanceof Tensor) this.bindInput(name, value as AnyTensor);
                else using(tensorFor(port, value), (tensor) => this.bindInput(name, tensor));
                bound.push(name);
            }
            this.runBound(options);
            const wanted = [...this.#outputs].filter(
                ([, { port, isBound }]) => port.carriedWith === null && !isBound,
            );
            outputs = Object.fromEntries(
                wanted.map(([name]) => [
                    name,
                    using(this.copyOutput(name), (copy) => copy.toArray()),
                ]),
            );
        } catch (error) {
            try {
                unbind();
            } catch {
                // A trap leaves the session busy, and that refusal must not hide it.
            }
            throw error;
        }
        unbind();
        return outputs;
    }

    /** Every run reads the tensor until another, or null, is bound. The session keeps it alive. */
    bindInput(name: string, tensor: AnyTensor | null): void {
        const r = runtime();
        const binding = find(this.#inputs, "input", name);
        const handle = tensor === null ? 0 : handleOf("tensor", tensor);
        r.check(r.c.rnn_session_bind_input(this.handle, binding.name, handle));
    }

    /** Every run writes the tensor, which may be an input's too, until another, or null, is bound. */
    bindOutput(name: string, tensor: AnyTensor | null): void {
        const r = runtime();
        const binding = find(this.#outputs, "output", name);
        const handle = tensor === null ? 0 : handleOf("tensor", tensor);
        r.check(r.c.rnn_session_bind_output(this.handle, binding.name, handle));
        binding.isBound = tensor !== null;
    }

    /** Does now what the first run on the bound inputs would have to, and changes no state. */
    prepare(): void {
        const r = runtime();
        r.check(r.c.rnn_session_prepare(this.handle));
    }

    /** Runs on the bound tensors. After `prepare` it allocates nothing while their shapes stay. */
    runBound(options: RunOptions = NO_OPTIONS): void {
        const r = runtime();
        r.check(r.c.rnn_session_run(this.handle, this.takeRunOptions(options)));
    }

    /**
     * A new tensor with what the last run gave an output that was not bound. After `prepare` it
     * holds zeros in the shape that the next run will give, and so is fit to be bound.
     */
    copyOutput(name: string): AnyTensor {
        const r = runtime();
        const binding = find(this.#outputs, "output", name);
        const status = r.c.rnn_session_copy_output(this.handle, binding.name, r.result);
        return new Tensor(new Adopted(r.address(status)));
    }

    /** Where an output has its steps and rows, once the session has been prepared or has run. */
    getStreamOutput(name: string): StreamOutput {
        const r = runtime();
        const binding = find(this.#outputs, "output", name);
        const query = (key: number) =>
            r.integer(r.c.rnn_session_query_output(this.handle, binding.name, key, r.result));
        return {
            stepAxis: orNull(query(keys.OUTPUT_STEP_AXIS)),
            rowAxis: orNull(query(keys.OUTPUT_ROW_AXIS)),
            steps: query(keys.OUTPUT_STEPS),
            extraSteps: query(keys.OUTPUT_EXTRA_STEPS),
        };
    }

    /** Copies a state, by its input's name. The next run must then be continued. */
    setCarried(input: string, value: Values | NdArray<Values>): void {
        const r = runtime();
        const { port, name } = find(this.#inputs, "input", input);
        using(tensorFor(port, value), (tensor) => {
            r.check(r.c.rnn_session_set_carried(this.handle, name, tensor.handle));
            this.#setShapes.set(input, tensor.shape);
        });
    }

    /** A copy of a state, by its input's name. */
    getCarried(input: string): NdArray {
        const r = runtime();
        const { port, name } = find(this.#inputs, "input", input);
        const partner = port.carriedWith;
        if (partner === null) throw invalid(`the input "${input}" is not carried`);
        const read = (tensor: AnyTensor) =>
            r.c.rnn_session_get_carried(this.handle, name, tensor.handle);

        // The library does not say a state's shape. It is the one with which the state starts, or
        // else the one that the last run gave it.
        const shape = [...(this.#setShapes.get(input) ?? port.shape ?? [])].map(
            (size) => size ?? 1,
        );
        if (port.rowAxis !== null && this.batch !== 0) shape[port.rowAxis] = this.batch;
        const asStarted = using(new Tensor(shape, arrayTypeFor(port)), (tensor) => {
            const status = read(tensor);
            if (status === Status.invalid_argument) return null;
            r.check(status);
            return tensor.toArray();
        });
        return (
            asStarted ??
            using(this.copyOutput(partner), (tensor) => {
                r.check(read(tensor));
                return tensor.toArray();
            })
        );
    }

    /** @internal Hands over the lengths, and returns the flags. */
    protected takeRunOptions({ continued, lengths, flush }: RunOptions): number {
        const flags = (continued ? keys.CONTINUE : 0) | (flush ? keys.FLUSH : 0);
        if (lengths === undefined) return flags;
        const r = runtime();
        const { handle } = this;
        const integers = asElements("lengths", lengths, "s32");
        const count = integers.length;
        r.check(r.c.rnn_session_set_lengths(handle, this.settings.write(integers), count));
        return flags | keys.USE_LENGTHS;
    }
}
