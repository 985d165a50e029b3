// Writes a model as C99, for `rnn export-c`. It prints the lowered forms that every engine runs, so
// it knows no cell and no operator. It is no part of librnn_c, but reads the library's own types,
// and so is linked with the static library. This is the only header that the program sees.
//
//   lowered_model   lowers the model for the sizes of one call
//   entry_points    writes reset, run and flush around those programs, and interface the header
//   instructions    prints each of a graph's instructions as a kernel, with stage and chain
//   places          says where each block lies, and matrices packs the weights of products
//   routine         places the tensors of such calls in the scratch
//   source_file     collects kernels and constants, each once, with the helpers that they call
#pragma once

#include "rnn_c.h"

#include <optional>
#include <string>
#include <vector>

namespace rnnc::exporter {

// What one input port gets in each call.
struct GivenInput {
    const rnn_tensor *tensor; // a stream's has 0 steps for the shortest chunk
    // Its values become a constant, or a carried state's start. Otherwise only its shape counts.
    bool has_values;
};

// A call of a chain, as by rnn_execute.
struct Sequences {
    int64_t steps;
    int64_t batch;
    int32_t flags; // for the layout, the lengths and the choice of steps
};

struct Request {
    std::string name;        // with which every public identifier starts
    std::string header_name; // by which the source includes the header
    std::string origin;      // the model's file, for a comment
    bool has_int8_weights = false;
    bool fast_activations = false;
    int64_t max_delay = 0;
    // With these a chain takes sequences. Otherwise there is an input for each port.
    std::optional<Sequences> sequences{};
    std::vector<GivenInput> inputs{};
};

struct Export {
    std::string header;
    std::string source;
    std::vector<std::string> arguments; // a line for each, for people
    int64_t constant_bytes;
    int64_t code_bytes; // an estimate, for Thumb-2
    int64_t state_bytes;
    int64_t scratch_bytes;
};

// Throws an Error that names the cause.
Export export_model(const rnn_model &model, const Request &request);

// Makes any text fit to be Request::name. One that is fit stays as it is.
std::string as_name(std::string_view text);

} // namespace rnnc::exporter
