// Random changes to SmallVectors and to std::vectors alike, on both sides of the move to the heap.
#include "base/small_vector.hpp"

#include <array>

extern "C" {
#include "support.h"
}

namespace {

// make() gives a new element.
template <class Element, class Make>
void check_against_vectors(Make make) {
    using Small = rnnc::SmallVector<Element, 3>;
    std::array<Small, 2> smalls;
    std::array<std::vector<Element>, 2> models;
    seed_random(1);
    for (int turn = 0; turn < 20000; ++turn) {
        const int side = random_below(2);
        Small &small = smalls.at(side);
        Small &other = smalls.at(1 - side);
        std::vector<Element> &model = models.at(side);
        std::vector<Element> &other_model = models.at(1 - side);
        const int place = random_below(static_cast<int>(model.size()) + 1);
        const size_t count = random_below(6);
        const Element element = make();
        switch (model.size() > 12 ? 0 : random_below(10)) {
        case 0:
            small.erase(small.begin() + place / 2, small.begin() + place);
            model.erase(model.begin() + place / 2, model.begin() + place);
            break;
        case 1: small.resize(count), model.resize(count); break;
        case 2: small.push_back(element), model.push_back(element); break;
        case 3:
            if (!model.empty()) small.push_back(small.front()), model.push_back(model.front());
            break;
        case 4:
            small.insert(small.begin() + place, count, element);
            model.insert(model.begin() + place, count, element);
            break;
        case 5:
            small.insert(small.begin() + place, other.begin(), other.end());
            model.insert(model.begin() + place, other_model.begin(), other_model.end());
            break;
        case 6: small = other, model = other_model; break;
        case 7: small = std::move(other), model = std::exchange(other_model, {}); break;
        case 8: std::swap(small, other), std::swap(model, other_model); break;
        default: small = Small(Small(other_model)), model = other_model;
        }
        for (const int each : {0, 1}) {
            assert_true(std::ranges::equal(smalls.at(each), models.at(each)));
            assert_true(std::ranges::equal(Small(smalls.at(each)), models.at(each)));
        }
        assert_true((smalls[0] == smalls[1]) == (models[0] == models[1]));
        assert_true((smalls[0] < smalls[1]) == (models[0] < models[1]));
    }
}

TEST(numbers_behave_as_in_a_vector) {
    check_against_vectors<int64_t>([] { return random_below(1000); });
}

TEST(each_element_that_owns_something_is_destroyed_once) {
    int living = 0;
    check_against_vectors<std::shared_ptr<int>>([&] {
        ++living;
        return std::shared_ptr<int>(new int, [&](const int *number) {
            --living;
            delete number;
        });
    });
    assert_int_equal(living, 0);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_behave_as_in_a_vector),
        cmocka_unit_test(each_element_that_owns_something_is_destroyed_once),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
