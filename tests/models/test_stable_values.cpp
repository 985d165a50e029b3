// The numbers that saved files rest on must be the same with every compiler, C++ library and
// processor. The hashes and orders here are those of version 1.0, which had them from libstdc++ 12.
#include "base/random.hpp"
#include "stable_hash.hpp"
#include "stable_shuffle.hpp"

#include <array>
#include <numeric>
#include <vector>

extern "C" {
#include "graph.h"
}

namespace {

using Order = std::vector<int64_t>;

Order shuffled(size_t count, int64_t seed, int64_t epoch) {
    Order order(count);
    std::iota(order.begin(), order.end(), 0);
    stable_shuffle(order, seed, epoch);
    return order;
}

TEST(a_checkpoint_names_its_run_by_the_same_hashes) {
    assert_true(stable_hash("") == 0x553e93901e462a6e);
    assert_true(stable_hash("a") == 0x454ddee488c1ed6b);
    assert_true(stable_hash("8 bytes.") == 0x69634fd7d35b42d4);
    assert_true(stable_hash("caf\xc3\xa9 \xff\x80 and a tail") == 0x424f50c0edc9ca0d);
}

TEST(batches_come_in_the_same_order) {
    assert_true(shuffled(0, 0, 0).empty());
    assert_true(shuffled(1, 0, 0) == Order{0});
    assert_true(shuffled(10, 0, 0) == Order({7, 6, 2, 5, 0, 9, 3, 8, 1, 4}));
    assert_true(shuffled(11, 7, 3) == Order({9, 6, 1, 10, 5, 0, 7, 3, 2, 4, 8}));
    assert_true(shuffled(2, -1, 1) == Order({1, 0}));
    const Order many = shuffled(100001, 1, 2);
    assert_true(stable_hash({reinterpret_cast<const char *>(many.data()),
                             many.size() * sizeof(int64_t)}) == 0x9ef779512f8c7abd);
}

// They choose the examples that are held out, the units that drop out and the first weights.
TEST(a_seed_gives_the_same_keys) {
    assert_true(rnnc::random_bits(0, 0) == 0xe220a8397b1dcdaf); // SplitMix64's published first
    assert_true(rnnc::random_key(7, size_t{3}, -1) == 0x6f8972b6a894943c);
}

// They include the plan's fingerprint, and a checksum.
TEST(a_state_is_saved_as_the_same_bytes) {
    const Shape pair{1, {2}};
    const std::array total{1.5F, -2.0F};
    rnn_model *model = create_graph();
    add_input(model, "caf\xc3\xa9", RNN_TYPE_F32, pair);
    add_input(model, "total", RNN_TYPE_F32, pair);
    OK(rnn_model_add_node(model, "Add", "caf\xc3\xa9,total", "sum", nullptr));
    add_output(model, "sum", RNN_TYPE_F32, pair);
    OK(rnn_model_carry(model, "sum", "total"));
    rnn_session *session = create_session(model, RNN_ISA_PORTABLE, 1);
    OK(set_carried(session, "total", RNN_TYPE_F32, total.data(), pair));

    int64_t byte_count = 0;
    OK(rnn_session_get_saved_bytes(session, RNN_ALL_ROWS, &byte_count));
    std::vector<std::byte> bytes(byte_count);
    OK(rnn_session_save_state(session, RNN_ALL_ROWS, bytes.data(), byte_count));
    assert_true(rnnc::digest_of(bytes) == 0x89f443fecbdc83a1);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checkpoint_names_its_run_by_the_same_hashes),
        cmocka_unit_test(batches_come_in_the_same_order),
        cmocka_unit_test(a_seed_gives_the_same_keys),
        cmocka_unit_test(a_state_is_saved_as_the_same_bytes),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
