// What the trainers of guitar amplifiers have in common: layers in a row over one stream of
// samples, with the knobs beside the audio. Each format's reader adds its layers to an Amplifier.
#pragma once

#include "formats/json.hpp"
#include "graph/node_writer.hpp"

namespace rnnc::audio {

class Amplifier : public graph::NodeWriter {
public:
    // The audio is scaled on its way in. The knobs are not.
    explicit Amplifier(int64_t input_width, float gain = 1);

    // Passes the signal through a node, as its first input.
    void apply(std::string_view operator_name, graph::Names others = {},
               std::string_view attributes = "");
    // The matrix is [units, width] unless it is transposed.
    void add_dense(const FloatArray &matrix, bool is_transposed, const FloatArray *bias);
    // The layer of a model from new_recurrent, with its initial states if it has any.
    void add_recurrent(const Model &layer);
    Model new_recurrent(int32_t cell, int64_t units) const;
    // Adds the audio to the signal if `skips`, and scales the sum.
    Model finish(bool skips, float gain = 1) &&;

    graph::Name signal; // [samples, width]
    int64_t width;

private:
    graph::Name input_;
};

// Refuses another shape, and names the array.
const std::vector<float> &values_of(const FloatArray &array, const graph::Shape &shape,
                                    std::string_view name);

Model read_rtneural(const Json &file);
Model read_guitar_ml(const Json &file);
Model read_nam(const Json &file);

} // namespace rnnc::audio
