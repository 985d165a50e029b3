/* The equations of docs/cells.md in float64, one row at a time, with plain loops. The library
 * writes each equation once, so a mistake there would be made alike by all its kernels: this file
 * shares no code with it. Weights are in PyTorch's convention. */
#ifndef REFERENCE_H
#define REFERENCE_H

#include <rnn_c.h>

#include <stdbool.h>

enum {
    MAX_LAYERS = 8,
    LAST_ROLE = RNN_NORMALIZATION_BIAS,
    ROLE_COUNT = LAST_ROLE - RNN_INPUT_WEIGHTS + 1
};
enum { GATE, CANDIDATE, OUTPUT };
/* Cells that the C API has no name for. tests/kernels/test_operators.cpp makes them. */
enum { BLENDING_CELL = 1, LAGGING_CELL };

typedef struct {
    int kind; /* 0 for the layer's default */
    bool has_parameters;
    double alpha, beta;
} Activation;

typedef struct {
    float *weights[ROLE_COUNT]; /* NULL where absent */
    Activation activations[3];
    double clip; /* 0 for none */
    bool coupled;
} Side;

/* Static int8's, for data. There is none where the scale is 0. */
typedef struct {
    double scale, shift, least, most;
} Grid;

typedef struct Layer {
    int kind, cell, direction;
    int inputs, units, projection, vocabulary;
    bool towers;
    Side sides[2];
    Grid grid;
    double epsilon;
    int earlier; /* the layer whose result a residual adds, or -1 for the input */
    void (*add_to)(rnn_model *, const struct Layer *); /* where the C API cannot */
} Layer;

typedef struct {
    int inputs, layer_count;
    Layer layers[MAX_LAYERS];
} Network;

/* Each is [directions, width]. */
typedef struct {
    double *hidden[MAX_LAYERS], *cell[MAX_LAYERS];
} RowState;

#define WEIGHTS(side, role) ((side)->weights[(role)-RNN_INPUT_WEIGHTS])

int gate_count(const Layer *layer);
bool has_cell_state(const Layer *layer);
int side_count(const Layer *layer);
int side_width(const Layer *layer);
int layer_width(const Layer *layer);
int network_width(const Network *network);

double on_grid(Grid grid, double x);
double reference_activation(Activation activation, double x);

RowState initial_row_state(const Network *network);
void free_row_state(RowState *state);

/* input is [length, inputs], with token ids as numbers. flags may hold RNN_LAST_STEP or
 * RNN_FINAL_STATE. Returns [length, width], or [width] with one of those; the caller frees it. */
double *reference_run(const Network *network, RowState *state, int length, const double *input,
                      const double *attention, int flags);

#endif
