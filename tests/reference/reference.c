#include "reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static double *zeros(long count) { return calloc(count + 1, sizeof(double)); }

int gate_count(const Layer *layer) {
    if (layer->kind != RNN_RECURRENT_LAYER || layer->cell == RNN_CELL_VANILLA) return 1;
    if (layer->cell == RNN_CELL_MGU || layer->cell <= LAGGING_CELL) return 2;
    return layer->cell == RNN_CELL_LSTM ? 4 : 3;
}
bool has_cell_state(const Layer *layer) {
    return layer->cell == RNN_CELL_LSTM || layer->cell == LAGGING_CELL;
}
int side_count(const Layer *layer) { return layer->direction >= RNN_BIDIRECTIONAL_CONCAT ? 2 : 1; }
int side_width(const Layer *layer) { return layer->projection ? layer->projection : layer->units; }
int layer_width(const Layer *layer) {
    return side_width(layer) * (layer->direction == RNN_BIDIRECTIONAL_CONCAT ? 2 : 1);
}
int network_width(const Network *network) {
    return network->layer_count > 0 ? layer_width(&network->layers[network->layer_count - 1])
                                    : network->inputs;
}

double reference_activation(Activation activation, double x) {
#define ALPHA(otherwise) (activation.has_parameters ? activation.alpha : (otherwise))
#define BETA(otherwise) (activation.has_parameters ? activation.beta : (otherwise))
    if (isnan(x)) return x;
    switch (activation.kind) {
    case RNN_RELU: return x > 0 ? x : ALPHA(0) == 0 ? 0 : ALPHA(0) * x;
    case RNN_TANH: return tanh(x);
    case RNN_SIGMOID: return 1 / (1 + exp(-x));
    case RNN_LEAKY_RELU: return x > 0 ? x : ALPHA(0.01) * x;
    case RNN_THRESHOLDED_RELU: return x > ALPHA(1) ? x : 0;
    case RNN_ELU: return x > 0 ? x : ALPHA(1) * expm1(x);
    case RNN_HARD_SIGMOID: return fmin(1, fmax(0, ALPHA(0.2) * x + BETA(0.5)));
    case RNN_SCALED_TANH: return ALPHA(1) * tanh(BETA(1) * x);
    case RNN_AFFINE: return ALPHA(1) * x + BETA(0);
    case RNN_SOFTSIGN: return isinf(x) ? copysign(1, x) : x / (1 + fabs(x));
    case RNN_SOFTPLUS: return x > 700 ? x : log1p(exp(x));
    default: return x;
    }
}

static double activate(const Side *side, int which, double x) {
    Activation activation = side->activations[which];
    if (!activation.kind) activation.kind = which == GATE ? RNN_SIGMOID : RNN_TANH;
    return reference_activation(activation, x);
}

static double clipped(const Side *side, double x) {
    return side->clip != 0 && fabs(x) > side->clip ? copysign(side->clip, x) : x;
}

double on_grid(Grid grid, double x) {
    if (grid.scale == 0) return x;
    return (fmin(fmax(rint(grid.scale * x + grid.shift), grid.least), grid.most) - grid.shift) /
           grid.scale;
}

/* One row of a matrix times a vector, plus that row's bias. */
static double affine(Grid grid, const float *matrix, const float *bias, long row,
                     const double *vector, int width) {
    double sum = bias ? bias[row] : 0;
    for (int k = 0; k < width; k++) sum += matrix[row * width + k] * on_grid(grid, vector[k]);
    return sum;
}

typedef struct {
    const Layer *layer;
    const Side *side;
    const double *x;
} Step;

static double from_input(Step step, int gate, int unit) {
    return affine(step.layer->grid, WEIGHTS(step.side, RNN_INPUT_WEIGHTS),
                  WEIGHTS(step.side, RNN_INPUT_BIAS), gate * step.layer->units + unit, step.x,
                  step.layer->inputs);
}

static double from_hidden(Step step, int gate, int unit, const double *h) {
    return affine(step.layer->grid, WEIGHTS(step.side, RNN_HIDDEN_WEIGHTS),
                  WEIGHTS(step.side, RNN_HIDDEN_BIAS), gate * step.layer->units + unit, h,
                  side_width(step.layer));
}

static double gate_value(Step step, int which, int gate, int unit, const double *h, double extra) {
    const double z = from_input(step, gate, unit) + from_hidden(step, gate, unit, h) + extra;
    return activate(step.side, which, clipped(step.side, z));
}

