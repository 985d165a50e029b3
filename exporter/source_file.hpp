// The C file while it is written. Equal constants and equal kernels are kept once, so the turns of
// a loop and the programs for a stream's ends share theirs.
#pragma once

#include "exporter/c_text.hpp"

#include <map>

namespace rnnc::exporter {

// Indices are int32_t, and no object of a 32-bit processor is larger.
inline constexpr int64_t max_object_bytes = INT32_MAX;

class SourceFile {
public:
    explicit SourceFile(std::string macro_prefix) : macro_prefix_(std::move(macro_prefix)) {}

    // "VAD_OK" for "OK".
    std::string status(std::string_view name) const { return concat(macro_prefix_, name); }

    // These return the name. The elements are floats or signed integers.
    template <class Element>
    std::string add_constant(std::span<const Element> elements, CType type);
    std::string add_kernel(std::string_view kind, std::string_view result,
                           const std::string &parameters, const std::string &body);
    // It may call what has been added so far.
    void add_function(const std::string &text) { functions_ += "\n" + text; }

    struct Text {
        std::string text;
        int64_t constant_bytes;
        int64_t code_bytes;
    };
    // Leaves out the constants and the helpers that nothing uses.
    Text text(std::string_view header_name) const;

private:
    struct Constant {
        std::string name;
        std::string definition;
        int64_t bytes;
    };

    std::string macro_prefix_;
    std::vector<Constant> constants_;
    std::map<std::string, std::string> names_; // of constants by their bytes, and kernels by text
    int64_t constant_bytes_ = 0;
    int64_t kernel_count_ = 0;
    std::string functions_;
};

} // namespace rnnc::exporter
