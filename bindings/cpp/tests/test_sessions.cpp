#include "support.hpp"

#include <utility>

namespace {

template <class Wrapper, class Range>
concept Wraps = requires(const Engine &engine, Range &&memory) {
    Wrapper::wrap(engine, std::forward<Range>(memory), {1});
};

// A temporary would dangle, and const memory is no output.
static_assert(Wraps<Tensor, Floats &> && Wraps<Tensor, std::span<float>> &&
              Wraps<TensorView, const Floats &>);
static_assert(!Wraps<Tensor, Floats> && !Wraps<TensorView, Floats> &&
              !Wraps<Tensor, const Floats &>);
static_assert(!Wraps<Tensor, std::vector<double> &> &&
              !std::is_convertible_v<TensorView &, Tensor &>);
static_assert(std::is_nothrow_move_constructible_v<Session> &&
              !std::is_copy_constructible_v<Session>);

void flags_shape_the_output(void **) {
    Session session = session_of(halving_model());
    const Floats input{4, 8, 2, 1};
    EXPECT(session.run(2, 2, input) == Floats{4, 8, 4, 5});
    EXPECT(session.run(2, 2, input, CallFlags::batch_first) == Floats{4, 10, 2, 2});
    EXPECT(session.run(2, 2, input, CallFlags::final_state) == Floats{4, 5});
    session.set_lengths(Integers{2, 1});
    EXPECT(session.run(2, 2, input, CallFlags::use_lengths) == Floats{4, 8, 4, 0});
    EXPECT(session.run(2, 2, input, CallFlags::use_lengths | CallFlags::last_step) == Floats{4, 8});
    EXPECT(session.run(0, 2, {}, CallFlags::last_step) == Floats{0, 0});
    EXPECT(session.run(3, 0, {}).empty());
    EXPECT(session.last_threads() == 1 && session.record_bytes() == 0);
}

void calls_follow_the_models_flags(void **) {
    Model model = halving_model();
    const Floats input{4, 8, 2, 1};
    model.set_call_flags(CallFlags::batch_first | CallFlags::last_step);
    Session session = session_of(model);
    EXPECT(session.plan().call_flags() == model.call_flags());
    EXPECT(session.run(2, 2, input) == Floats{10, 2});
    EXPECT(session.run(2, 2, input, CallFlags::final_state) == Floats{10, 2});
    EXPECT(session.run(2, 2, input, CallFlags::steps_first) == Floats{4, 5});
    EXPECT(session.run(2, 2, input, CallFlags::every_step) == Floats{4, 10, 2, 2});
    EXPECT_REFUSED(invalid_argument, "flags",
                   session.run(2, 2, input, CallFlags::steps_first | CallFlags::batch_first));
    model.set_call_flags(CallFlags::none);
    EXPECT(session_of(model).run(2, 2, input) == Floats{4, 8, 4, 5});
}

void a_normalization_scales_and_shifts_each_step(void **) {
    Model model(2);
    model.add_normalization(3);
    model.set_weights(0, 0, Role::normalization_weights, Convention::pytorch, Floats{2, 4});
    model.set_weights(0, 0, Role::normalization_bias, Convention::pytorch, Floats{0, 1});
    EXPECT(model.layer(0).kind == LayerKind::normalization);
    EXPECT(model.layer_option(0, 0, LayerOption::epsilon) == 3);
    EXPECT(session_of(model).run(1, 1, Floats{5, 7}) == Floats{-1, 3});
}

void tokens_pick_rows_of_the_embedding(void **) {
    Model model(1);
    model.add_embedding(2, 2);
    model.set_weights(0, 0, Role::embedding_weights, Convention::pytorch, Floats{1, 2, 3, 4});
    Session session = session_of(model);
    EXPECT(session.run_tokens(2, 1, Integers{1, 0}) == Floats{3, 4, 1, 2});
    EXPECT_REFUSED(invalid_argument, "1000", session.run_tokens(1, 1, Integers{1000}));
}

void wrong_sizes_are_refused_by_name(void **) {
    Session session = session_of(halving_model());
    EXPECT_REFUSED(invalid_argument, "input_count is 5; expected 6", session.run(2, 3, Floats(5)));
    EXPECT_REFUSED(invalid_argument, "input_count is 1", session.run(1 << 20, 1 << 20, Floats(1)));
    EXPECT_REFUSED(invalid_argument, "steps is -1", session.run(-1, -1, Floats(1)));
    EXPECT_REFUSED(limit_exceeded, "batch", session.run(0, INT64_MAX, {}, CallFlags::last_step));
    EXPECT_REFUSED(invalid_argument, "output_count is 0", session.execute(1, 1, Floats(1), {}));
}

void a_stream_goes_on_after_a_move(void **) {
    std::array sessions{session_of(halving_model()), session_of(halving_model())};
    const std::array input{8.0F};
    std::array output{0.0F};
    sessions[0].reserve(1, 1);
    const int64_t bytes = sessions[0].bytes();
    sessions[0].execute(1, 1, input, output, CallFlags::continue_);
    sessions[1] = std::move(sessions[0]);
    std::jthread([&] { sessions[1].execute(1, 1, input, output, CallFlags::continue_); }).join();
    EXPECT(output[0] == 12 && sessions[1].bytes() == bytes);
    EXPECT_REFUSED(invalid_argument, "session is NULL", sessions[0].execute(1, 1, input, output));
}

void states_are_read_and_set(void **) {
    Session session = session_of(halving_model());
    EXPECT(session.batch() == 0 && session.state(0, State::hidden) == Floats{0});
    session.reset(3);
    session.set_state(0, State::hidden, Floats{2, 4, 6});
    session.set_row_state(0, State::hidden, 1, Floats{8});
    session.reset_row(2);
    EXPECT_REFUSED(invalid_state, "CONTINUE", session.run(1, 3, Floats(3, 1)));
    session.run(1, 3, Floats(3, 1), CallFlags::continue_);
    EXPECT(session.state(0, State::hidden) == Floats{2, 5, 1});
    Floats row(1);
    session.read_row_state(0, State::hidden, 1, row);
    EXPECT(row == Floats{5});

    Model model(1);
    model.add_projected_lstm(4, 3, Direction::bidirectional_sum);
    model.initialize_weights(1);
    session = session_of(model);
    session.reset(5);
    EXPECT(session.state(0, State::hidden).size() == 30 &&
           session.state(0, State::cell).size() == 40);
}

void calls_take_any_type_and_layout(void **) {
    const Engine engine;
    Session session = session_of(halving_model());
    const std::array<uint8_t, 4> codes{18, 26, 14, 12};
    TensorView input = TensorView::wrap(engine, codes, {2, 2, 1});
    input.set_quantization({.scale = 2, .shift = 10});
    EXPECT(input->quantization() == Quantization{2, 10} && input->data() == codes.data());

    Floats memory(7, -1);
    Tensor output = Tensor::wrap(engine, memory, {2, 2, 1}, {2, 4, 1});
    session.execute(input, output);
    EXPECT(memory == Floats{4, -1, 4, -1, 8, -1, 5});
    EXPECT(output.shape() == Sizes{2, 2, 1} && output.strides() == Sizes{2, 4, 1});
    EXPECT(output.rank() == 3 && output.size() == 4 && output.type() == ElementType::f32);

    Tensor state(engine, ElementType::f16, {1, 2, 1});
    session.read_state(0, State::hidden, state);
    EXPECT(std::ranges::equal(state.as_span<F16>(), std::array{F16{0x4400}, F16{0x4500}}));
    state.as_span<F16>()[1] = F16{0x3c00};
    session.set_state(0, State::hidden, state);
    EXPECT(session.state(0, State::hidden) == Floats{4, 1});

    std::array<Bf16, 2> narrow{};
    Tensor::wrap(engine, narrow, {1, 2, 1}).copy_from(state);
    EXPECT(narrow == std::array{Bf16{0x4080}, Bf16{0x3f80}});
}

void no_tensor_reaches_past_its_memory(void **) {
    const Engine engine;
    Floats values(6);
    EXPECT_REFUSED(invalid_argument, "spans 7 elements", Tensor::wrap(engine, values, {7}));
    EXPECT_REFUSED(invalid_argument, "the rank 1, but the shape has 2",
                   Tensor::wrap(engine, values, {2, 3}, {1}));
    EXPECT_REFUSED(invalid_argument, "not dense",
                   Tensor::wrap(engine, values, {3}, {2}).as_span<float>());
    EXPECT_REFUSED(invalid_argument, "holds u8, not f32",
                   Tensor(engine, ElementType::u8, {4}).as_span<float>());
    EXPECT(Tensor::wrap(engine, values, {1, 3}, {5, 1}).as_span<float>().size() == 3);
    EXPECT(Tensor(engine, ElementType::f32, {3, 0}).as_span<float>().empty());
}

// Large enough for threads. With four, two are left to it whatever else the process runs.
Session wide_session() {
    Model model(1);
    model.add_recurrent(Cell::mgu, 128);
    model.initialize_weights(1);
    return session_of(model, {.threads = 4});
}
Floats run_wide(Session &session) { return session.run(32, 32, Floats(1024, 0.5)); }

void any_pool_gives_the_same_numbers(void **) {
    const ThreadPool pools[] = {[](int32_t count, Task task) {
                                    std::vector<std::jthread> threads;
                                    while (std::ssize(threads) < count) threads.emplace_back(task);
                                },
                                [](int32_t count, Task task) {
                                    for (int32_t turn = 0; turn < count; ++turn) task();
                                },
                                [](int32_t, Task) { throw std::runtime_error("before any task"); },
                                [](int32_t, Task task) {
                                    task();
                                    throw std::runtime_error("after a task");
                                }};
    Session first = wide_session();
    const Floats right = run_wide(first);
    for (const ThreadPool &pool : pools) {
        const auto asked = std::make_shared<int32_t>();
        first.set_thread_pool([=](int32_t count, Task task) { pool(*asked = count, task); }, 2);
        EXPECT_REFUSED(invalid_argument, "threads", first.set_thread_pool(pool, 0));
        Session moved = std::exchange(first, wide_session());
        EXPECT(run_wide(moved) == right && *asked == 2 && asked.use_count() == 2);
        moved.set_thread_pool(nullptr, 0);
        EXPECT(asked.use_count() == 1 && run_wide(moved) == right);
    }
}

void a_session_works_in_the_callers_scratch(void **) {
    Session session = wide_session();
    const Floats right = run_wide(session);
    auto memory = std::make_shared<std::vector<std::byte>>(session.plan().scratch_bytes(32, 32));
    const std::weak_ptr watched = memory;
    session.set_scratch(*memory, memory);
    memory.reset();
    EXPECT(run_wide(session) == right && !watched.expired());
    EXPECT(std::ranges::any_of(*watched.lock(), [](std::byte at) { return at != std::byte{}; }));

    std::array<std::byte, 64> little{};
    session.set_scratch(little);
    EXPECT(watched.expired());
    EXPECT_REFUSED(invalid_state, "bytes of scratch", run_wide(session));
    session.set_scratch({});
    EXPECT(run_wide(session) == right);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(flags_shape_the_output),
        cmocka_unit_test(calls_follow_the_models_flags),
        cmocka_unit_test(a_normalization_scales_and_shifts_each_step),
        cmocka_unit_test(tokens_pick_rows_of_the_embedding),
        cmocka_unit_test(wrong_sizes_are_refused_by_name),
        cmocka_unit_test(a_stream_goes_on_after_a_move),
        cmocka_unit_test(states_are_read_and_set),
        cmocka_unit_test(calls_take_any_type_and_layout),
        cmocka_unit_test(no_tensor_reaches_past_its_memory),
        cmocka_unit_test(any_pool_gives_the_same_numbers),
        cmocka_unit_test(a_session_works_in_the_callers_scratch),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
