// Makes a node from the three texts of rnn_model_add_node.
#include "graph/lowering.hpp"

namespace rnnc::graph {
namespace {

std::vector<std::string> list_in(std::string_view text) {
    if (text.find_first_not_of(' ') == std::string_view::npos) return {};
    const std::vector<std::string_view> items = split(text, ',');
    return {items.begin(), items.end()};
}

// Takes `name=value` or `name=[values]`, and the comma after it, from the start of the text.
Attribute take_attribute(std::string_view &text) {
    const size_t equals = text.find('=');
    const size_t start =
        equals != std::string_view::npos ? text.find_first_not_of(' ', equals + 1) : equals;
    const bool is_list = start != std::string_view::npos && text[start] == '[';
    const size_t end = start == std::string_view::npos ? start
                       : is_list                       ? text.find(']', start)
                                 : std::min(text.find(',', start), text.size());
    const size_t next = is_list && end != std::string_view::npos
                            ? std::min(text.find_first_not_of(' ', end + 1), text.size())
                            : end;
    if (end == std::string_view::npos || (next != text.size() && text[next] != ','))
        reject("attributes has ", in_quotes(text),
               "; expected name=value or name=[values], with commas between");
    Attribute attribute;
    attribute.name = join(split(text.substr(0, equals), ','), ",");
    attribute.type = Attribute::Type::any;
    attribute.texts = list_in(text.substr(start, end - start).substr(is_list ? 1 : 0));
    for (const std::string &item : attribute.texts) {
        if (const auto integer = parse_number<int64_t>(item))
            attribute.integers.push_back(*integer);
        if (const auto number = parse_number<float>(item)) attribute.numbers.push_back(*number);
    }
    // An equation has commas of its own, and so is written as a list.
    if (attribute.name == "equation") {
        attribute.type = Attribute::Type::text;
        attribute.texts = {join(attribute.texts, ",")};
    }
    text.remove_prefix(std::min(next + 1, text.size()));
    return attribute;
}

} // namespace

Node node_from_text(std::string_view operator_name, std::string_view inputs,
                    std::string_view outputs, std::string_view attributes) {
    Node node{"", std::string(operator_name), "", list_in(inputs), list_in(outputs), {}};
    if (node.outputs.empty()) reject("outputs is empty");
    while (attributes.find_first_not_of(' ') != std::string_view::npos)
        node.attributes.push_back(take_attribute(attributes));
    operator_of(node);
    return node;
}

} // namespace rnnc::graph
