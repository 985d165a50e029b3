// Work that no single launch could do on llvmpipe, against the CPU engine.
#include "ways.hpp"

using namespace rnnc::opencl;

namespace {

// For networks without a recurrent layer, whose plans describe no schedule.
std::vector<Way> each_method() {
    std::vector<Way> ways = ways_with(gpu_tuning);
    ways.resize(methods.size());
    for (Way &way : ways) way.description = "";
    return ways;
}

void check(const std::vector<Way> &ways, Purpose purpose, const Network &network, int steps,
           int batch, int flags = 0) {
    rnn_model *model = build_model(&network);
    Lesson lesson = create_lesson(&network, steps, batch, flags);
    check_ways(ways, purpose, model, lesson, 100);
    free_lesson(&lesson);
    rnn_model_destroy(model);
}

TEST(three_thousand_steps_run_and_train) {
    seed_random(1);
    Network network{.inputs = 3, .layer_count = 0, .layers = {}};
    add_recurrent(&network, RNN_CELL_LSTM, 16, 0, RNN_FORWARD);
    const std::vector<Way> ways = ways_with(gpu_tuning);
    check({ways.back()}, TRAINING, network, 3000, 1);
    check({ways.back(), ways.front()}, INFERENCE, network, 3000, 1);
    free_network(&network);
}

TEST(rows_of_several_lengths_cross_launches_in_both_directions) {
    seed_random(2);
    Network network{.inputs = 3, .layer_count = 0, .layers = {}};
    add_recurrent(&network, RNN_CELL_GRU, 5, 0, RNN_BIDIRECTIONAL_CONCAT);
    check({ways_with(gpu_tuning).back()}, RECOMPUTING, network, 3000, 3,
          RNN_USE_LENGTHS | RNN_CONTINUE);
    free_network(&network);
}

// A CPU runs only a few groups at once, so there most of a team is always late.
TEST(a_team_gives_the_same_bits_whoever_of_it_is_late) {
    seed_random(6);
    Tuning hurried = nvidia_tuning;
    hurried.most_cost = 10'000;
    for (const int cell : {RNN_CELL_LSTM, RNN_CELL_GRU}) {
        Network network{.inputs = 3, .layer_count = 0, .layers = {}};
        add_recurrent(&network, cell, 270, 0, RNN_REVERSE);
        const Way apart = ways_with(nvidia_tuning).front();
        check({apart, in_teams(nvidia_tuning, 1 << 22), in_teams(nvidia_tuning, 0)}, TRAINING,
              network, 12, 13, RNN_USE_LENGTHS | RNN_CONTINUE);
        check({apart, in_teams(hurried, 1 << 22)}, INFERENCE, network, 12, 13, RNN_USE_LENGTHS);
        free_network(&network);
    }
}

TEST(gradients_are_summed_over_seventy_thousand_positions) {
    seed_random(3);
    Network network{.inputs = 1, .layer_count = 0, .layers = {}};
    add_embedding(&network, 500, 3);
    add_dense(&network, 2, RNN_IDENTITY);
    check(each_method(), TRAINING, network, 700, 100);
    free_network(&network);
}

TEST(a_product_is_as_deep_as_the_widest_input) {
    seed_random(4);
    Network network{.inputs = 1 << 18, .layer_count = 0, .layers = {}};
    add_dense(&network, 2, RNN_IDENTITY);
    Lesson lesson = create_lesson(&network, 1, 2, 0);
    for (const auto &[precision, least_decibels] : {std::pair(RNN_F32, 90), {RNN_INT8, 35}}) {
        rnn_model *model = build_model_in(precision, &network);
        // Where a method's loops would be too long, the sliced one takes its place.
        std::vector<Way> ways = each_method();
        for (Way &way : ways) way.kernel = "each_position";
        check_ways(ways, INFERENCE, model, lesson, least_decibels);
        rnn_model_destroy(model);
    }
    free_lesson(&lesson);
    free_network(&network);
}

TEST(a_row_of_two_hundred_thousand_is_normalized) {
    seed_random(5);
    Network network{.inputs = 200'000, .layer_count = 0, .layers = {}};
    add_normalization(&network, 0.01);
    check({{gpu_tuning, "", "normalization_gradient"}}, TRAINING, network, 1, 2);
    free_network(&network);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_thousand_steps_run_and_train),
        cmocka_unit_test(rows_of_several_lengths_cross_launches_in_both_directions),
        cmocka_unit_test(a_team_gives_the_same_bits_whoever_of_it_is_late),
        cmocka_unit_test(gradients_are_summed_over_seventy_thousand_positions),
        cmocka_unit_test(a_product_is_as_deep_as_the_widest_input),
        cmocka_unit_test(a_row_of_two_hundred_thousand_is_normalized),
    };
    return cmocka_run_group_tests(tests, start_spying, nullptr);
}