static void lstm_step(Step step, const double *h, double *c, double *next) {
    const int units = step.layer->units;
    const float *peep = WEIGHTS(step.side, RNN_PEEPHOLE_WEIGHTS);
    const float *projection = WEIGHTS(step.side, RNN_PROJECTION_WEIGHTS);
    double *m = zeros(units);
    for (int j = 0; j < units; j++) {
        const double i = gate_value(step, GATE, 0, j, h, peep ? peep[j] * c[j] : 0);
        const double f = gate_value(step, GATE, 1, j, h, peep ? peep[units + j] * c[j] : 0);
        c[j] =
            (step.side->coupled ? 1 - i : f) * c[j] + i * gate_value(step, CANDIDATE, 2, j, h, 0);
        m[j] = gate_value(step, GATE, 3, j, h, peep ? peep[2 * units + j] * c[j] : 0) *
               activate(step.side, OUTPUT, c[j]);
    }
    for (int j = 0; j < side_width(step.layer); j++)
        next[j] = projection ? affine(step.layer->grid, projection, NULL, j, m, units) : m[j];
    free(m);
}

/* PyTorch's order: reset, update, candidate. */
static void gru_step(Step step, double attention, const double *h, double *next) {
    const int units = step.layer->units;
    const int cell = step.layer->cell;
    double *r = zeros(units);
    double *reset_h = zeros(units);
    for (int j = 0; j < units; j++) {
        r[j] = gate_value(step, GATE, 0, j, h, 0);
        reset_h[j] = r[j] * h[j];
    }
    for (int j = 0; j < units; j++) {
        double keep = gate_value(step, GATE, 1, j, h, 0);
        if (cell == RNN_CELL_AUGRU || cell == RNN_CELL_LBR_AUGRU) keep *= 1 - attention;
        const double recurrent = cell == RNN_CELL_GRU || cell == RNN_CELL_AUGRU
                                     ? from_hidden(step, 2, j, reset_h)
                                     : r[j] * from_hidden(step, 2, j, h);
        const double n =
            activate(step.side, CANDIDATE, clipped(step.side, from_input(step, 2, j) + recurrent));
        next[j] = keep * h[j] + (1 - keep) * n;
    }
    free(reset_h);
    free(r);
}

static void mgu_step(Step step, const double *h, double *next) {
    const int units = step.layer->units;
    double *gated_h = zeros(units);
    for (int j = 0; j < units; j++) gated_h[j] = gate_value(step, GATE, 0, j, h, 0) * h[j];
    for (int j = 0; j < units; j++) {
        const double n = gate_value(step, CANDIDATE, 1, j, gated_h, 0);
        next[j] = h[j] + gate_value(step, GATE, 0, j, h, 0) * (n - h[j]);
    }
    free(gated_h);
}

static void blending_step(Step step, const double *h, double *next) {
    for (int j = 0; j < step.layer->units; j++)
        next[j] = h[j] + activate(step.side, GATE, from_input(step, 0, j)) *
                             (from_input(step, 1, j) - h[j]);
}

static void lagging_step(Step step, const double *h, double *c, double *next) {
    for (int j = 0; j < step.layer->units; j++) {
        next[j] = gate_value(step, CANDIDATE, 1, j, h, c[j]);
        c[j] = c[j] / 2 + from_input(step, 0, j);
    }
}

static void cell_step(Step step, double attention, const double *h, double *c, double *next) {
    switch (step.layer->cell) {
    case RNN_CELL_VANILLA:
        for (int j = 0; j < step.layer->units; j++) next[j] = gate_value(step, OUTPUT, 0, j, h, 0);
        break;
    case RNN_CELL_LSTM: lstm_step(step, h, c, next); break;
    case RNN_CELL_MGU: mgu_step(step, h, next); break;
    case BLENDING_CELL: blending_step(step, h, next); break;
    case LAGGING_CELL: lagging_step(step, h, c, next); break;
    default: gru_step(step, attention, h, next);
    }
}

/* Returns the two directions side by side, [length, directions, width]. */
static double *run_recurrent(const Layer *layer, double *hidden, double *cell, long length,
                             const double *input, const double *attention) {
    const long sides = side_count(layer);
    const long width = side_width(layer);
    double *output = zeros(length * sides * width);
    for (long d = 0; d < sides; d++) {
        double *h = hidden + d * width;
        for (long taken = 0; taken < length; taken++) {
            const long t = d == 1 || layer->direction == RNN_REVERSE ? length - 1 - taken : taken;
            const Step step = {layer, &layer->sides[d],
                               input + (layer->towers ? 2 * t + d : t) * layer->inputs};
            double *next = output + (t * sides + d) * width;
            for (int j = 0; j < width; j++) h[j] = on_grid(layer->grid, h[j]);
            cell_step(step, attention[t], h, cell + d * layer->units, next);
            for (int j = 0; j < width; j++) h[j] = next[j] = on_grid(layer->grid, next[j]);
        }
    }
    return output;
}

static void activate_row(Activation activation, double *row, int width) {
    if (activation.kind != RNN_SOFTMAX && activation.kind != RNN_LOG_SOFTMAX) {
        for (int j = 0; j < width; j++) row[j] = reference_activation(activation, row[j]);
        return;
    }
    double largest = row[0];
    double total = 0;
    for (int j = 0; j < width; j++) largest = fmax(largest, row[j]);
    for (int j = 0; j < width; j++) total += exp(row[j] - largest);
    for (int j = 0; j < width; j++) {
        row[j] = row[j] - largest - log(total);
        if (activation.kind == RNN_SOFTMAX) row[j] = exp(row[j]);
    }
}

