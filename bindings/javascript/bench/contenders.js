// Each contender loads a published model, and gives `call(index)`, which returns the outputs of that
// call. Both copy the inputs in and the outputs out, and carry the states from call to call.
import * as ort from "onnxruntime-web";
import { initialize, Model, Plan, Session, Tensor } from "../dist/node.js";

export async function ours({ bytes, carry, calls }) {
    await initialize();
    const model = Model.load(bytes);
    for (const [input, output] of Object.entries(carry)) model.carry(output, input);
    const session = new Session(new Plan(model));
    const notCarried = (ports) => ports.filter(({ carriedWith }) => carriedWith === null);
    const inputs = notCarried(model.inputs).map(({ name, type }) => {
        const tensor = Tensor.from(calls[0].inputs[name], type);
        session.bindInput(name, tensor);
        return { name, tensor };
    });
    session.prepare();
    const outputs = notCarried(model.outputs).map(({ name }) => {
        const tensor = session.copyOutput(name);
        session.bindOutput(name, tensor);
        return { name, tensor };
    });
    const results = Object.fromEntries(outputs.map(({ name, tensor }) => [name, tensor.toArray()]));
    const options = { continued: true };
    return {
        reset: () => session.reset(),
        call(index) {
            for (const { name, tensor } of inputs) tensor.data.set(calls[index].inputs[name].data);
            session.runBound(options);
            for (const { name, tensor } of outputs) results[name].data.set(tensor.data);
            return results;
        },
    };
}

const ORT_TYPES = {
    Float32Array: "float32",
    Int32Array: "int32",
    BigInt64Array: "int64",
    Uint8Array: "bool",
};
const ortTensor = ({ data, shape }) =>
    new ort.Tensor(ORT_TYPES[data.constructor.name], data, shape);

export async function onnxRuntime({ bytes, carry, calls, finalStates }) {
    ort.env.wasm.numThreads = 1;
    const options = {
        executionProviders: ["wasm"],
        graphOptimizationLevel: "all",
        logSeverityLevel: 3,
    };
    const session = await ort.InferenceSession.create(bytes, options);
    const feeds = calls.map(({ inputs }) =>
        Object.fromEntries(Object.entries(inputs).map(([name, array]) => [name, ortTensor(array)])),
    );
    const pairs = Object.entries(carry);
    const states = {};
    return {
        reset() {
            for (const [input] of pairs) {
                const { data, shape } = finalStates[input];
                states[input] = ortTensor({ data: data.slice().fill(0), shape });
            }
        },
        async call(index) {
            const results = await session.run(Object.assign(feeds[index], states));
            for (const [input, output] of pairs) states[input] = results[output];
            return results;
        },
    };
}

export const peerVersion = ort.env.versions.web;
