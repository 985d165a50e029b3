#include "support.hpp"

namespace {

void the_library_describes_itself(void **) {
    EXPECT(version() == PACKAGE_VERSION && name(Activation::log_softmax) == "log_softmax");
    const Engine engine;
    EXPECT(Engine::count(EngineKind::cpu) == 1 && engine.kind() == EngineKind::cpu);
    EXPECT(engine.threads() >= 1 && !engine.describe().empty());
    EXPECT(engine.default_isa() <= engine.max_isa());
    EXPECT_REFUSED(invalid_argument, "index", Engine(EngineKind::cpu, 1));
}

template <class... Constant>
bool are_listed_from_the_first() {
    const auto is_first = [](auto constant) {
        return rnn_constant_name(static_cast<int32_t>(constant) - 1) == nullptr;
    };
    return (is_first(constants<Constant>().at(0)) && ...);
}

void constants_are_listed_and_flags_tested(void **) {
    EXPECT(constants<Direction>() == std::vector{Direction::forward, Direction::reverse,
                                                 Direction::bidirectional_concat,
                                                 Direction::bidirectional_sum});
    EXPECT(are_listed_from_the_first<EngineKind, Isa, LayerKind, Cell, Activation, Convention, Role,
                                     Precision, ElementType, State, OptimizerKind>());
    const CallFlags flags = CallFlags::batch_first | CallFlags::last_step;
    EXPECT(has_any(flags, CallFlags::last_step | CallFlags::final_state));
    EXPECT(!has_any(flags, CallFlags::continue_) && !has_any(flags, CallFlags::none));
}

void layers_are_described_as_they_were_added(void **) {
    Model model(1);
    model.add_embedding(9, 5);
    model.add_projected_lstm(4, 3, Direction::bidirectional_concat);
    model.add_dense(2, Activation::relu);
    model.add_activation(Activation::softmax);
    model.initialize_weights(1);
    EXPECT(model.input_size() == 1 && model.output_size() == 2 && model.layer_count() == 4);
    EXPECT(model.vocabulary_size() == 9 && !model.is_forward_only() && !model.uses_attention());
    EXPECT(model.parameter_count() == 45 + 2 * (16 * (5 + 3 + 2) + 12) + 14);
    EXPECT(model.weight_bytes() == 4 * model.parameter_count());
    const Layer lstm{
        LayerKind::recurrent, 5, 6, 2, Cell::lstm, Direction::bidirectional_concat, 4, 3, 3, 4};
    EXPECT(model.layer(1) == lstm && !model.layer(2).cell);

    const Plan plan(Engine(), model, {.threads = 1, .max_isa = Isa::portable});
    EXPECT(plan.input_size() == 1 && plan.output_size() == 2 && plan.layer_count() == 4);
    EXPECT(plan.vocabulary_size() == 9 && plan.layer(1) == lstm);
    EXPECT(plan.threads() == 1 && plan.isa() == Isa::portable);
    EXPECT(!plan.is_forward_only() && !plan.uses_attention() && !plan.is_training());
    EXPECT(plan.parameter_count() == model.parameter_count());
    EXPECT(plan.bytes() >= model.weight_bytes() && !plan.describe().empty());
}

void layer_options_come_back(void **) {
    Model model(2);
    model.add_recurrent(Cell::lstm, 3, Direction::bidirectional_concat);
    model.add_recurrent(Cell::lstm, 3, Direction::bidirectional_sum);
    model.set_activation(0, 1, ActivationSlot::gate, Activation::hard_sigmoid);
    model.set_layer_option(0, 1, LayerOption::gate_alpha, 0.25);
    model.set_coupled_gates(0, all_directions, true);
    model.set_towers(1, true);
    EXPECT(model.activation(0, 0, ActivationSlot::gate) == Activation::sigmoid);
    EXPECT(model.activation(0, 1, ActivationSlot::gate) == Activation::hard_sigmoid);
    EXPECT(model.layer_option(0, 1, LayerOption::gate_alpha) == 0.25);
    EXPECT(model.has_coupled_gates(0, 0) && !model.has_coupled_gates(1, 0));
    EXPECT(model.has_towers(1) && model.layer(1).input_size == 3);
}

void a_layer_lists_the_options_that_it_has(void **) {
    using Settings = std::vector<LayerSetting>;
    Model model(2);
    model.add_recurrent(Cell::vanilla, 3, Direction::bidirectional_concat);
    model.add_normalization(0.5);
    model.set_activation(0, 1, ActivationSlot::output, Activation::elu);
    model.set_layer_option(0, 1, LayerOption::clip, 4);
    EXPECT(model.layer_settings(0, 0).at(0) == LayerSetting{"output_activation", Activation::tanh});
    EXPECT(model.layer_settings(0, 1) == Settings{{"output_activation", Activation::elu},
                                                  {"output_alpha", 1.0},
                                                  {"clip", 4.0},
                                                  {"towers", 0.0}});
    EXPECT(model.layer_settings(1, 0) == Settings{{"epsilon", 0.5}});
    EXPECT_REFUSED(invalid_argument, "layer", model.layer_settings(2, 0));
    EXPECT_REFUSED(invalid_argument, "direction", model.layer_settings(0, all_directions));
}

void weights_change_convention(void **) {
    Model model(3);
    model.add_dense(2);
    const Role role = Role::input_weights;
    const Floats weights{1, 2, 3, 4, 5, 6};
    EXPECT(model.weight_count(0, 0, role) == 6 && !model.has_weights(0, 0, role));
    EXPECT_REFUSED(invalid_argument, "expected 6",
                   model.set_weights(0, 0, role, Convention::keras, Floats(5)));
    model.set_weights(0, 0, role, Convention::pytorch, weights);
    EXPECT(model.weights(0, 0, role, Convention::keras) == Floats{1, 4, 2, 5, 3, 6});

    Tensor tensor(Engine(), ElementType::bf16, {3, 2});
    model.read_weights(0, 0, role, Convention::keras, tensor);
    model.initialize_weights(1);
    model.set_weights(0, 0, role, Convention::keras, tensor);
    EXPECT(model.weights(0, 0, role, Convention::onnx) == weights);
}

void files_keep_weights_and_metadata(void **) {
    Model model = halving_model();
    model.set_metadata("zeta", "ζ");
    model.set_metadata("alpha", "");
    model.set_metadata("gone", "soon");
    model.remove_metadata("gone");
    EXPECT_REFUSED(invalid_argument, "the value has a NUL character at byte 1",
                   model.set_metadata("key", std::string("a\0b", 3)));

    const std::filesystem::path path = "test_cpp_models.safetensors";
    model.save(path);
    const Model loaded = Model::load(path);
    std::filesystem::remove(path);
    EXPECT(loaded.sources() == std::vector{path} && model.sources().empty());
    EXPECT(loaded.metadata_keys() == std::vector<std::string>{"alpha", "zeta"});
    EXPECT(loaded.metadata("zeta") == "ζ" && !loaded.metadata("gone"));
    EXPECT(session_of(loaded).run(2, 1, Floats{2, 1}) == Floats{2, 2});
    EXPECT_REFUSED(io_error, path.string(), Model::load(path));
    EXPECT_REFUSED(bad_file, "empty", Model::from_bytes({}));
}

void a_selection_picks_from_a_state_dict(void **) {
    const std::string header =
        R"({"head.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}})";
    const std::string two{0, 0, 0, 0x40};
    const std::string file = static_cast<char>(header.size()) + std::string(7, 0) + header + two;
    const Model model = Model::from_bytes(std::as_bytes(std::span(file)), "head:relu");
    EXPECT(session_of(model).run(2, 1, Floats{-1, 3}) == Floats{0, 6});
}