static void normalize_row(const Layer *layer, double *row) {
    const float *weights = WEIGHTS(layer->sides, RNN_NORMALIZATION_WEIGHTS);
    const float *bias = WEIGHTS(layer->sides, RNN_NORMALIZATION_BIAS);
    double mean = 0;
    double variance = 0;
    for (int j = 0; j < layer->units; j++) mean += row[j] / layer->units;
    for (int j = 0; j < layer->units; j++) variance += pow(row[j] - mean, 2) / layer->units;
    for (int j = 0; j < layer->units; j++)
        row[j] = (row[j] - mean) / sqrt(variance + layer->epsilon) * (weights ? weights[j] : 1) +
                 (bias ? bias[j] : 0);
}

static double *run_stateless(const Layer *layer, long length, const double *input,
                             const double *earlier) {
    const Side *side = &layer->sides[0];
    double *output = zeros(length * layer->units);
    for (long t = 0; t < length; t++) {
        const double *x = input + t * layer->inputs;
        double *y = output + t * layer->units;
        for (int j = 0; j < layer->units; j++) {
            switch (layer->kind) {
            case RNN_EMBEDDING_LAYER:
                y[j] = WEIGHTS(side, RNN_EMBEDDING_WEIGHTS)[(long)x[0] * layer->units + j];
                break;
            case RNN_DENSE_LAYER: y[j] = from_input((Step){layer, side, x}, 0, j); break;
            case RNN_RESIDUAL_LAYER: y[j] = x[j] + earlier[t * layer->units + j]; break;
            default: y[j] = x[j];
            }
        }
        if (layer->kind == RNN_NORMALIZATION_LAYER) normalize_row(layer, y);
        activate_row(side->activations[OUTPUT], y, layer->units);
    }
    return output;
}

static double *copy_of(const double *values, long count) {
    return memcpy(zeros(count), values, count * sizeof *values);
}

static bool is_last_recurrent(const Network *network, int index) {
    for (int later = index + 1; later < network->layer_count; later++)
        if (network->layers[later].kind == RNN_RECURRENT_LAYER) return false;
    return network->layers[index].kind == RNN_RECURRENT_LAYER;
}

double *reference_run(const Network *network, RowState *state, int length, const double *input,
                      const double *attention, int flags) {
    double *values = copy_of(input, (long)length * network->inputs);
    double *inputs[MAX_LAYERS] = {NULL}; /* of each layer */
    for (int index = 0; index < network->layer_count; index++) {
        const Layer *layer = &network->layers[index];
        const long width = side_width(layer);
        inputs[index] = values;
        values =
            layer->kind == RNN_RECURRENT_LAYER
                ? run_recurrent(layer, state->hidden[index], state->cell[index], length, values,
                                attention)
                : run_stateless(layer, length, values,
                                inputs[layer->kind == RNN_RESIDUAL_LAYER ? layer->earlier + 1 : 0]);
        if ((flags & RNN_FINAL_STATE) && is_last_recurrent(network, index)) {
            free(values);
            values = copy_of(state->hidden[index], side_count(layer) * width);
            length = 1;
        }
        const bool under_towers = index + 1 < network->layer_count && layer[1].towers;
        if (layer->direction == RNN_BIDIRECTIONAL_SUM && !under_towers)
            for (long t = 0; t < length; t++)
                for (long j = 0; j < width; j++)
                    values[t * width + j] =
                        values[2 * t * width + j] + values[(2 * t + 1) * width + j];
    }
    for (int index = 0; index < MAX_LAYERS; index++) free(inputs[index]);
    if (!(flags & RNN_LAST_STEP)) return values;
    const long width = network_width(network);
    double *last = length ? copy_of(values + (length - 1) * width, width) : zeros(width);
    free(values);
    return last;
}

static double *initial_values(const Layer *layer, int role, long width) {
    double *values = zeros(2 * width);
    for (int d = 0; d < side_count(layer); d++) {
        const float *given = WEIGHTS(&layer->sides[d], role);
        for (int j = 0; given && j < width; j++) values[d * width + j] = given[j];
    }
    return values;
}

RowState initial_row_state(const Network *network) {
    RowState state = {{NULL}, {NULL}};
    for (int index = 0; index < network->layer_count; index++) {
        const Layer *layer = &network->layers[index];
        state.hidden[index] = initial_values(layer, RNN_INITIAL_HIDDEN, side_width(layer));
        state.cell[index] = initial_values(layer, RNN_INITIAL_CELL, layer->units);
    }
    return state;
}

void free_row_state(RowState *state) {
    for (int index = 0; index < MAX_LAYERS; index++) {
        free(state->hidden[index]);
        free(state->cell[index]);
    }
}
