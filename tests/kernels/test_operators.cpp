// Residuals, and cells that no engine was written for. They reach the engines only as instructions
// of a program, and must give the reference's outputs and gradients on each of them.
#include "internal_support.hpp"

using rnnc::Expr;
using rnnc::hidden_state;
using rnnc::input_term;
using rnnc::Slot;
using rnnc::StepStage;
using rnnc::StepSum;

namespace {

// No product reads its state, yet its steps depend on each other.
namespace blending {

constexpr Slot change = Slot::temporary(1);

rnnc::Nonlinearity gating(const rnnc::CellSetup &setup) {
    return {setup.options.gate, INFINITY, Slot::temporary(0)};
}

rnnc::Declaration declare(const rnnc::CellSizes &sizes) {
    rnnc::Declaration own;
    own.add_state(rnnc::State::hidden, sizes.hidden_size, rnnc::Role::initial_hidden);
    own.add_matrix(rnnc::Role::input_weights, 2, sizes.hidden_size, sizes.input_size);
    own.add_vector(rnnc::Role::input_bias, 2, sizes.hidden_size);
    return own;
}

void forward(rnnc::Step &step, const rnnc::CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Expr z = gating(setup).apply(stage, stage.sum({input_term(0)}));
    const Expr h = stage.read(hidden_state);
    const Expr difference = stage.sum({input_term(1)}) - h;
    stage.write(change, difference);
    stage.write(hidden_state, h + z * difference);
}

void backward(rnnc::Step &step, const rnnc::CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Expr dh = stage.new_hidden_gradient();
    const rnnc::Activated z = gating(setup).recall(stage);
    stage.write_gradient(StepSum{input_term(0)}, dh * stage.read(change) * z.slope);
    stage.write_gradient(StepSum{input_term(1)}, dh * z.value);
    stage.write(hidden_state.gradient(), dh * (1 - z.value));
}

const rnnc::Cell cell{BLENDING_CELL, "blending", declare, forward, nullptr, backward};

} // namespace blending

// Its first stage has no recurrent product, and writes a state whose old value the second reads:
//
//   c' = c / 2 + W0 x        h' = tanh(W1 x + U1 h + c)
namespace lagging {

constexpr Slot memory = Slot::state(1);

rnnc::Nonlinearity proposing(const rnnc::CellSetup &setup) {
    return {setup.options.candidate, INFINITY, Slot::temporary(0)};
}

rnnc::Declaration declare(const rnnc::CellSizes &sizes) {
    rnnc::Declaration own = rnnc::declare_gates<2>(sizes);
    own.add_state(rnnc::State::cell, sizes.hidden_size, rnnc::Role::initial_cell);
    return own;
}

void write_hidden(rnnc::Step &step, const rnnc::CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Expr sum = stage.sum(rnnc::gate_sum(1));
    stage.write(hidden_state, proposing(setup).apply(stage, sum + stage.read(memory)));
}

void forward(rnnc::Step &step, const rnnc::CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Expr sum = stage.sum({input_term(0)});
    stage.write(memory, stage.read(memory) * 0.5F + sum);
    write_hidden(step, setup);
}

void backward(rnnc::Step &step, const rnnc::CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Expr dh = stage.new_hidden_gradient();
    const Expr delta = dh * proposing(setup).recall(stage).slope;
    const Expr dc = stage.read(memory.gradient());
    stage.write_gradient(StepSum{input_term(0)}, dc);
    stage.write_gradient(rnnc::gate_sum(1), delta);
    stage.write(memory.gradient(), dc * 0.5F + delta);
    stage.write(hidden_state.gradient(), delta * 0.0F);
}

const rnnc::Cell cell{LAGGING_CELL, "lagging", declare, forward, nullptr, backward};
const rnnc::Cell without_its_memory{LAGGING_CELL, "forgetful", declare, write_hidden};

} // namespace lagging

void add_to_model(rnn_model *model, const Layer *layer) {
    if (layer->kind == RNN_RESIDUAL_LAYER) {
        const int64_t count = QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT);
        return OK(rnn_model_add_residual(model, count - 1 - layer->earlier));
    }
    rnnc::Layer own{&rnnc::recurrent_operator, layer->inputs, layer->units};
    own.cell = layer->cell == BLENDING_CELL ? &blending::cell : &lagging::cell;
    own.direction = static_cast<rnnc::Direction>(layer->direction);
    model->model.add_layer(own, {});
}

