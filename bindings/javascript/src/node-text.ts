// A node's names and attributes, as the texts that rnn_model_add_node takes.
import { invalid, wrongType } from "./arguments.js";

/** One name or several. null leaves one out. */
export type Names = string | readonly (string | null)[];
type Attribute = number | string | boolean;
export type Attributes = Readonly<Record<string, Attribute | readonly Attribute[]>>;

/** @internal */
export function namesText(argument: string, names: Names): string {
    const listed = [names].flat().map((name) => name ?? "");
    for (const name of listed) {
        if (typeof name !== "string") throw wrongType(`one of ${argument}`, name, "a name");
        if (name.includes(",") || name !== name.trim())
            throw invalid(
                `${argument} holds "${name}"; expected a name without commas or blanks around it`,
            );
    }
    return listed.join(",");
}

function itemText(name: string, item: Attribute): string {
    if (typeof item === "string") return item;
    if (typeof item === "number" || typeof item === "boolean") return String(Number(item));
    throw wrongType(`the attribute ${name}`, item, "a number, a text, or a list of either");
}

/** @internal */
export function attributesText(attributes: Attributes): string {
    const texts = Object.entries(attributes).map(([name, value]) => {
        const items = [value].flat().map((item) => itemText(name, item));
        if (!/^\w+$/.test(name) || items.some((item) => item.includes("]")))
            throw invalid(`no operator has the attribute "${name}" with ${JSON.stringify(value)}`);
        return `${name}=[${items.join(",")}]`;
    });
    return texts.join(", ");
}
