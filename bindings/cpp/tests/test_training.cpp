// For the input 2, 1 and an output gradient of ones, the halving model's states have the gradients
// 1.5 and 1, and its two weights 4 and 2.
#include "support.hpp"

#include <numbers>

namespace {

Session random_session(Cell cell, int layer_count) {
    Model model(1);
    for (int layer = 0; layer < layer_count; ++layer) model.add_recurrent(cell, 4);
    model.initialize_weights(1);
    return session_of(model, {.training = true});
}

void gradients_are_those_worked_out_by_hand(void **) {
    Session session = session_of(halving_model(), {.training = true, .recompute = true});
    session.run(2, 1, Floats{2, 1});
    Floats input_gradient(2);
    session.backward(Floats{1, 1}, input_gradient);
    EXPECT(input_gradient == Floats{1.5, 1} && session.flat_gradient() == Floats{4, 2});
    EXPECT(session.state(0, State::initial_hidden_gradient) == Floats{0.75});

    const Engine engine;
    session.set_state(0, State::final_hidden_gradient, Floats{1});
    session.backward(Tensor(engine, ElementType::f32, {2, 1, 1}), nullptr, CallFlags::accumulate);
    Floats gradient(1);
    session.read_gradient(0, 0, Role::input_weights, Convention::keras, gradient);
    EXPECT(gradient == Floats{6});
    Tensor tensor = Tensor::wrap(engine, gradient, {1, 1});
    session.read_gradient(0, 0, Role::hidden_weights, Convention::keras, tensor);
    EXPECT(gradient == Floats{4});
}

// With zero weights the gate is 1/2 and the candidate 0, so a step halves the state.
void an_mgu_runs_and_trains(void **) {
    Model model(1);
    model.add_recurrent(Cell::mgu, 1);
    model.set_weights(0, 0, Role::input_weights, Convention::pytorch, Floats{0, 0});
    model.set_weights(0, 0, Role::hidden_weights, Convention::pytorch, Floats{0, 0});
    Session session = session_of(model, {.training = true});
    session.set_state(0, State::hidden, Floats{4});
    EXPECT(session.run(1, 1, Floats{1}, CallFlags::continue_) == Floats{2});
    session.backward(Floats{1});
    EXPECT(session.flat_gradient() == Floats{-1, 0.5, -4, 1});
}

void a_record_outlives_its_session(void **) {
    const Engine engine;
    Plan plan(engine, halving_model(), {.training = true});
    Session session(plan);
    session.run(2, 1, Floats{2, 1});
    const int64_t bytes = session.record_bytes();
    const Record record = session.take_record();
    EXPECT(record.steps() == 2 && record.batch() == 1 && record.bytes() == bytes);

    session = Session(plan);
    const Floats ones{1, 1};
    Floats input_gradient(2);
    session.backward(record, ones, input_gradient);
    EXPECT(input_gradient == Floats{1.5, 1});
    Tensor tensor(engine, ElementType::f32, {2, 1, 1});
    session.backward(record, TensorView::wrap(engine, ones, {2, 1, 1}), &tensor);
    EXPECT(std::ranges::equal(tensor.as_span<float>(), input_gradient));

    plan.set_weights(halving_model());
    EXPECT_REFUSED(invalid_state, "weights have changed", session.backward(record, ones));
}

void what_was_moved_from_is_not_taken_for_absent(void **) {
    Session session = session_of(halving_model(), {.training = true});
    const Tensor zeros(Engine(), ElementType::f32, {1, 1, 1});
    session.run(1, 1, Floats{1});
    const Record no_record(nullptr);
    Tensor no_tensor(nullptr);
    EXPECT_REFUSED(invalid_argument, "record was moved from", session.backward(no_record, zeros));
    EXPECT_REFUSED(invalid_argument, "input_gradient was moved from",
                   session.backward(zeros, &no_tensor));
}

void losses_give_gradients_apart_or_in_place(void **) {
    Session session = random_session(Cell::gru, 1);
    session.run(1, 1, Floats{1}, CallFlags::no_record);
    Floats output(4, 1);
    const Floats target{1, 1, 1, 3};
    EXPECT(session.mean_squared_error(output, target) == 1);
    session.mean_squared_error(output, target, output);
    EXPECT(output == Floats{0, 0, 0, -1});

    const double loss = session.cross_entropy(Floats(4), Integers{2}, output);
    EXPECT(std::abs(loss - std::log(4)) < 1e-6 && output == Floats{0.25, 0.25, -0.75, 0.25});
}

void each_kind_of_loss_takes_its_parameters_and_weights(void **) {
    Session session = random_session(Cell::gru, 1);
    session.run(1, 1, Floats{1}, CallFlags::no_record);
    const Floats target{1, 0, 0, 0};
    const auto loss_and_slope = [&](Loss kind, const Floats &parameters) {
        Floats output(4);
        const double loss = session.loss(kind, output, target, output, parameters, Floats{4});
        return Floats{static_cast<float>(loss), output[0]};
    };
    EXPECT(loss_and_slope(Loss::mse, {}) == Floats{1, -2});
    EXPECT(loss_and_slope(Loss::l1, {}) == Floats{1, -1});
    EXPECT(loss_and_slope(Loss::huber, {0.5}) == Floats{0.375, -0.5});
    EXPECT(loss_and_slope(Loss::quantile, {0.25, 0.5, 0.5, 0.5}) == Floats{0.25, -0.25});
    EXPECT(are_close(loss_and_slope(Loss::binary_cross_entropy, {}),
                     {1.75F * std::numbers::ln2_v<float>, -0.5}));
    EXPECT(session.loss(Loss::huber, Floats(4), target) == 0.125);
    EXPECT_REFUSED(invalid_argument, "takes no parameter", loss_and_slope(Loss::l1, {1}));
    EXPECT(name(Loss::huber) == "huber" && constants<Loss>().at(4) == Loss::binary_cross_entropy);
}

// Smoothing gives the labels the shares 1/8, 1/8, 5/8 and 1/8, which the weights then multiply.
void a_cross_entropy_takes_weights_and_smoothing(void **) {
    Session session = random_session(Cell::gru, 1);
    session.run(1, 1, Floats{1}, CallFlags::no_record);
    Floats output(4);
    const Integers label{2};
    const double loss =
        session.weighted_cross_entropy(output, label, Floats{9, 1, 1, 1}, 0.5, output);
    EXPECT(std::abs(loss - 2 * std::log(4)) < 1e-6);
    EXPECT(are_close(output, {-0.625, 0.375, -0.125, 0.375}));
    EXPECT_REFUSED(invalid_argument, "smoothing",
                   session.weighted_cross_entropy(output, label, {}, 2));
}

void dropout_follows_its_seed(void **) {
    Session session = random_session(Cell::lstm, 2);
    const auto run = [&](int64_t seed) {
        session.set_dropout(0.5, seed);
        return session.run(8, 1, Floats(8, 1));
    };
    const Floats first = run(1);
    EXPECT(run(1) == first && run(2) != first);
}

void the_attention_has_a_gradient(void **) {
    Session session = random_session(Cell::augru, 1);
    // One step's output is linear in its attention.
    const auto first_output_at = [&](float attention) {
        session.set_attention(Floats{attention});
        return session.run(1, 1, Floats{1})[0];
    };
    const float slope = first_output_at(1) - first_output_at(0);
    Floats gradient(1);
    session.backward(Floats{1, 0, 0, 0});
    session.read_attention_gradient(gradient);
    EXPECT(std::abs(slope) > 1e-3F && std::abs(gradient[0] - slope) < 1e-6F);
}

void an_optimizer_steps_and_resumes(void **) {
    Model model = halving_model();
    Session session = session_of(model, {.training = true});
    Optimizer optimizer(session.plan(), OptimizerKind::sgd);
    optimizer.set(OptimizerOption::learning_rate, 0.25);
    optimizer.set(OptimizerOption::momentum, 0.5);
    EXPECT(optimizer.get(OptimizerOption::momentum) == 0.5);
    EXPECT_REFUSED(invalid_argument, "sgd has no beta1",
                   optimizer.set(OptimizerOption::beta1, 0.5));

    optimizer.set_moments(Floats{2, -4});
    optimizer.set_step_count(7);
    session.set_flat_gradient(Floats{3, 4});
    optimizer.step(session);
    EXPECT(optimizer.step_count() == 8 && optimizer.gradient_norm() == 5);
    EXPECT(optimizer.moments() == Floats{4, 2});
    session.plan().read_weights(model);
    EXPECT(model.weights(0, 0, Role::input_weights, Convention::pytorch) == Floats{0});
    EXPECT(model.weights(0, 0, Role::hidden_weights, Convention::pytorch) == Floats{0});
}

// y = tanh(x w + b), with b frozen. For the x of 1, 2 the product is zero.
Model tanh_graph() {
    const Engine cpu;
    const Floats w{0.5, 1, -0.25, -0.5};
    const Floats b{0.5, -1};
    Model model = Model::graph();
    model.add_input("x", ElementType::f32, {open_size, 2});
    model.add_constant("w", Tensor(cpu, ElementType::f32, {2, 2}));
    model.add_constant("b", TensorView::wrap(cpu, b, {2}));
    model.add_node("MatMul", {"x", "w"}, {"product"});
    model.add_node("Add", {"product", "b"}, {"sum"});
    model.add_node("Tanh", {"sum"}, {"y"});
    model.add_output("y", ElementType::f32);
    model.set_weights("w", TensorView::wrap(cpu, w, {2, 2}));
    model.freeze("b");
    return model;
}

bool is_near(const Tensor &tensor, const Floats &expected) {
    return std::ranges::equal(tensor.as_span<float>(), expected, [](float left, float right) {
        return std::abs(left - right) < 1e-5F;
    });
}

void a_graph_has_gradients_by_name(void **) {
    const Engine cpu;
    Session session = session_of(tanh_graph(), {.training = true});
    Floats x{1, 2};
    const Floats ones{1, 1};
    Tensor of_x(cpu, ElementType::f32, {1, 2});
    Tensor of_w(cpu, ElementType::f32, {2, 2});
    session.bind_input("x", Tensor::wrap(cpu, x, {1, 2}));
    session.bind_output_gradient("y", TensorView::wrap(cpu, ones, {1, 2}));
    session.bind_input_gradient("x", of_x);
    session.bind_weight_gradient("w", of_w);
    session.run();
    x[0] = 7;
    session.run(CallFlags::no_record);
    session.run_backward();
    const float p = 1 - (std::tanh(0.5F) * std::tanh(0.5F));
    const float q = 1 - (std::tanh(1.0F) * std::tanh(1.0F));
    EXPECT(is_near(of_x, {(p / 2) + q, (-p / 4) - (q / 2)}) && is_near(of_w, {p, q, 2 * p, 2 * q}));

    const Record record = session.take_record();
    session.run_backward(record, CallFlags::accumulate);
    EXPECT(is_near(of_w, {2 * p, 2 * q, 4 * p, 4 * q}));
    session.unbind_gradient(PortSide::output_port, "y");
    EXPECT_REFUSED(invalid_state, "no output has a gradient", session.run_backward(record));
}

void a_graph_learns_and_frozen_weights_stay(void **) {
    const Engine cpu;
    Model model = tanh_graph();
    EXPECT(model.named_weights() ==
           std::vector<NamedWeights>{{"w", {2, 2}, false}, {"b", {2}, true}});
    Session session = session_of(model, {.training = true});
    Optimizer optimizer(session.plan(), OptimizerKind::sgd);
    optimizer.set(OptimizerOption::learning_rate, 0.1);
    const Floats x{1, 2};
    Floats y(2);
    Tensor output = Tensor::wrap(cpu, y, {1, 2});
    session.bind_input("x", TensorView::wrap(cpu, x, {1, 2}));
    session.bind_output("y", output);
    session.bind_output_gradient("y", output);
    std::vector<double> losses;
    for (int step = 0; step < 30; ++step) {
        session.run();
        losses.push_back(session.mean_squared_error(y, Floats{0, 0}, y));
        session.run_backward();
        optimizer.step(session);
    }
    EXPECT(losses.back() < losses.front() / 100);
    session.plan().read_weights(model);
    Tensor b(cpu, ElementType::f32, {2});
    model.read_weights("b", b);
    EXPECT(is_near(b, {0.5, -1}));
    model.freeze("b", false);
    EXPECT(!model.named_weights().at(1).is_frozen);
}

void a_residual_goes_round_a_mamba_block(void **) {
    Model model(2);
    model.add_recurrent(Cell::mamba, 2);
    model.set_layer_option(0, all_directions, LayerOption::state_size, 5);
    model.initialize_weights(1);
    const Floats input{1, 2, 3, 4};
    Floats expected = session_of(model).run(2, 1, input);
    for (size_t at = 0; at < input.size(); ++at) expected[at] += input[at];

    model.add_residual(1);
    EXPECT(model.layer(1).kind == LayerKind::residual && model.layer(1).span == 1);
    EXPECT(model.named_weights().at(0) == NamedWeights{"layers.0.0.input_weights", {8, 2}, false});
    Session session = session_of(model, {.training = true});
    Floats output = session.run(2, 1, input);
    EXPECT(is_near(Tensor::wrap(Engine(), output, {4}), expected));
    // Four channels each keep three inputs, and a state of five.
    EXPECT(session.state(0, State::hidden).size() == 12 &&
           session.state(0, State::cell).size() == 20);
    session.backward(Floats(4, 1));
    EXPECT(session.state(0, State::initial_hidden_gradient).size() == 12);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(gradients_are_those_worked_out_by_hand),
        cmocka_unit_test(an_mgu_runs_and_trains),
        cmocka_unit_test(a_record_outlives_its_session),
        cmocka_unit_test(what_was_moved_from_is_not_taken_for_absent),
        cmocka_unit_test(losses_give_gradients_apart_or_in_place),
        cmocka_unit_test(each_kind_of_loss_takes_its_parameters_and_weights),
        cmocka_unit_test(a_cross_entropy_takes_weights_and_smoothing),
        cmocka_unit_test(dropout_follows_its_seed),
        cmocka_unit_test(the_attention_has_a_gradient),
        cmocka_unit_test(an_optimizer_steps_and_resumes),
        cmocka_unit_test(a_graph_has_gradients_by_name),
        cmocka_unit_test(a_graph_learns_and_frozen_weights_stay),
        cmocka_unit_test(a_residual_goes_round_a_mamba_block),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
