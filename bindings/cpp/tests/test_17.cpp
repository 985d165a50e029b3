// rnn.hpp in C++17, where Span is the library's own, and on Windows after all of its macros.
#ifdef _WIN32
#include <windows.h>
#endif

#include "sequences.hpp"

#include <rnn_opencl.hpp>

static_assert(__cplusplus == 201703L);

namespace {

template <class Range, class = void>
constexpr bool wraps = false;
template <class Range>
constexpr bool
    wraps<Range, std::void_t<decltype(Tensor::wrap(Engine(), std::declval<Range>(), {}))>> = true;

static_assert(wraps<Floats &> && wraps<Span<float>> && wraps<std::array<int8_t, 2> &>);
static_assert(!wraps<Floats> && !wraps<const Floats &> && !wraps<Span<const float>>);
static_assert(!wraps<std::vector<double> &> && !wraps<std::vector<bool> &> && !wraps<float *>);
static_assert(std::is_convertible_v<Floats, Span<const float>>);
static_assert(std::is_convertible_v<Span<float>, Span<const float>>);
static_assert(!std::is_convertible_v<Floats, Span<float>>);
static_assert(!std::is_convertible_v<const Floats &, Span<float>>);
static_assert(!std::is_convertible_v<Integers &, Span<const float>>);

void a_call_takes_containers_arrays_and_pointers(void ** /*unused*/) {
    Options options;
    options.threads = 1;
    Session session = session_of(halving_model(), options);
    EXPECT(session.run(3, 1, Floats{4, 0, 1}) == Floats{4, 2, 2});
    const float input[] = {8, 0}; // NOLINT(modernize-avoid-c-arrays): as plug-ins have them
    std::array<float, 2> output{};
    session.execute(2, 1, input, output);
    EXPECT(output == std::array<float, 2>{8, 4});
    session.execute(1, 1, {input + 1, 1}, {output.data(), 1}, CallFlags::continue_);
    EXPECT(output[0] == 2);
    EXPECT_REFUSED(invalid_argument, "output", session.execute(2, 1, input, {}));

    const std::vector<std::byte> saved = session.save_state();
    session.reset();
    session.restore_state(saved);
    EXPECT(session.state(0, State::hidden) == Floats{2});
}

void tensors_wrap_memory_and_give_it_back(void ** /*unused*/) {
    const Engine engine;
    const Floats input{4, 0};
    Floats first(2);
    Floats second(2);
    Tensor output = Tensor::wrap(engine, first, {2, 1, 1});
    Session session = session_of(halving_model());
    session.execute(TensorView::wrap(engine, input, {2, 1, 1}), output);
    EXPECT(first == Floats{4, 2});
    output.set_data(Span<float>(second));
    const Span<float> elements = output.as_span<float>();
    EXPECT(elements.data() == second.data() && elements.end() - elements.begin() == 2);
    Integers wrong(2);
    EXPECT_REFUSED(invalid_argument, "holds f32", output.set_data(wrong));
}

void a_model_describes_itself_and_keeps_a_unicode_path(void ** /*unused*/) {
    const std::filesystem::path path = U"\u6A21\u578B \U0001F3B5.safetensors";
    const Model model = halving_model();
    model.save(path);
    const Model loaded = Model::load(path);
    EXPECT(std::filesystem::remove(path));
    EXPECT(loaded.sources() == std::vector{path});
    EXPECT(loaded.layer(0) == model.layer(0) && loaded.inputs() == model.inputs());
    EXPECT(loaded.layer_settings(0, 0) == model.layer_settings(0, 0));
    EXPECT(loaded.inputs().front() != loaded.outputs().front());
    EXPECT(name(constants<Cell>().front()) == name(Cell::vanilla));
}

void tokens_are_drawn_and_searched_for(void ** /*unused*/) {
    Session session = session_of(bigram_model());
    Sampling sampling;
    sampling.top_k = 1;
    session.set_sampling(sampling);
    Integers tokens(3);
    EXPECT(session.generate(Integers{0}, tokens) == 3 && tokens == Integers{1, 0, 1});
    EXPECT(are(session.beam_search(Integers{0}, 2), {{2, 2}}, {0.24F}));
}

void scores_are_decoded_and_have_losses(void ** /*unused*/) {
    const Floats values = logarithms({0.6F, 0.4F, 0.6F, 0.4F});
    const Floats transitions(8);
    const Scores scores{values, 2, 1, 2};
    EXPECT(are(ctc_decode(scores, 0, 2), {{1}}, {0.64F}));
    EXPECT(are(crf_decode(scores, transitions, true), {{0, 0}}, {0.36F}));
    EXPECT(std::abs(ctc_loss(scores, 0, Integers{1}) + std::log(0.64)) < 1e-6);
    EXPECT(std::abs(crf_loss(scores, transitions, Integers{0, 1}) + std::log(0.24)) < 1e-6);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_call_takes_containers_arrays_and_pointers),
        cmocka_unit_test(tensors_wrap_memory_and_give_it_back),
        cmocka_unit_test(a_model_describes_itself_and_keeps_a_unicode_path),
        cmocka_unit_test(tokens_are_drawn_and_searched_for),
        cmocka_unit_test(scores_are_decoded_and_have_losses),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
