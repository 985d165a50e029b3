#include "support.hpp"

namespace {

const Floats samples{1, 2, 3, 4, 5, 6};
const Floats filtered{1, 12, 123, 234, 345, 456};

// With the default padding, y[t] = 100 x[t - 2] + 10 x[t - 1] + x[t].
Model filter(const std::string &attributes = "pads=[2, 0]") {
    const Floats taps{100, 10, 1};
    Model model = Model::graph();
    model.add_input("x", ElementType::f32, {open_size, 1, open_size});
    model.add_constant("taps", TensorView::wrap(Engine(), taps, {1, 1, 3}));
    model.add_node("Conv", {"x", "taps"}, {"y"}, attributes);
    model.add_output("y", ElementType::f32);
    return model;
}

Model streaming(Model model) {
    model.set_step_axis("x", 2);
    model.set_row_axis("x", 0);
    return model;
}

Floats run_ports(Session &session, const Floats &x, const Sizes &shape, CallFlags flags) {
    session.bind_input("x", TensorView::wrap(Engine(), x, shape));
    session.run(flags);
    const Tensor y = session.copy_output("y");
    return {y.as_span<float>().begin(), y.as_span<float>().end()};
}

void the_readme_filters_a_block_in_place(void **) {
    Model model = filter();
    Floats block{1, 2, 3};
#include "readme_streams.inc"
    EXPECT(block == Floats{1, 12, 123});
    EXPECT(other.run(1, 1, Floats{4}, CallFlags::continue_) == Floats{234});
}

void chunks_equal_the_whole_run(void **) {
    Session whole = session_of(filter());
    EXPECT(run_ports(whole, samples, {1, 1, 6}, CallFlags::none) == filtered);

    const Model model = streaming(filter());
    EXPECT(model.inputs().at(0).step_axis == 2 && model.inputs().at(0).row_axis == 0);
    EXPECT(!filter().inputs().at(0).step_axis && !model.outputs().at(0).row_axis);
    Session session = session_of(model);
    EXPECT(session.run(1, 1, Floats{1}) == Floats{1});
    EXPECT(run_ports(session, {2, 3, 4}, {1, 1, 3}, CallFlags::continue_) == Floats{12, 123, 234});
    EXPECT(session.run(2, 1, Floats{5, 6}, CallFlags::continue_) == Floats{345, 456});
    EXPECT(session.stream_output("y") == StreamOutput{2, 0, 1, 0});
}

void strides_change_the_size_of_the_output(void **) {
    Session session = session_of(streaming(filter("pads=[1, 0], strides=[2]")));
    EXPECT(session.plan().step_multiple() == 2 && session.plan().output_steps() == 1);
    EXPECT(session.run(6, 1, samples) == Floats{12, 234, 456});
    EXPECT(session.step_multiple() == 2);
    EXPECT_REFUSED(invalid_argument, "multiple", session.run(3, 1, Floats{1, 2, 3}));
}

void integers_give_one_step_for_the_call(void **) {
    const Sizes last{-1};
    Model model = Model::graph();
    model.add_input("x", ElementType::s64, {open_size, 1, open_size});
    model.add_constant("last", TensorView::wrap(Engine(), last, {}));
    model.add_node("Cast", {"x"}, {"numbers"}, "to=1");
    model.add_node("Gather", {"numbers", "last"}, {"y"}, "axis=2");
    model.add_output("y", ElementType::f32);
    Session session = session_of(streaming(std::move(model)));
    EXPECT(session.plan().output_steps() == 0);
    EXPECT(session.run_tokens(3, 2, Integers{1, 2, 3, 4, 5, 6}) == Floats{5, 6});
    EXPECT(!session.stream_output("y").step_axis);
}

void a_profile_names_the_nodes(void **) {
    const Model model = streaming(filter());
    EXPECT_REFUSED(invalid_state, "no profile", session_of(model).take_profile());
    Session session = session_of(model, {.profile = true, .fast_activations = true});
    session.run(3, 1, Floats{1, 2, 3});
    EXPECT(session.take_profile().find("Conv") != std::string::npos);
}

void a_delay_is_flushed(void **) {
    const Model model = streaming(filter("pads=[1, 1]"));
    EXPECT_REFUSED(unsupported, "looks ahead", session_of(model));
    Session session = session_of(model, {.max_delay = 1});
    EXPECT(session.run(3, 1, Floats{1, 2, 3}) == Floats{0, 12, 123});
    EXPECT(session.plan().delay() == 1 && session.delay() == 1);
    EXPECT(session.run(1, 1, Floats{9}, CallFlags::continue_ | CallFlags::flush) == Floats{230});
}

void a_row_moves_by_its_bytes(void **) {
    const Model model = streaming(filter());
    Session source = session_of(model);
    source.run(2, 2, Floats{7, 1, 8, 2});
    const std::vector<std::byte> saved = source.save_state(1);
    EXPECT(std::ssize(saved) == source.saved_bytes(1));

    Session target = session_of(model);
    target.reset(2);
    target.restore_state(saved, 0);
    target.set_lengths(Integers{1, 0});
    EXPECT(run_ports(target, {3, 9}, {2, 1, 1}, CallFlags::continue_ | CallFlags::use_lengths) ==
           Floats{123, 0});

    Session stranger = session_of(streaming(filter("pads=[4, 0], dilations=[2]")));
    stranger.reset(2);
    EXPECT_REFUSED(invalid_argument, "another model", stranger.restore_state(saved, 0));
    EXPECT_REFUSED(bad_file, "no state", target.restore_state({}));
}

void a_chain_runs_in_place_and_is_saved(void **) {
    Session session = session_of(halving_model());
    Floats block{4, 8};
    session.execute(2, 1, block, block);
    EXPECT(block == Floats{4, 10});
    Session other(session.plan());
    other.restore_state(session.save_state());
    EXPECT(other.run(1, 1, Floats{1}, CallFlags::continue_) == Floats{6});
}

void models_are_joined(void **) {
    Model twice = Model::graph();
    twice.add_input("x", ElementType::f32, {open_size, 1, open_size});
    twice.add_model(filter(), "first", {"x"}, {"between"});
    twice.add_model(filter(), "second", {"between"}, {"y"});
    twice.add_output("y", ElementType::f32);
    Session session = session_of(streaming(std::move(twice)));
    EXPECT(session.run(2, 1, Floats{1, 0}) == Floats{1, 20});
    EXPECT(session.run(1, 1, Floats{0}, CallFlags::continue_) == Floats{300});

    Model each = Model::graph();
    each.add_input("x", ElementType::f32, {2, 1, 1, 3});
    each.add_model(filter(), "part", {"x"}, {"y"}, PartRuns::each_step);
    each.add_output("y", ElementType::f32);
    Session stacked = session_of(each);
    EXPECT(run_ports(stacked, samples, {2, 1, 1, 3}, CallFlags::none) ==
           Floats{1, 12, 123, 4, 45, 456});
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(the_readme_filters_a_block_in_place),
        cmocka_unit_test(chunks_equal_the_whole_run),
        cmocka_unit_test(strides_change_the_size_of_the_output),
        cmocka_unit_test(integers_give_one_step_for_the_call),
        cmocka_unit_test(a_profile_names_the_nodes),
        cmocka_unit_test(a_delay_is_flushed),
        cmocka_unit_test(a_row_moves_by_its_bytes),
        cmocka_unit_test(a_chain_runs_in_place_and_is_saved),
        cmocka_unit_test(models_are_joined),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
