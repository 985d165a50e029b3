// The part of Model that has ports, and builds graphs.
import { codeOf, int32, int64, wrongType } from "./arguments.js";
import { ElementType, PortSide } from "./constants.js";
import type { NdArray, Values } from "./elements.js";
import type { Exports } from "./exports.js";
import { attributesText, namesText, type Attributes, type Names } from "./node-text.js";
import { readPorts, type Port, type PortShape } from "./port.js";
import { Resource, using } from "./resource.js";
import { runtime, type Copies } from "./runtime.js";
import { Tensor } from "./tensor.js";

export abstract class ModelPorts extends Resource {
    get inputs(): readonly Port[] {
        return readPorts(this.handle, PortSide.input_port);
    }

    get outputs(): readonly Port[] {
        return readPorts(this.handle, PortSide.output_port);
    }

    /** Makes the pair a state: each run reads what the last one wrote. It starts as zeros. */
    carry(output: string, input: string): void {
        this.change((c, copies) =>
            c.rnn_model_carry(
                this.handle,
                copies.text("output", output),
                copies.text("input", input),
            ),
        );
    }

    /** Says that this axis is time. Continued runs are then chunks of one long run. */
    setStepAxis(input: string, axis: number): void {
        this.change((c, copies) =>
            c.rnn_model_set_step_axis(
                this.handle,
                copies.text("input", input),
                int32("axis", axis),
            ),
        );
    }

    /** Says that this axis counts independent rows. */
    setRowAxis(input: string, axis: number): void {
        this.change((c, copies) =>
            c.rnn_model_set_row_axis(this.handle, copies.text("input", input), int32("axis", axis)),
        );
    }

    addInput(name: string, shape: PortShape = null, type: ElementType = "f32"): void {
        this.#addPort(PortSide.input_port, name, shape, type);
    }

    addOutput(name: string, shape: PortShape = null, type: ElementType = "f32"): void {
        this.#addPort(PortSide.output_port, name, shape, type);
    }

    /** The values are copied. Axes, shapes and indices have the type "s64". */
    addConstant(name: string, value: NdArray<Values>, type: ElementType = "f32"): void {
        using(Tensor.from(value, type), (tensor) =>
            this.change((c, copies) =>
                c.rnn_model_add_constant(this.handle, copies.text("name", name), tensor.handle),
            ),
        );
    }

    /** One of ONNX's operators in its newest form, which reads and writes tensors by name. */
    addNode(operator: string, inputs: Names, outputs: Names, attributes: Attributes = {}): void {
        this.change((c, copies) =>
            c.rnn_model_add_node(
                this.handle,
                copies.text("operator", operator),
                copies.text("inputs", namesText("inputs", inputs)),
                copies.text("outputs", namesText("outputs", outputs)),
                copies.text("attributes", attributesText(attributes)),
            ),
        );
    }

    /**
     * Copies a graph or a chain in, as if it were one node. With `eachStep` it runs once for each
     * index of a further first axis.
     */
    addModel(
        part: ModelPorts,
        name: string,
        inputs: Names,
        outputs: Names,
        { eachStep = false } = {},
    ): void {
        if (!(part instanceof ModelPorts)) throw wrongType("part", part, "a Model");
        this.change((c, copies) =>
            c.rnn_model_add_model(
                this.handle,
                part.handle,
                copies.text("name", name),
                copies.text("inputs", namesText("inputs", inputs)),
                copies.text("outputs", namesText("outputs", outputs)),
                eachStep ? 1 : 0,
            ),
        );
    }

    /** @internal `call` returns a status. */
    protected change(call: (c: Exports, copies: Copies) => number): void {
        const r = runtime();
        r.borrowing((copies) => r.check(call(r.c, copies)));
    }

    #addPort(side: number, name: string, shape: PortShape, type: ElementType): void {
        if (shape !== null && !Array.isArray(shape)) throw wrongType("shape", shape, "an array");
        const sizes = Array.from(shape ?? [], (size: number | null) => int64("a size", size ?? -1));
        this.change((c, copies) =>
            c.rnn_model_add_port(
                this.handle,
                side,
                copies.text("name", name),
                codeOf("type", ElementType, type),
                copies.shape(sizes),
                shape === null ? -1 : sizes.length,
            ),
        );
    }
}
