#include "support.hpp"

#include <utility>

namespace {

template <class Wrapper, class Range>
concept Points = requires(Wrapper &tensor, Range &&memory) {
    tensor.set_data(std::forward<Range>(memory));
};

// A temporary would dangle, and const memory is no output.
static_assert(Points<Tensor, Floats &> && Points<TensorView, const Floats &>);
static_assert(!Points<Tensor, Floats> && !Points<TensorView, Floats> &&
              !Points<Tensor, const Floats &>);

template <class Type>
bool holds(const Tensor &tensor, const Sizes &shape, std::initializer_list<Type> elements) {
    return tensor.shape() == shape && std::ranges::equal(tensor.as_span<Type>(), elements);
}

// next = sum + x, and y = 2 next.
Model summing_graph() {
    const std::array two{2.0F};
    Model model = Model::graph();
    model.add_input("x", ElementType::f32, {open_size, 2});
    model.add_input("sum", ElementType::f32, {open_size, 2});
    model.add_output("next", ElementType::f32, {open_size, 2});
    model.add_output("y", ElementType::f32);
    model.add_node("Mul", {"next", "two"}, {"y"});
    model.add_node("Add", {"sum", "x"}, {"next"});
    model.add_constant("two", TensorView::wrap(Engine(), two, {}));
    model.carry("next", "sum");
    return model;
}

void the_readme_sums_its_frames(void **) {
#include "readme_ports.inc"
    EXPECT(holds<float>(y, {2}, {-9, -12}));
}

void a_model_lists_its_ports(void **) {
    const Model model = summing_graph();
    const Sizes rows{open_size, 2};
    EXPECT(model.inputs() == std::vector<Port>{{"x", ElementType::f32, rows, std::nullopt},
                                               {"sum", ElementType::f32, rows, "next"}});
    EXPECT(model.outputs() ==
           std::vector<Port>{{"next", ElementType::f32, rows, "sum"},
                             {"y", ElementType::f32, std::nullopt, std::nullopt}});
    EXPECT(!model.is_chain() && model.node_count() == 2);
    EXPECT(name(PortSide::input_port) == "input_port");
}

void a_chain_runs_through_its_ports(void **) {
    const Model model = halving_model();
    EXPECT(model.is_chain() && model.node_count() == 0);
    EXPECT(model.inputs().at(0).shape == Sizes{open_size, open_size, 1});
    Session session = session_of(model);
    const Floats input{4, 8};
    session.bind_input(model.inputs().at(0).name, TensorView::wrap(Engine(), input, {2, 1, 1}));
    session.run(CallFlags::as_model);
    EXPECT(holds<float>(session.copy_output("output"), {2, 1, 1}, {4, 10}));
}

void a_graph_refuses_the_calls_of_a_chain(void **) {
    Session session = session_of(summing_graph());
    EXPECT_REFUSED(unsupported, "no chain", session.run(1, 1, Floats{1, 2}));
    EXPECT_REFUSED(unsupported, "no chain", session.run_tokens(1, 1, Integers{1}));
}

void states_are_carried_set_and_read(void **) {
    const Engine engine;
    Session session = session_of(summing_graph());
    const Floats x{1, 2};
    session.bind_input("x", TensorView::wrap(engine, x, {1, 2}));
    session.run();
    session.run(CallFlags::continue_);
    EXPECT(holds<float>(session.copy_output("y"), {1, 2}, {4, 8}));
    session.run();
    EXPECT(holds<float>(session.copy_output("y"), {1, 2}, {2, 4}));

    Floats state{10, 20, 30, 40};
    Tensor wrapped = Tensor::wrap(engine, state, {2, 2});
    session.set_carried("sum", wrapped);
    EXPECT_REFUSED(invalid_state, "CONTINUE", session.run());
    session.run(CallFlags::continue_);
    session.read_carried("sum", wrapped);
    EXPECT(state == Floats{11, 22, 31, 42});
    EXPECT_REFUSED(invalid_argument, "not carried", session.read_carried("x", wrapped));
}

void bound_tensors_follow_their_memory(void **) {
    const Engine engine;
    Session session = session_of(summing_graph());
    const Floats frames{1, 2, 3, 4};
    Floats results(4);
    TensorView x = TensorView::wrap(engine, frames, {1, 2});
    Tensor y = Tensor::wrap(engine, results, {1, 2});
    session.bind_input("x", x);
    session.bind_output("y", y);
    session.prepare();
    EXPECT(holds<float>(session.copy_output("y"), {1, 2}, {0, 0}));
    for (const size_t first : {0U, 2U}) {
        x.set_data(std::span(frames).subspan(first));
        y.set_data(std::span(results).subspan(first));
        session.run(CallFlags::continue_);
    }
    session.unbind_output("y");
    session.run();
    EXPECT(results == Floats{2, 4, 8, 12});
    EXPECT_REFUSED(invalid_state, "memory of its own", session.copy_output("y").set_data(results));
    session.unbind_input("x");
    EXPECT_REFUSED(invalid_state, "not bound", session.run());

    const std::array<uint8_t, 2> too_narrow{};
    EXPECT_REFUSED(invalid_argument, "holds f32, not u8", x.set_data(too_narrow));
    EXPECT_REFUSED(invalid_argument, "count is 1", x.set_data(std::span(frames).first(1)));
}

void ports_have_any_rank_and_integer_type(void **) {
    const Engine engine;
    const Sizes eight_axes{1, 1, 1, 2, 1, 1, 1, 1};
    Model model = Model::graph();
    model.add_input("keep", ElementType::boolean, eight_axes);
    model.add_input("numbers", ElementType::s64);
    model.add_input("most", ElementType::s64, {});
    model.add_node("Clip", {"numbers", "", "most"}, {"clipped"});
    model.add_node("Where", {"keep", "numbers", "clipped"}, {"chosen"});
    model.add_node("Not", {"keep"}, {"dropped"});
    model.add_node("ReduceMin", {"chosen"}, {"least"}, "keepdims=0");
    model.add_output("chosen", ElementType::s64);
    model.add_output("dropped", ElementType::boolean);
    model.add_output("least", ElementType::s64, {});
    EXPECT(model.inputs().at(2).shape == Sizes{} && !model.inputs().at(1).shape);

    constexpr int64_t large = (int64_t{1} << 40) + 1;
    const std::array keep{true, false};
    const Sizes numbers{large, large};
    Tensor most(engine, ElementType::s64, {});
    most.as_span<int64_t>()[0] = 7;
    Session session = session_of(model);
    session.bind_input("keep", TensorView::wrap(engine, keep, eight_axes));
    session.bind_input("numbers", TensorView::wrap(engine, numbers, eight_axes));
    session.bind_input("most", most);
    session.run();
    EXPECT(holds<int64_t>(session.copy_output("chosen"), eight_axes, {large, 7}));
    EXPECT(holds<bool>(session.copy_output("dropped"), eight_axes, {false, true}));
    EXPECT(holds<int64_t>(session.copy_output("least"), {}, {7}));
}

void wrong_names_and_tensors_are_refused(void **) {
    Model model = summing_graph();
    EXPECT_REFUSED(invalid_argument, "comma", model.add_node("Add", {"x,sum"}, {"z"}));
    EXPECT_REFUSED(invalid_argument, "NUL", model.carry(std::string("y\0z", 3), "x"));
    Session session = session_of(model);
    std::array tensors{Tensor(Engine(), ElementType::f32, {1, 2})};
    const Tensor moved = std::move(tensors[0]);
    EXPECT_REFUSED(invalid_argument, "no input named \"z\"", session.bind_input("z", moved));
    EXPECT_REFUSED(invalid_argument, "moved from", session.bind_input("x", tensors[0]));
    EXPECT_REFUSED(invalid_argument, "moved from", session.bind_output("y", tensors[0]));
    EXPECT_REFUSED(invalid_argument, "flags", session.run(CallFlags::last_step));
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(the_readme_sums_its_frames),
        cmocka_unit_test(a_model_lists_its_ports),
        cmocka_unit_test(a_chain_runs_through_its_ports),
        cmocka_unit_test(a_graph_refuses_the_calls_of_a_chain),
        cmocka_unit_test(states_are_carried_set_and_read),
        cmocka_unit_test(bound_tensors_follow_their_memory),
        cmocka_unit_test(ports_have_any_rank_and_integer_type),
        cmocka_unit_test(wrong_names_and_tensors_are_refused),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
