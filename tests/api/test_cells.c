/* Every cell, option and instruction set against the reference, around every size of tile. */
#include "trial.h"

/* Vectors hold 4, 8 or 16 units, and a tile up to 8 vectors. */
static const int unit_counts[] = {1,  2,  3,  4,  5,  7,  8,  9,  15, 16, 17,  23,  24,  25,
                                  31, 32, 33, 40, 47, 48, 49, 63, 64, 65, 100, 127, 128, 129};
/* A tile has up to 6 rows, and more are cut into tiles of two heights. */
static const int row_counts[] = {1, 2, 3, 4, 5, 6, 7, 11, 12, 13, 17};
/* Products are unrolled by 4, and loop from 8 on. */
static const int depths[] = {1, 3, 4, 5, 7, 8, 9, 12, 13, 64, 65};

static void sweep(int cell, bool peepholes, bool projected) {
    seed_random(cell);
    for (int at = 0; at < COUNT(unit_counts); at++) {
        Network network = {.inputs = depths[at % COUNT(depths)]};
        Layer *layer =
            add_recurrent(&network, cell, unit_counts[at],
                          projected ? unit_counts[COUNT(unit_counts) - 1 - at] : 0, RNN_FORWARD);
        if (peepholes) add_weights(layer, RNN_PEEPHOLE_WEIGHTS);
        FOR_EACH_ISA(isa) {
            Trial trial = start_trial(&network, isa, 1);
            for (int rows = 0; rows < COUNT(row_counts); rows++) {
                check_call(&trial, 2, row_counts[rows], 0, NULL);
                check_call(&trial, 1, row_counts[rows], RNN_CONTINUE, NULL);
            }
            end_trial(&trial);
        }
        free_network(&network);
    }
}

TEST(every_cell_at_every_size) {
    for (int cell = 0; cell < cell_count(); cell++) sweep(nth_cell(cell), false, false);
}
TEST(peephole_lstm_at_every_size) { sweep(RNN_CELL_LSTM, true, false); }
TEST(projected_lstm_at_every_size) { sweep(RNN_CELL_LSTM, false, true); }
TEST(projected_peephole_lstm_at_every_size) { sweep(RNN_CELL_LSTM, true, true); }

TEST(stateless_layers_at_every_size) {
    seed_random(1);
    for (int at = 0; at < COUNT(unit_counts); at++) {
        Network networks[] = {
            {.inputs = depths[at % COUNT(depths)]}, {.inputs = unit_counts[at]}, {.inputs = 1}};
        add_dense(&networks[0], unit_counts[at], RNN_TANH);
        add_activation(&networks[1], at % 2 ? RNN_SIGMOID : RNN_LOG_SOFTMAX);
        add_embedding(&networks[2], 5, unit_counts[at]);
        for (Network *network = networks; network < networks + COUNT(networks); network++) {
            FOR_EACH_ISA(isa) {
                Trial trial = start_trial(network, isa, 1);
                for (int rows = 0; rows < COUNT(row_counts); rows++)
                    check_call(&trial, 1, row_counts[rows], 0, NULL);
                check_ragged_call(&trial, 30, 9, RNN_LAST_STEP);
                end_trial(&trial);
            }
            free_network(network);
        }
    }
}

/* Tiles fetch such weights ahead, and the input's product is hoisted for more rows. */
TEST(weights_far_past_the_cache_at_few_and_many_rows) {
    seed_random(8);
    Network network = {.inputs = 2100};
    add_recurrent(&network, RNN_CELL_LSTM, 125, 0, RNN_FORWARD);
    FOR_EACH_ISA(isa) {
        if (sweep_stride() > 1 && isa != widest_isa()) continue;
        Trial trial = start_trial(&network, isa, 1);
        for (int rows = 3; rows < 50; rows += 23) check_call(&trial, 3, rows, 0, NULL);
        end_trial(&trial);
    }
    free_network(&network);
}

TEST(every_cell_in_every_direction) {
    seed_random(2);
    for (int cell = 0; cell < cell_count(); cell++) {
        for (int direction = RNN_FORWARD; direction <= RNN_BIDIRECTIONAL_SUM; direction++) {
            for (int units = 15; units <= 16; units++) {
                Network network = {.inputs = 6};
                add_weights(add_recurrent(&network, nth_cell(cell), units, 0, direction),
                            RNN_INITIAL_HIDDEN);
                check_network(&network);
            }
        }
    }
}

static Activation with_parameters(int kind) {
    const bool has_beta = kind >= RNN_HARD_SIGMOID && kind <= RNN_AFFINE;
    const bool has_alpha =
        has_beta || kind == RNN_RELU || (kind >= RNN_LEAKY_RELU && kind <= RNN_ELU);
    return (Activation){kind, has_alpha, kind == RNN_RELU ? -0.25 : 0.375, has_beta ? 0.25 : 0};
}

