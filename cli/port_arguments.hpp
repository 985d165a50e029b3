// How the command line names ports. A name may hold any character, "=" too, so an argument is
// matched against the model's own names and never just cut at a mark.
#pragma once

#include "commands.hpp"

using Ports = std::vector<rnn::Port>;

struct NamedValue {
    size_t index; // of the port
    std::string value;
};

// NAME=VALUE, with the longest name that fits. `side` is "input" or "output".
NamedValue parse_named(const std::string &text, const Ports &ports, const char *side);
// The same, or a file alone, which is for the one port that is not carried.
NamedValue parse_named_or_file(const std::string &text, const Ports &ports, const char *side);
// With no NAME= before it.
bool is_file_alone(const std::string &text, const Ports &ports);

// Their names, for a message.
std::string listing(const Ports &ports);
bool has_carried(const Ports &ports);
bool has_step_axis(const Ports &ports);
// Of steps or of rows.
bool has_axes(const Ports &ports);
// The outputs that a command shows unless it is told which: those not carried, if there are any.
Ports results_among(Ports outputs);

// If not, the model is a chain, and the command gives it sequences.
bool uses_ports(const rnn::Model &model, const std::string &first_input,
                const PortArguments &arguments);
// `what` is a command or a flag.
void require_chain(const rnn::Model &model, std::string_view what);
// Empty if the library gives no reason.
std::string why_no_chain(const rnn::Model &model);

// "[2, any, 128]"
std::string declared_shape_text(const std::vector<int64_t> &shape);
// What a shell reads as this one argument.
std::string shell_word(std::string_view text);
