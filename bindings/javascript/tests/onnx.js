// Writes small ONNX files. A message is a list of [field number, value].
function varint(number) {
    const rest = BigInt(number) >> 7n;
    const low = Number(BigInt(number) & 0x7fn);
    return rest === 0n ? [low] : [low | 0x80, ...varint(rest)];
}

export function message(...fields) {
    const pieces = fields.flatMap(([field, value]) => {
        if (typeof value === "number")
            return [Buffer.from([...varint(field << 3), ...varint(value)])];
        const bytes = Buffer.from(value);
        return [Buffer.from([...varint((field << 3) | 2), ...varint(bytes.length)]), bytes];
    });
    return Buffer.concat(pieces);
}

export function port(name, shape, type = 1) {
    const sizes = message(...shape.map((size) => [1, message([1, size])]));
    return message([1, name], [2, message([1, message([1, type], [2, sizes])])]);
}

export function node(operator, inputs, outputs, attributes = []) {
    const tagged = (field, values) => values.map((value) => [field, value]);
    return message(
        ...tagged(1, inputs),
        ...tagged(2, outputs),
        [4, operator],
        ...tagged(5, attributes),
    );
}

export function externalTensor(name, shape, location) {
    const entry = message([1, "location"], [2, location]);
    return message(...shape.map((size) => [1, size]), [2, 1], [8, name], [13, entry], [14, 1]);
}

export function graph({ nodes, inputs = [], outputs, initializers = [] }) {
    const lists = [
        [1, nodes],
        [5, initializers],
        [11, inputs],
        [12, outputs],
    ];
    return message(...lists.flatMap(([field, list]) => list.map((item) => [field, item])));
}

export const file = (parts) => message([1, 8], [7, graph(parts)], [8, message([2, 17])]);
