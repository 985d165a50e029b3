// The baseline's element-wise kernels, with one item for each row and unit. Gates are in oneDNN's
// order. The host defines the cell's name, GATES, and TRAINS if the gates are to be kept.

float sigmoid(float x) { return 1 / (1 + exp(-x)); }

// sums is [steps][rows][GATES][units]; products is one step of that, or in backward all. hidden and
// cells have steps + 1 slots. In place of cells, a GRU keeps its candidate's recurrent product.
#define STEP(name)                                                                                 \
    kernel void name(global float *sums, global float *products, global const float *bias,         \
                     global float *hidden, global float *cells, global float *output,              \
                     global const float *attention, global float *carried, int rows, int units,    \
                     int directions, int direction, int step)

#define ROW (get_global_id(0) / units)
#define UNIT (get_global_id(0) % units)
#define POSITION (step * rows + ROW)
#define OLD ((step + direction) * rows * units + get_global_id(0))
#define NEW ((step + 1 - direction) * rows * units + get_global_id(0))
#define OUTPUT output[(POSITION * directions + direction) * units + UNIT]
#define SUM(gate) sums[(POSITION * GATES + gate) * units + UNIT]
#define INPUT_SUM(gate) (SUM(gate) + bias[gate * units + UNIT])
#define PRODUCT(gate) products[(ROW * GATES + gate) * units + UNIT]
#define WHOLE_SUM(gate) (INPUT_SUM(gate) + PRODUCT(gate))
#define PRODUCT_GRADIENT(gate) products[(POSITION * GATES + gate) * units + UNIT]
// Backward carries the hidden state's gradient, and after it the cell state's.
#define HIDDEN_GRADIENT carried[get_global_id(0)]
#define CELL_GRADIENT carried[rows * units + get_global_id(0)]

#if defined(vanilla)

STEP(forward) {
    if (ROW < rows) OUTPUT = hidden[NEW] = tanh(WHOLE_SUM(0));
}

#elif defined(lstm)

STEP(forward) {
    if (ROW >= rows) return;
    const float i = sigmoid(WHOLE_SUM(0)), f = sigmoid(WHOLE_SUM(1));
    const float g = tanh(WHOLE_SUM(2)), o = sigmoid(WHOLE_SUM(3));
    const float c = f * cells[OLD] + i * g;
    cells[NEW] = c;
    OUTPUT = hidden[NEW] = o * tanh(c);
#ifdef TRAINS
    SUM(0) = i, SUM(1) = f, SUM(2) = g, SUM(3) = o;
#endif
}

STEP(backward) {
    if (ROW >= rows) return;
    const float i = SUM(0), f = SUM(1), g = SUM(2), o = SUM(3), squashed = tanh(cells[NEW]);
    const float dh = OUTPUT + HIDDEN_GRADIENT;
    const float dc = CELL_GRADIENT + dh * o * (1 - squashed * squashed);
    SUM(0) = dc * g * i * (1 - i);
    SUM(1) = dc * cells[OLD] * f * (1 - f);
    SUM(2) = dc * i * (1 - g * g);
    SUM(3) = dh * squashed * o * (1 - o);
    CELL_GRADIENT = dc * f;
    HIDDEN_GRADIENT = 0;
}

#elif defined(lbr_gru)

STEP(forward) {
    if (ROW >= rows) return;
    const float u = sigmoid(WHOLE_SUM(0)), r = sigmoid(WHOLE_SUM(1)), product = PRODUCT(2);
    const float n = tanh(INPUT_SUM(2) + r * product);
    OUTPUT = hidden[NEW] = u * hidden[OLD] + (1 - u) * n;
#ifdef TRAINS
    SUM(0) = u, SUM(1) = r, SUM(2) = n, cells[NEW] = product;
#endif
}

STEP(backward) {
    if (ROW >= rows) return;
    const float u = SUM(0), r = SUM(1), n = SUM(2);
    const float dh = OUTPUT + HIDDEN_GRADIENT;
    const float dn = dh * (1 - u) * (1 - n * n);
    PRODUCT_GRADIENT(0) = SUM(0) = dh * (hidden[OLD] - n) * u * (1 - u);
    PRODUCT_GRADIENT(1) = SUM(1) = dn * cells[NEW] * r * (1 - r);
    PRODUCT_GRADIENT(2) = dn * r;
    SUM(2) = dn;
    HIDDEN_GRADIENT = dh * u;
}

#else // gru and augru, whose candidate multiplies the state after its reset

STEP(reset) {
    if (ROW < rows) carried[get_global_id(0)] = sigmoid(WHOLE_SUM(1)) * hidden[OLD];
}

STEP(forward) {
    if (ROW >= rows) return;
    float u = sigmoid(WHOLE_SUM(0));
#ifdef augru
    u *= 1 - attention[POSITION];
#endif
    OUTPUT = hidden[NEW] = u * hidden[OLD] + (1 - u) * tanh(WHOLE_SUM(2));
}

#endif
