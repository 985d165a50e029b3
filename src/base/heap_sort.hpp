#pragma once

#include <algorithm>

namespace rnnc {

// For a list of any length that is seldom sorted. It takes far less code than std::sort, which
// matters in WebAssembly.
template <class List, class Less = std::ranges::less, class KeyOf = std::identity>
void heap_sort(List &list, Less less = {}, KeyOf key_of = {}) {
    std::ranges::make_heap(list, less, key_of);
    std::ranges::sort_heap(list, less, key_of);
}

} // namespace rnnc
