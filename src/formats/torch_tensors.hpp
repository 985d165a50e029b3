// A state dict's tensors as its modules' forward methods see them. The file may hold less, or
// more: a shared tensor is stored once, and a pruned or weight-normalized one in parts.
#pragma once

#include "formats/safetensors.hpp"

namespace rnnc {

class TorchTensors {
public:
    // Takes the aliases of safetensors.torch.save_model out of the file's metadata.
    explicit TorchTensors(SafetensorsFile &file);

    // In the order of their bytes.
    std::vector<std::string> keys_starting_with(std::string_view prefix) const;
    bool has(std::string_view key) const { return recipes_.contains(key); }

    // These refuse a tensor that is missing. Keys that share a tensor have the same stored name.
    const std::string &stored_name(const std::string &key) const { return recipe(key).values.name; }
    const std::vector<int64_t> &shape(const std::string &key) const;
    const std::vector<int64_t> &matrix_shape(const std::string &key) const;
    std::vector<float> read(const std::string &key) const;

    // These refuse a key that shows weights in a form which cannot be undone here.
    void check_not_quantized(const std::string &key) const;
    void check_not_parametrized(const std::string &key) const;

private:
    struct Masked {
        std::string name;
        std::optional<std::string> mask{};
    };
    struct Recipe {
        Masked values;
        std::optional<Masked> norms{}; // what weight norm scales the values to
    };

    void follow_aliases(SafetensorsFile &file);
    void join_masks();
    void join_weight_norms();
    const Recipe &recipe(const std::string &key) const;
    std::vector<float> read_masked(const Masked &tensor) const;

    const SafetensorsFile &file_;
    std::map<std::string, Recipe, std::less<>> recipes_;
};

// The module that a key belongs to: "rnn" for "rnn.weight_ih_l0", and for its parametrizations.
std::string_view owner_of(std::string_view key);
// The rest of the key.
std::string_view parameter_of(std::string_view key);

// The runs of letters in lower case: "fc", "out" for "FC_out2".
std::vector<std::string> words_in(std::string_view name);
bool has_word(std::string_view name, std::initializer_list<std::string_view> words);

} // namespace rnnc