Layer private_layer(int kind, int units) {
    Layer layer{};
    layer.kind = kind;
    layer.units = units;
    layer.add_to = add_to_model;
    return layer;
}

void add_residual(Network &network, int earlier) {
    Layer layer = private_layer(RNN_RESIDUAL_LAYER, network_width(&network));
    layer.earlier = earlier;
    add_layer(&network, layer);
}

void add_private_cell(Network &network, int cell, int units, int direction) {
    Layer layer = private_layer(RNN_RECURRENT_LAYER, units);
    layer.cell = cell;
    layer.direction = direction;
    Layer *added = add_layer(&network, layer);
    if (cell != BLENDING_CELL) return;
    for (const int role : {RNN_HIDDEN_WEIGHTS, RNN_HIDDEN_BIAS}) remove_weights(added, role);
}

Network network_of(int inputs) {
    Network network{};
    network.inputs = inputs;
    return network;
}

void check_gradients(const Network &network, const rnn_model *model, int steps, int batch,
                     int flags) {
    Lesson lesson = create_lesson(&network, steps, batch, flags);
    FOR_EACH_ISA(isa) {
        for (const Purpose purpose : {TRAINING, RECOMPUTING}) {
            rnn_plan *plan = create_plan_for(purpose, model, isa, 2);
            rnn_session *session = session_on(plan);
            float *gradients = run_lesson(&lesson, session);
            check_by_finite_differences(&lesson, gradients);
            free(gradients);
            rnn_session_destroy(session);
            rnn_plan_destroy(plan);
        }
    }
    free_lesson(&lesson);
}

// Frees the network.
void check_both_ways(Network &network) {
    rnn_model *model = build_model(&network);
    FOR_EACH_ISA(isa) {
        Trial trial = start_trial_on(&network, model, isa, 2);
        check_call(&trial, 130, 2, 0, nullptr); // longer than a chunk
        check_call(&trial, 0, 2, 0, nullptr);
        check_ragged_call(&trial, 7, 101, RNN_LAST_STEP); // more rows than a group
        end_trial(&trial);
    }
    check_gradients(network, model, 6, 3, RNN_USE_LENGTHS | RNN_CONTINUE);
    check_gradients(network, model, 4, 2, RNN_LAST_STEP | RNN_BATCH_FIRST | RNN_USE_LENGTHS);
    rnn_model_destroy(model);
    check_network(&network);
}

TEST(residuals_around_each_kind_of_layer) {
    for (int kind = 0; kind < 6; ++kind) {
        seed_random(kind);
        const int width = kind % 2 == 0 ? 10 : 16;
        Network network = network_of(width);
        if (kind == 0) add_recurrent(&network, RNN_CELL_LSTM, width, 0, RNN_FORWARD);
        if (kind == 1) add_recurrent(&network, RNN_CELL_GRU, width, 0, RNN_BIDIRECTIONAL_SUM);
        if (kind == 2)
            add_recurrent(&network, RNN_CELL_MGU, width / 2, 0, RNN_BIDIRECTIONAL_CONCAT);
        if (kind == 3) add_dense(&network, width, RNN_SOFTMAX);
        if (kind == 4) add_normalization(&network, 1e-2);
        if (kind == 5) add_activation(&network, RNN_SIGMOID);
        add_residual(network, -1);
        check_both_ways(network);
    }
}

TEST(residuals_that_cross_and_one_in_the_head) {
    seed_random(2);
    Network network = network_of(6);
    add_recurrent(&network, RNN_CELL_LSTM, 3, 0, RNN_BIDIRECTIONAL_CONCAT);
    add_recurrent(&network, RNN_CELL_VANILLA, 6, 0, RNN_REVERSE);
    add_residual(network, -1);
    add_residual(network, 0);
    add_recurrent(&network, RNN_CELL_LBR_GRU, 7, 0, RNN_FORWARD);
    add_dense(&network, 7, RNN_TANH);
    add_residual(network, 4);
    rnn_model *model = build_model(&network);
    check_gradients(network, model, 3, 4, RNN_FINAL_STATE | RNN_USE_LENGTHS);
    rnn_model_destroy(model);
    check_both_ways(network);
}

