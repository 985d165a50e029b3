// Every kernel in every schedule, whatever the cost model would pick, against the CPU engine. The
// sizes are small, since Oclgrind runs this too.
#include "for_oclgrind.hpp"

#include "ways.hpp"

using namespace rnnc::opencl;

namespace {

// That check takes a long time for each item, so it gets the smaller groups.
const bool checks_uninitialized_values = getenv("OCLGRIND_UNINITIALIZED") != nullptr;
const Tuning &usual_tiles = checks_uninitialized_values ? small_gpu_tuning : gpu_tuning;

const Tuning least_tiles = small_gpu_tuning.narrowed();

// Oclgrind would take a team's waiting for races. There one group stands in for the rest.
const int64_t usual_patience = getenv("OCLGRIND_CHECK_API") != nullptr ? 0 : 1 << 22;

TEST(every_schedule_trains_to_the_same_bits) {
    seed_random(1);
    Network network{.inputs = 1, .layer_count = 0, .layers = {}};
    add_embedding(&network, 5, 3);
    ::Layer *lstm = add_recurrent(&network, RNN_CELL_LSTM, 18, 5, RNN_BIDIRECTIONAL_SUM);
    for (const int role : {RNN_PEEPHOLE_WEIGHTS, RNN_INITIAL_HIDDEN, RNN_INITIAL_CELL})
        add_weights(lstm, role);
    add_recurrent(&network, RNN_CELL_LBR_AUGRU, 3, 0, RNN_FORWARD);
    add_normalization(&network, 0.01);
    add_dense(&network, 4, RNN_LOG_SOFTMAX);
    rnn_model *model = build_model(&network);
    Lesson lesson = create_lesson(&network, 2, 5, RNN_USE_LENGTHS | RNN_LAST_STEP);
    std::vector<Way> ways = ways_with(usual_tiles);
    // With the least work to a launch, every kernel's groups and steps are cut apart.
    Tuning hurried = usual_tiles;
    hurried.most_cost = 1;
    ways.push_back({forced(hurried, Method::sliced, -1e30), " sliced launch", "sliced_0"});
    ways.push_back({forced(hurried, Method::tiled, 1e30), "up to 1 step,", "sequence"});
    ways.push_back(in_teams(least_tiles, usual_patience));
    check_ways(ways, TRAINING, model, lesson, 110);
    for (const char *kernel :
         {"copy", "each_position", "gather", "add_to_embeddings", "drop_out", "softmax",
          "softmax_gradient", "normalize_rows", "normalization_gradient", "descend", "sum_squares",
          "sliced_1", "stacked_1", "tiled_1"})
        assert_true(spy.launched.contains(kernel));
    free_lesson(&lesson);
    rnn_model_destroy(model);
    free_network(&network);
}

// Past 256 a part has several strips, and these rows and units fill more than one small tile.
TEST(small_groups_take_deep_products_and_many_tiles) {
    seed_random(2);
    Network network{.inputs = 260, .layer_count = 0, .layers = {}};
    add_recurrent(&network, RNN_CELL_VANILLA, 34, 0, RNN_REVERSE);
    rnn_model *model = build_model(&network);
    Lesson lesson = create_lesson(&network, 2, 33, RNN_CONTINUE | RNN_FINAL_STATE);
    check_ways(ways_for_wider_layer(small_gpu_tuning), RECOMPUTING, model, lesson, 110);
    free_lesson(&lesson);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(every_schedule_gives_the_same_bits_in_every_precision) {
    seed_random(3);
    Network network{.inputs = 20, .layer_count = 0, .layers = {}};
    add_recurrent(&network, RNN_CELL_LBR_GRU, 17, 0, RNN_FORWARD);
    Lesson lesson = create_lesson(&network, 2, 5, RNN_BATCH_FIRST | RNN_USE_LENGTHS);
    std::vector<Way> ways = ways_for_wider_layer(usual_tiles);
    ways.push_back(in_teams(least_tiles, usual_patience));
    // A CPU may also round the source of a bf16 or int16 product, and any code may fall the other
    // way.
    for (const auto &[precision, least_decibels] : std::map<int, double>{{RNN_BF16, 47},
                                                                         {RNN_F16, 110},
                                                                         {RNN_INT8, 50},
                                                                         {RNN_INT16, 70},
                                                                         {RNN_STATIC_INT8, 38}}) {
        rnn_model *model = build_model_in(precision, &network);
        check_ways(ways, INFERENCE, model, lesson, least_decibels);
        rnn_model_destroy(model);
    }
    free_lesson(&lesson);
    free_network(&network);
}

} // namespace

int main() {
    if (checks_uninitialized_values) suit_the_check_of_uninitialized_values();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schedule_trains_to_the_same_bits),
        cmocka_unit_test(small_groups_take_deep_products_and_many_tiles),
        cmocka_unit_test(every_schedule_gives_the_same_bits_in_every_precision),
    };
    return cmocka_run_group_tests(tests, start_spying, nullptr);
}
