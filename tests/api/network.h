/* Networks with seeded random weights, for the reference and the library alike. */
#ifndef NETWORK_H
#define NETWORK_H

#include "reference.h"
#include "support.h"

/* The cells that the reference has. test_newer_cells.c takes all the others. */
static inline int cell_count(void) { return RNN_CELL_MGU - RNN_CELL_VANILLA + 1; }
static inline int nth_cell(int index) { return RNN_CELL_VANILLA + index; }

/* Each gets its matrices, and a different bias for every gate. */
Layer *add_layer(Network *network, Layer layer);
Layer *add_recurrent(Network *network, int cell, int units, int projection, int direction);
Layer *add_towers(Network *network, int cell, int units, int projection, int direction);
Layer *add_dense(Network *network, int units, int activation);
Layer *add_activation(Network *network, int activation);
Layer *add_embedding(Network *network, int vocabulary, int units);
Layer *add_normalization(Network *network, double epsilon);

/* In both directions. */
void add_weights(Layer *layer, int role);
void remove_weights(Layer *layer, int role);
int64_t weight_count(const Layer *layer, int role);

/* Any kinds of layer, directions and options; at least one layer is recurrent. */
Network random_network(bool forward_only);
bool is_matrix(int role);
bool has_activation(int cell, int which);
bool uses_attention(const Network *network);

rnn_model *build_model(const Network *network);
/* In static int8, its data are u8 codes from about -2 to 2. */
rnn_model *build_model_in(int precision, const Network *network);
void free_network(Network *network);

#endif