TEST(gradients_cross_the_segments_of_a_long_call) {
    seed_random(3);
    Network network = network_of(3);
    add_recurrent(&network, RNN_CELL_GRU, 3, 0, RNN_FORWARD);
    add_dense(&network, 3, RNN_TANH);
    add_residual(network, 0);
    rnn_model *model = build_model(&network);
    check_gradients(network, model, 90, 9, RNN_USE_LENGTHS);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(cells_of_other_shapes_than_the_built_in_ones) {
    for (const int cell : {BLENDING_CELL, LAGGING_CELL}) {
        seed_random(cell);
        Network network = network_of(5);
        add_private_cell(network, cell, 19, RNN_FORWARD);
        add_private_cell(network, cell, 6, RNN_BIDIRECTIONAL_CONCAT);
        check_both_ways(network);
    }
}

void assert_plan_refused(const rnn_model *model, rnn_status status, const char *cause) {
    rnn_plan *plan = nullptr;
    assert_int_equal(rnn_plan_create(test_engine(), model, nullptr, &plan), status);
    assert_contains(rnn_last_error(), cause);
}

TEST(a_step_that_leaves_a_state_unwritten_is_refused) {
    rnn_model *model = nullptr;
    OK(rnn_model_create(4, &model));
    model->model.add_layer({&rnnc::recurrent_operator, 4, 4, &lagging::without_its_memory}, {});
    OK(rnn_model_initialize_weights(model, 1));
    assert_plan_refused(model, RNN_UNSUPPORTED, "must write each of its states");
    rnn_model_destroy(model);
}

TEST(a_residual_of_token_ids_or_of_towers_is_refused) {
    const auto assert_refused = [](Network &network, const char *cause) {
        rnn_model *model = build_model(&network);
        assert_int_equal(rnn_model_add_residual(model, 1), RNN_INVALID_ARGUMENT);
        assert_contains(rnn_last_error(), cause);
        rnn_model_destroy(model);
        free_network(&network);
    };
    Network tokens = network_of(1);
    add_embedding(&tokens, 3, 1);
    assert_refused(tokens, "token ids");

    Network towers = network_of(4);
    add_recurrent(&towers, RNN_CELL_GRU, 2, 0, RNN_BIDIRECTIONAL_SUM);
    add_towers(&towers, RNN_CELL_GRU, 2, 0, RNN_BIDIRECTIONAL_CONCAT);
    assert_refused(towers, "each direction by itself");
}

TEST(a_plan_describes_its_program) {
    Network network = network_of(4);
    add_dense(&network, 4, RNN_TANH);
    add_recurrent(&network, RNN_CELL_LSTM, 4, 0, RNN_FORWARD);
    rnn_model *model = build_model(&network);
    for (const Purpose purpose : {INFERENCE, TRAINING}) {
        rnn_plan *plan = create_plan_for(purpose, model, RNN_ISA_BEST, 1);
        const char *text = rnn_plan_describe(plan);
        assert_contains(text, "= stage of 1 product (%0)\n  scan of layer 1:\n");
        assert_contains(text, "  %6[4] = copy (%4.0) for the final state\n");
        assert_int_equal(strstr(text, "accumulate (%0, ") != nullptr, purpose == TRAINING);
        rnn_plan_destroy(plan);
    }
    rnn_model_destroy(model);
    free_network(&network);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(residuals_around_each_kind_of_layer),
        cmocka_unit_test(residuals_that_cross_and_one_in_the_head),
        cmocka_unit_test(gradients_cross_the_segments_of_a_long_call),
        cmocka_unit_test(cells_of_other_shapes_than_the_built_in_ones),
        cmocka_unit_test(a_step_that_leaves_a_state_unwritten_is_refused),
        cmocka_unit_test(a_residual_of_token_ids_or_of_towers_is_refused),
        cmocka_unit_test(a_plan_describes_its_program),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
