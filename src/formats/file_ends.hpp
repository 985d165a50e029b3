// The two ends of a file, which are enough to tell its kind.
#pragma once

#include "os/file.hpp"

#include <algorithm>

namespace rnnc {

// The first pickle of a file from torch.save, before it wrote zip archives, holds this number.
inline constexpr std::string_view torch_magic_number =
    "\x8a\n\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

struct FileEnds {
    static constexpr int64_t bytes_at_each_end = 1 << 16;

    explicit FileEnds(const Source &source)
        : head(source.text(0, std::min(source.size, bytes_at_each_end))),
          tail(source.text(source.size - std::ssize(head), std::ssize(head))) {}

    // Bare weights may start with any byte, but soon have one that text does not.
    bool are_text() const {
        return std::ranges::none_of(head, [](unsigned char byte) { return byte < '\t'; });
    }
    // Text is looked at from its first character that is no blank.
    std::string_view start() const {
        std::string_view text = head;
        if (!are_text()) return text;
        if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
        return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    }
    bool hold(std::string_view mark) const {
        return head.find(mark) != std::string::npos || tail.find(mark) != std::string::npos;
    }

    std::string head;
    std::string tail;
};

} // namespace rnnc