void precisions_reach_the_plan(void **) {
    Model model = halving_model();
    model.set_precision(Precision::f16);
    EXPECT(model.precision() == Precision::f16 &&
           Plan(Engine(), model).precision() == Precision::f16);
    Session session = session_of(model, {.precision = Precision::bf16, .force_precision = true});
    EXPECT(session.plan().layer_precision(0) == Precision::bf16);
    EXPECT(session.run(2, 1, Floats{2, 1}) == Floats{2, 2});
}

void static_int8_keeps_its_scales(void **) {
    Model model = halving_model();
    model.set_data_quantization(ElementType::u8, {.scale = 16, .shift = 128});
    EXPECT(model.data_quantization() == std::pair(ElementType::u8, Quantization{16, 128}));

    Floats scales(1);
    model.set_weight_scales(0, 0, Role::input_weights, Convention::onednn, Floats{64});
    model.read_weight_scales(0, 0, Role::input_weights, Convention::onednn, scales);
    EXPECT(scales == Floats{64});

    const Floats sample{-1, 1};
    model.calibrate(ElementType::s8, TensorView::wrap(Engine(), sample, {2, 1, 1}));
    const auto [type, quantization] = model.data_quantization();
    EXPECT(type == ElementType::s8 && quantization.scale >= 120 && quantization.scale <= 128);
}

void a_sample_has_the_layout_of_the_model_or_its_own(void **) {
    const Floats by_steps{4, 0, 4, 0, 4, 0};
    const Floats by_rows{4, 4, 4, 0, 0, 0};
    Model model = halving_model();
    model.calibrate(ElementType::s8, TensorView::wrap(Engine(), by_steps, {3, 2, 1}));
    const auto expected = model.data_quantization();
    model.set_call_flags(CallFlags::batch_first);
    model.calibrate(ElementType::s8, TensorView::wrap(Engine(), by_rows, {2, 3, 1}));
    EXPECT(model.data_quantization() == expected);

    const TensorView steps_first = TensorView::wrap(Engine(), by_steps, {3, 2, 1});
    model.calibrate(ElementType::s8, steps_first, CallFlags::steps_first);
    EXPECT(model.data_quantization() == expected);
    model.set_call_flags(CallFlags::none);
    model.calibrate(ElementType::s8, TensorView::wrap(Engine(), by_rows, {2, 3, 1}),
                    CallFlags::batch_first);
    EXPECT(model.data_quantization() == expected);
    EXPECT_REFUSED(invalid_argument, "the layout is 8",
                   model.calibrate(ElementType::s8, steps_first, CallFlags::last_step));
}

void as_model_is_what_every_call_does(void **) {
    Model model = halving_model();
    model.set_call_flags(CallFlags::last_step);
    Session session = session_of(model);
    EXPECT(session.run(2, 1, Floats{2, 3}, CallFlags::as_model) == Floats{4});
    EXPECT(session.run(2, 1, Floats{2, 3}, CallFlags::as_model | CallFlags::every_step) ==
           Floats{2, 4});
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(the_library_describes_itself),
        cmocka_unit_test(constants_are_listed_and_flags_tested),
        cmocka_unit_test(layers_are_described_as_they_were_added),
        cmocka_unit_test(layer_options_come_back),
        cmocka_unit_test(a_layer_lists_the_options_that_it_has),
        cmocka_unit_test(weights_change_convention),
        cmocka_unit_test(files_keep_weights_and_metadata),
        cmocka_unit_test(a_selection_picks_from_a_state_dict),
        cmocka_unit_test(precisions_reach_the_plan),
        cmocka_unit_test(static_int8_keeps_its_scales),
        cmocka_unit_test(a_sample_has_the_layout_of_the_model_or_its_own),
        cmocka_unit_test(as_model_is_what_every_call_does),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
