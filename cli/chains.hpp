// Copies of a chain's layers and weights, through the public binding.
#pragma once

#include <rnn.hpp>

// Adds all the layers of `from`, with their options and weights, behind those of `to`.
void append_layers(rnn::Model &to, const rnn::Model &from);

// All that are set, in one array.
std::vector<float> flat_weights(const rnn::Model &model);
void set_flat_weights(rnn::Model &model, std::span<const float> weights);

// That of its last layer but identity layers; the identity for a kind that has none.
rnn::Activation last_activation(const rnn::Model &model);
