// The wiring of a Functional model. Each layer lists its calls, and each call the tensors that it
// takes, as references: a layer's name, which of its calls, and which of that call's outputs.
#pragma once

#include "importer/keras/layer_kinds.hpp"

namespace rnnc::importer::keras {

class Functional {
public:
    explicit Functional(const Layer &model);

    std::vector<const Layer *> input_layers() const;
    Names output_names() const;
    Tensors write(const Call &outer);

private:
    struct Reference {
        size_t layer;
        int64_t number; // of the call, as the file counts them
        size_t output;
    };
    struct Site {
        const Layer *layer;
        Json node; // null for an input
        std::vector<Reference> taken{};
        std::optional<Tensors> outputs{};
    };

    std::optional<Reference> as_reference(const Json &value) const;
    void collect(const Json &value, std::vector<Reference> &into) const;
    size_t site_of(const Reference &reference) const;
    const Tensor &tensor_of(const Reference &reference) const;
    void append_tensors(Writer &writer, const Json &value, Tensors &into) const;
    Json named_arguments(const Json &node) const;
    Call call_at(const Site &site, const Call &outer) const;

    const Layer &model_;
    std::map<std::string_view, size_t> by_name_;
    std::vector<Reference> inputs_;
    std::vector<Reference> outputs_;
    std::vector<Site> sites_;
    std::map<std::pair<size_t, int64_t>, size_t> numbered_; // the site of a layer's call
};

} // namespace rnnc::importer::keras
