#include "sequences.hpp"

namespace {

// A token's score is its bias, less the number of times that it has been read.
Model counting_graph() {
    const Floats identity{1, 0, 0, 0, 1, 0, 0, 0, 1};
    Model model = Model::graph();
    model.add_input("token", ElementType::s64, {});
    model.add_input("bias", ElementType::f32, {3});
    model.add_input("counts", ElementType::f32, {3});
    model.add_constant("identity", TensorView::wrap(Engine(), identity, {3, 3}));
    model.add_node("Gather", {"identity", "token"}, {"one_hot"});
    model.add_node("Add", {"counts", "one_hot"}, {"next"});
    model.add_node("Sub", {"bias", "next"}, {"scores"});
    model.add_output("scores", ElementType::f32);
    model.add_output("next", ElementType::f32);
    model.carry("next", "counts");
    return model;
}

Integers text_after(int32_t token, Session &session, size_t count,
                    CallFlags flags = CallFlags::none) {
    Integers tokens(count);
    EXPECT(session.generate(Integers{token}, tokens, no_token, flags) == std::ssize(tokens));
    return tokens;
}

void the_readme_draws_and_searches(void **) {
    Session session = session_of(bigram_model());
#include "readme_generating.inc"
    EXPECT(text.back() == 2 && std::ranges::count(text, 2) == 1);
    EXPECT(best.size() == 2 && best[0].tokens == Integers{2} && best[1].tokens == Integers{1, 2});
}

void each_setting_can_leave_only_the_likeliest_token(void **) {
    Session session = session_of(bigram_model());
    for (const Sampling &sampling : {Sampling{.temperature = 0}, {.top_k = 1}, {.top_p = 0.1}}) {
        session.set_sampling(sampling);
        EXPECT(text_after(0, session, 8) == Integers{1, 0, 1, 0, 1, 0, 1, 0});
        Integers tokens(4);
        EXPECT(session.generate(Integers{2, 0}, tokens, 0) == 2);
        EXPECT(tokens == Integers{1, 0, -1, -1});
    }
}

void a_seed_gives_one_text(void **) {
    Session session = session_of(bigram_model());
    const Integers unset = text_after(0, session, 40);
    for (const int64_t seed : {0, 7, 0}) {
        session.set_sampling({.seed = seed});
        EXPECT((text_after(0, session, 40) == unset) == (seed == 0));
    }
}

void a_beam_ranks_the_sequences_that_are_possible(void **) {
    Session session = session_of(bigram_model());
    const Integers prompt{0};
    const auto all = session.beam_search(prompt, 2, {.width = 9, .results = 9, .stop_token = 2});
    EXPECT(are(all, {{2}, {1, 0}, {1, 1}, {1, 2}, {0, 1}, {0, 2}, {0, 0}},
               {0.4F, 0.2F, 0.175F, 0.125F, 0.05F, 0.04F, 0.01F}));
    EXPECT(are(session.beam_search(prompt, 2, {.stop_token = 2, .length_penalty = 1}), {{1, 0}},
               {0.2F}));
    EXPECT(are(session.beam_search(prompt, 2), {{2, 2}}, {0.24F}));
}

void a_graph_goes_on_from_its_states_with_what_is_bound(void **) {
    Session session = session_of(counting_graph());
    const Floats bias{0.5, 0.25, 0};
    session.bind_input("bias", TensorView::wrap(Engine(), bias, {3}));
    session.set_sampling({.temperature = 0});
    EXPECT(text_after(0, session, 4) == Integers{1, 2, 0, 1});
    EXPECT(text_after(1, session, 1, CallFlags::continue_) == Integers{2});
    EXPECT(text_after(1, session, 1) == Integers{0});
    const float chance = 1 / (1 + std::exp(-1.25F) + std::exp(-1.5F));
    EXPECT(are(session.beam_search(Integers{2}, 1, {}, CallFlags::continue_), {{0}}, {chance}));
}

void wrong_arguments_are_named(void **) {
    Session session = session_of(bigram_model());
    Integers tokens(1);
    EXPECT_REFUSED(invalid_argument, "top_p is 0", session.set_sampling({.top_p = 0}));
    EXPECT_REFUSED(invalid_argument, "prompt_count is 0", session.generate({}, tokens));
    EXPECT_REFUSED(invalid_argument, "result_count is 5",
                   session.beam_search(tokens, 1, {.results = 5}));
    EXPECT_REFUSED(invalid_argument, "cannot return", session.beam_search(tokens, SIZE_MAX));
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(the_readme_draws_and_searches),
        cmocka_unit_test(each_setting_can_leave_only_the_likeliest_token),
        cmocka_unit_test(a_seed_gives_one_text),
        cmocka_unit_test(a_beam_ranks_the_sequences_that_are_possible),
        cmocka_unit_test(a_graph_goes_on_from_its_states_with_what_is_bound),
        cmocka_unit_test(wrong_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
