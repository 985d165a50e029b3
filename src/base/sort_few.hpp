#pragma once

#include <functional>
#include <utility>

namespace rnnc {

// A stable sort for a short list, such as a tensor's axes. Each use of std::sort takes a few
// kilobytes of code, nearly all of it for long lists.
template <class List, class KeyOf = std::identity>
void sort_few(List &&list, KeyOf key_of = {}) {
    for (auto next = list.begin(); next != list.end(); ++next)
        for (auto at = next; at != list.begin() && key_of(*at) < key_of(*(at - 1)); --at)
            std::swap(*at, *(at - 1));
}

} // namespace rnnc
