// What the user asked for: layers, options, weights and metadata, with no device in sight.
// Every change is checked here, whether it comes from the C API or from a file.
#pragma once

#include "model/convention.hpp"
#include "model/network.hpp"
#include "model/precision.hpp"
#include "model/structure.hpp"

#include <map>
#include <set>

namespace rnnc {

// One direction of one layer.
struct Parameters {
    CellOptions options;
    std::map<Role, std::vector<float>> weights; // only those that were set
    std::map<Role, std::vector<float>>
        scales{}; // likewise, for each row of a matrix in static int8

    bool has(Role role) const { return weights.contains(role); }
    // Empty if never set.
    std::span<const float> find(Role role) const;
};

float checked_epsilon(double epsilon);

// What a vector holds until it is set.
inline float neutral_value(Role role) {
    return role == Role::normalization_weights || role == Role::input_scale ||
                   role == Role::hidden_scale
               ? 1
               : 0;
}

using Metadata = std::map<std::string, std::string, std::less<>>;
// A saved model keeps its structure among the user's metadata, under keys that start with this.
inline constexpr std::string_view reserved_key_prefix = "librnn_c.";

[[noreturn]] void fail_no_chain(const graph::PortModel &ports);

// What has turned a model's scores into its output, if that is probabilities.
enum class Ending { scores, softmax, sigmoid };

class Model {
public:
    // For a graph that is no chain, which set_ports then gives it.
    Model() = default;
    explicit Model(int64_t input_size);

    // Each returns the new layer's index.
    int add_recurrent(int32_t cell, int64_t hidden_size, int64_t projection_size,
                      Direction direction);
    int add_dense(int64_t output_size, ActivationKind activation);
    int add_activation(ActivationKind activation);
    int add_embedding(int64_t vocabulary_size, int64_t output_size);
    int add_normalization(double epsilon);
    int add_scaling(ActivationKind activation);
    int add_residual(int64_t span);
    // Of any operator. Its input size is the model's output size so far.
    int add_layer(Layer layer, const CellOptions &options);

    void set_call_flags(int32_t flags);

    // A graph may be a chain too. Adding a layer to such a chain leaves it without its graph.
    bool has_graph() const { return ports_ != nullptr; }
    bool is_chain() const { return !ports_ || ports_->chain; }
    void check_is_chain() const;
    void set_ports(graph::PortModel ports);
    // Those of a chain without a graph have no nodes between them.
    std::shared_ptr<const graph::PortModel> ports() const;
    // Of one of those. It stays where it is for as long as the model lives.
    const char *lasting_name(const std::string &name) const;
    void carry(std::string_view output, std::string_view input);
    void set_step_axis(std::string_view input, int64_t axis);
    void set_row_axis(std::string_view input, int64_t axis);
    // These two are refused for a chain.
    void add_port(bool is_input, graph::Port port);
    graph::Network &own_network();

    // `key` is a valid RNN_LAYER_* option, and direction_index may be RNN_ALL_DIRECTIONS.
    void set_option(int layer, int direction_index, int32_t key, double value);
    double option(int layer, int direction_index, int32_t key) const;
    // The keys that have an effect there, in an order in which they can be set.
    std::vector<int32_t> option_keys(int layer, int direction_index) const;

    void set_weights(int layer, int direction_index, Role role, Convention convention,
                     std::span<const float> data);
    // The same for a loader, whose copy can become the model's own.
    void take_weights(int layer, int direction_index, Role role, Convention convention,
                      std::vector<float> data);
    void get_weights(int layer, int direction_index, Role role, Convention convention,
                     std::span<float> data) const;

    // These are in named_weights.cpp. The weights are those of the model's WeightTable.
    void set_named_weights(std::string_view name, std::span<const float> data);
    void freeze(std::string_view name, bool is_frozen);
    const std::map<std::string, bool, std::less<>> &frozen() const { return frozen_; }
    // Of a graph that is no chain: gives each of its weights, in order, to change(their index,
    // them).
    void change_weights(const std::function<void(size_t, graph::Constant &)> &change);

