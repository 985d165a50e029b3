#include "importer/keras/functional.hpp"

namespace rnnc::importer::keras {
namespace {

// Keras numbers the tensors of a dict by their sorted keys.
std::vector<Json> in_keras_order(const Json &value) {
    std::vector<Json> items = value.items();
    if (value.is(Json::Kind::object)) std::ranges::sort(items, {}, &Json::key);
    return items;
}

bool passes_dict(const Json &node) {
    const std::vector<Json> arguments = node["args"].items();
    const Json &first = arguments.empty() ? node : arguments.front();
    return first.is(Json::Kind::object) && !first["class_name"] && !first["args"];
}

} // namespace

Functional::Functional(const Layer &model) : model_(model) {
    const std::vector<Layer> &layers = model.parts;
    for (size_t index = 0; index < layers.size(); ++index)
        if (!by_name_.emplace(layers[index].name, index).second)
            reject("two layers are named ", in_quotes(layers[index].name));
    collect(model.config["input_layers"], inputs_);
    collect(model.config["output_layers"], outputs_);
    if (inputs_.empty() || outputs_.empty())
        reject(model.mention(), " has no inputs or no outputs");

    std::vector<std::set<int64_t>> numbers(layers.size());
    const auto note = [&](const std::vector<Reference> &references) {
        for (const Reference &each : references) numbers[each.layer].insert(each.number);
    };
    note(inputs_);
    note(outputs_);
    std::vector<size_t> first_sites;
    for (const Layer &layer : layers) {
        first_sites.push_back(sites_.size());
        if (layer.class_name == "InputLayer") sites_.push_back({&layer, {}});
        for (const Json &node : layer.entry["inbound_nodes"].items()) {
            check_size("the number of calls of layers", std::ssize(sites_), 0, max_calls);
            collect(node, sites_.emplace_back(Site{&layer, node}).taken);
            note(sites_.back().taken);
        }
    }
    first_sites.push_back(sites_.size());

    // The versions start a nested model's numbers at 0 or 1, and some count calls that lie outside
    // of this model. But every call that is listed is also used, so their order is enough.
    for (size_t index = 0; index < layers.size(); ++index) {
        size_t site = first_sites[index];
        if (numbers[index].size() != first_sites[index + 1] - site)
            reject(layers[index].mention(), " lists ",
                   counted(static_cast<int64_t>(first_sites[index + 1] - site), "call"),
                   ", but the model uses ", numbers[index].size());
        for (const int64_t number : numbers[index]) numbered_[{index, number}] = site++;
    }
}

// Keras 2 writes one as a list, which may go on with the call's named arguments.
std::optional<Functional::Reference> Functional::as_reference(const Json &value) const {
    const bool is_wrapped = value["class_name"].is(Json::Kind::text) &&
                            value["class_name"].text() == "__keras_tensor__";
    if (!is_wrapped && !value.is(Json::Kind::list)) return std::nullopt;
    const std::vector<Json> parts =
        is_wrapped ? listed(value["config"]["keras_history"]) : value.items();
    if (parts.size() < 3 || !parts[0].is(Json::Kind::text) || !parts[1].is(Json::Kind::number))
        return std::nullopt;
    const auto found = by_name_.find(parts[0].text());
    if (found == by_name_.end())
        reject("it takes a tensor of ", in_quotes(parts[0].text()),
               ", which is none of its layers");
    return Reference{found->second, parts[1].integer(0, INT32_MAX),
                     static_cast<size_t>(parts[2].integer(0, INT32_MAX))};
}

void Functional::collect(const Json &value, std::vector<Reference> &into) const {
    if (value.kind() < Json::Kind::list) return;
    const std::optional<Reference> reference = as_reference(value);
    if (reference) into.push_back(*reference);
    if (!reference || value.is(Json::Kind::list))
        for (const Json &item : in_keras_order(value)) collect(item, into);
}

size_t Functional::site_of(const Reference &reference) const {
    return numbered_.at({reference.layer, reference.number});
}

const Tensor &Functional::tensor_of(const Reference &reference) const {
    const Site &site = sites_[site_of(reference)];
    if (!site.outputs)
        reject(site.layer->mention(), " depends on itself, or on an input that the model lacks");
    if (reference.output >= site.outputs->size())
        reject(site.layer->mention(), " has no output ", reference.output);
    return (*site.outputs)[reference.output];
}

// Lists within lists become one. A number is a constant, and None stays in its place.
void Functional::append_tensors(Writer &writer, const Json &value, Tensors &into) const {
    check_size("the number of a call's arguments", std::ssize(into), 0, max_layers);
    if (const std::optional<Reference> reference = as_reference(value)) {
        into.push_back(tensor_of(*reference));
    } else if (value.kind() < Json::Kind::list) {
        into.push_back(value ? writer.scalar(static_cast<float>(value.number())) : Tensor());
    } else if (value["class_name"] && value["class_name"].text() != "__tuple__") {
        refuse("it gets a ", in_quotes(value["class_name"].text()), " as an argument");
    } else {
        for (const Json &item : value["class_name"] ? listed(value) : in_keras_order(value))
            append_tensors(writer, item, into);
    }
}

Json Functional::named_arguments(const Json &node) const {
    if (node["args"]) return node["kwargs"];
    Json first = node;
    while (first.kind() >= Json::Kind::list && !as_reference(first) && !first.items().empty())
        first = first.items().front();
    return first.is(Json::Kind::list) && first.items().size() > 3 ? first.items()[3] : Json();
}

Call Functional::call_at(const Site &site, const Call &outer) const {
    Call call{outer.writer, *site.layer, site.layer->config, {}, named_arguments(site.node)};
    blame_file(site.layer->mention(), [&] {
        if (passes_dict(site.node) && !site.layer->config["input_layers"].is(Json::Kind::object))
            refuse(
                "it is given a dict in place of a list, which Keras's versions match differently");
        append_tensors(call.writer, site.node["args"] ? site.node["args"] : site.node, call.inputs);
        for (const Json &option : call.options.items()) {
            std::vector<Reference> references;
            collect(option, references);
            if (references.empty()) continue;
            const std::string_view name = option.key();
            const bool is_first = call.inputs.empty() && (name == "inputs" || name == "sequences");
            if (name == "constants") refuse("it gets constants for its cell");
            append_tensors(call.writer, option, is_first ? call.inputs : call.by_name[name]);
        }
    });
    return call;
}

std::vector<const Layer *> Functional::input_layers() const {
    std::vector<const Layer *> layers;
    layers.reserve(inputs_.size());
    for (const Reference &each : inputs_) layers.push_back(&model_.parts[each.layer]);
    return layers;
}

Names Functional::output_names() const {
    Names names;
    for (const Reference &each : outputs_) names.emplace_back(model_.parts[each.layer].name);
    return names;
}

// Each call is written once the last of those that it takes from has been.
Tensors Functional::write(const Call &outer) {
    if (outer.inputs.size() != inputs_.size())
        reject(model_.mention(), " gets ", counted(std::ssize(outer.inputs), "input"),
               "; expected ", inputs_.size());
    std::vector<std::vector<size_t>> takers(sites_.size());
    std::vector<size_t> waiting_for;
    for (const Site &site : sites_) {
        for (const Reference &each : site.taken)
            takers[site_of(each)].push_back(waiting_for.size());
        waiting_for.push_back(site.taken.size());
    }
    std::vector<size_t> done;
    for (size_t at = 0; at < inputs_.size(); ++at) {
        Site &site = sites_[site_of(inputs_[at])];
        if (site.node || site.outputs)
            reject(site.layer->mention(), " cannot be that input of the model");
        site.outputs = {outer.inputs[at]};
        done.push_back(site_of(inputs_[at]));
    }
    for (size_t next = 0; next < done.size(); ++next)
        for (const size_t taker : takers[done[next]])
            if (--waiting_for[taker] == 0) {
                sites_[taker].outputs = apply(call_at(sites_[taker], outer));
                done.push_back(taker);
            }
    Tensors results;
    for (const Reference &each : outputs_) results.push_back(tensor_of(each));
    return results;
}

} // namespace rnnc::importer::keras