/* One direction takes the default parameters and the other its own. */
TEST(every_activation_in_every_place) {
    seed_random(3);
    for (int kind = RNN_IDENTITY; kind <= RNN_SOFTPLUS; kind++) {
        Network stateless = {.inputs = 5};
        add_dense(&stateless, 19, kind)->sides[0].activations[OUTPUT] = with_parameters(kind);
        add_dense(&stateless, 19, RNN_IDENTITY);
        add_activation(&stateless, kind);
        check_network(&stateless);
        if (kind == RNN_SOFTMAX || kind == RNN_LOG_SOFTMAX) continue;
        for (int cell = 0; cell < cell_count(); cell++) {
            for (int which = GATE; which <= OUTPUT; which++) {
                if (!has_activation(nth_cell(cell), which)) continue;
                if ((kind + cell + which) % sweep_stride() != 0) continue;
                Network network = {.inputs = 4};
                Layer *layer =
                    add_recurrent(&network, nth_cell(cell), 18, 0, RNN_BIDIRECTIONAL_CONCAT);
                layer->sides[0].activations[which].kind = kind;
                layer->sides[1].activations[which] = with_parameters(kind);
                /* Unbounded gates would make the state, and with it any error, grow without end. */
                if (which == GATE) layer->sides[0].clip = layer->sides[1].clip = 1.0625;
                check_network(&network);
            }
        }
    }
}

TEST(clip_bounds_every_gate) {
    seed_random(4);
    for (int cell = 0; cell < cell_count(); cell++) {
        Network network = {.inputs = 9};
        Layer *layer = add_recurrent(&network, nth_cell(cell), 20, 0, RNN_BIDIRECTIONAL_SUM);
        layer->sides[0].clip = 0.25;
        layer->sides[1].clip = INFINITY;
        check_network(&network);
    }
}

/* The largest graph there is, which must spill on any vector unit. */
TEST(an_lstm_with_every_option_at_once) {
    seed_random(5);
    for (int coupled = 0; coupled <= 1; coupled++) {
        Network network = {.inputs = 7};
        Layer *layer = add_recurrent(&network, RNN_CELL_LSTM, 70, 11, RNN_REVERSE);
        add_weights(layer, RNN_PEEPHOLE_WEIGHTS);
        add_weights(layer, RNN_INITIAL_HIDDEN);
        add_weights(layer, RNN_INITIAL_CELL);
        layer->sides[0].coupled = coupled;
        layer->sides[0].clip = 0.5;
        layer->sides[0].activations[GATE].kind = RNN_SOFTPLUS;
        layer->sides[0].activations[CANDIDATE] = with_parameters(RNN_ELU);
        layer->sides[0].activations[OUTPUT] = with_parameters(RNN_SCALED_TANH);
        check_network(&network);
    }
}

TEST(towers_read_their_own_direction) {
    seed_random(6);
    for (int lower = RNN_BIDIRECTIONAL_CONCAT; lower <= RNN_BIDIRECTIONAL_SUM; lower++) {
        for (int upper = RNN_BIDIRECTIONAL_CONCAT; upper <= RNN_BIDIRECTIONAL_SUM; upper++) {
            Network network = {.inputs = 5};
            add_recurrent(&network, RNN_CELL_LSTM, 20, 9, lower);
            add_towers(&network, RNN_CELL_GRU, 16, 0, lower);
            add_towers(&network, RNN_CELL_LBR_GRU, 7, 0, upper);
            check_network(&network);
        }
    }
}

TEST(absent_biases_act_as_zeros) {
    seed_random(7);
    for (int cell = 0; cell < cell_count(); cell++) {
        Network network = {.inputs = 3};
        Layer *layer = add_recurrent(&network, nth_cell(cell), 5, 0, RNN_FORWARD);
        remove_weights(layer, RNN_INPUT_BIAS);
        remove_weights(layer, RNN_HIDDEN_BIAS);
        check_network(&network);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_cell_at_every_size),
        cmocka_unit_test(peephole_lstm_at_every_size),
        cmocka_unit_test(projected_lstm_at_every_size),
        cmocka_unit_test(projected_peephole_lstm_at_every_size),
        cmocka_unit_test(stateless_layers_at_every_size),
        cmocka_unit_test(weights_far_past_the_cache_at_few_and_many_rows),
        cmocka_unit_test(every_cell_in_every_direction),
        cmocka_unit_test(every_activation_in_every_place),
        cmocka_unit_test(clip_bounds_every_gate),
        cmocka_unit_test(an_lstm_with_every_option_at_once),
        cmocka_unit_test(towers_read_their_own_direction),
        cmocka_unit_test(absent_biases_act_as_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