    // Draws every matrix, and its biases, as PyTorch does for a new module.
    void initialize_weights(uint64_t seed);
    // These two change weights that are set, and leave them where they are in memory.
    void copy_weights_from(const Model &same_design);
    std::span<float> weights_in_place(int layer, int direction_index, Role role) {
        return parameters_[layer][direction_index].weights.at(role);
    }

    // For a copy that is kept only for its layers and options.
    void drop_weights() {
        for (std::vector<Parameters> &layer : parameters_)
            for (Parameters &direction : layer) direction.weights.clear();
    }

    // The weights stay as they were given, until they are saved or planned.
    void set_precision(Precision precision);
    Precision precision() const { return precision_; }
    // Makes the precision static int8, which the next three need.
    void set_data_coding(Coding coding);
    const Coding &data_coding() const;
    void set_scales(int layer, int direction_index, Role role, Convention convention,
                    std::span<const float> scales);
    void get_scales(int layer, int direction_index, Role role, Convention convention,
                    std::span<float> scales) const;

    // For weights that were s8 codes with these scales: int8 then gives them the same codes.
    void keep_codes(int layer, int direction_index, Role role, Convention convention,
                    std::span<const float> scales);

    // Refuses weights that the precision cannot hold.
    void check_fits(Precision precision) const;
    // A matrix in the model's precision.
    std::vector<Coding> row_codings(int layer, int direction_index, Role role) const;
    std::vector<std::byte> encoded_matrix(int layer, int direction_index, Role role) const;
    // What saving and loading would give.
    Model rounded() const;
    // Whether that is the model itself, as for one that was loaded.
    bool is_rounded() const;

    void set_metadata(std::string_view key, std::string_view value);
    void remove_metadata(const std::string &key) { metadata_.erase(key); }

    // The files that it was loaded from.
    void add_source(std::string path) { sources_.push_back(std::move(path)); }
    const std::vector<std::string> &sources() const { return sources_; }

    // Refuses a model that rnn_execute cannot run: one without layers, or with a matrix never set.
    void check_complete() const;

    // Of a graph, that of its first output that is not carried.
    Ending ending() const;
    // A chain's last layer but those that only pass their input on; or -1.
    int last_computing_layer() const;
    const Structure &structure() const { return structure_; }
    // Refuses indices out of range.
    const Parameters &parameters(int layer, int direction_index) const;
    std::span<const float> weights_of(const WeightEntry &entry) const {
        return parameters_[entry.layer][entry.direction_index].find(entry.role);
    }
    const Metadata &metadata() const { return metadata_; }
    int64_t query(int32_t key) const;
    int64_t query_weights(int layer, int direction_index, Role role, int32_t key) const;

private:
    graph::PortModel &own_ports();
    void set_towers(int layer, int direction_index, bool towers);
    void set_attribute(int layer, int direction_index, int32_t key, double value);
    std::vector<int> chosen_directions(int layer, int direction_index) const;
    void check_option_applies(int layer, int direction_index, int32_t key) const;
    [[noreturn]] void fail_unset(int layer, int direction_index, Role role) const;
    int64_t parameter_count() const;
    void check_static() const;
    int64_t checked_scale_count(int layer, int direction_index, Role role, int64_t count) const;
    template <class Visit>
    void for_each_matrix(Visit visit) const;
    int64_t weight_bytes() const;

    Structure structure_;
    std::vector<std::vector<Parameters>> parameters_; // [layer][direction]
    std::shared_ptr<graph::PortModel> ports_;
    std::set<std::string> port_names_;
    std::map<std::string, bool, std::less<>> frozen_; // as the user has said
    Metadata metadata_;
    std::vector<std::string> sources_;
    Precision precision_ = Precision::f32;
    Coding data_coding_;
};

} // namespace rnnc
