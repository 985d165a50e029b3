#include "exporter/source_file.hpp"

#include "base/sizes.hpp"
#include "exporter/helpers.hpp"

#include <algorithm>
#include <ranges>

namespace rnnc::exporter {
namespace {

constexpr std::string_view preamble = R"c(
#include <math.h>
#include <stddef.h>
#include <string.h>

#if defined __FAST_MATH__ || defined __ASSOCIATIVE_MATH__
#error "Compile this without -ffast-math or -Ofast: its activations rely on the order of their sums."
#endif

/* Inlined, the kernels would take more flash and more stack. */
#ifdef __GNUC__
#define NOT_INLINED __attribute__((noinline))
#else
#define NOT_INLINED
#endif
)c";

} // namespace

template <class Element>
std::string SourceFile::add_constant(std::span<const Element> elements, CType type) {
    const auto bytes = static_cast<int64_t>(elements.size_bytes());
    const auto [known, is_new] = names_.try_emplace(
        concat(type.name, " ",
               std::string_view(reinterpret_cast<const char *>(elements.data()), bytes)),
        concat("constant_", constants_.size()));
    const std::string &name = known->second;
    if (!is_new) return name;
    check_size("the size in bytes of the constants", constant_bytes_ += bytes, 0, max_object_bytes);

    constexpr size_t per_line = sizeof(Element) <= 2 ? 16 : 6;
    std::string text = concat("static const ", type.name, " ", name, "[", elements.size(), "] = {");
    for (size_t at = 0; at < elements.size(); ++at) {
        using Wide = std::conditional_t<std::is_integral_v<Element>, int64_t, float>;
        text += concat(at % per_line == 0 ? "\n    " : " ", literal(Wide{elements[at]}), ",");
    }
    constants_.push_back({name, text + "\n};\n", bytes});
    return name;
}
template std::string SourceFile::add_constant(std::span<const float>, CType);
template std::string SourceFile::add_constant(std::span<const int8_t>, CType);
template std::string SourceFile::add_constant(std::span<const int16_t>, CType);
template std::string SourceFile::add_constant(std::span<const int64_t>, CType);

std::string SourceFile::add_kernel(std::string_view kind, std::string_view result,
                                   const std::string &parameters, const std::string &body) {
    const auto [known, is_new] =
        names_.try_emplace(concat("(", parameters, ")", body), concat(kind, "_", kernel_count_));
    if (!is_new) return known->second;
    ++kernel_count_;
    Code head;
    head.open("NOT_INLINED static ", result, " ", known->second, "(", parameters, ")");
    add_function(concat(head.text(), body, "}\n"));
    return known->second;
}

SourceFile::Text SourceFile::text(std::string_view header_name) const {
    // Measured with GCC 12 at -O2, for a Cortex-M7.
    constexpr double code_bytes_per_word = 1.5;
    std::multiset<std::string> words = words_in(functions_);
    std::string helpers;
    const std::vector<Helper> all = all_helpers();
    for (const Helper &helper : std::views::reverse(all)) {
        if (!words.contains(helper.name)) continue;
        words.merge(words_in(helper.text));
        helpers.insert(0, concat("\n", helper.text, "\n"));
    }
    Text result{concat("#include \"", header_name, "\"\n", preamble, helpers, "\n"), 0,
                static_cast<int64_t>(static_cast<double>(words.size()) * code_bytes_per_word)};
    // The code comes first, for whoever reads it.
    std::string definitions;
    for (const auto &[name, definition, bytes] : constants_) {
        if (!words.contains(name)) continue;
        result.text += definition.substr(0, definition.find(" = ")) + ";\n";
        definitions += "\n" + definition;
        result.constant_bytes += bytes;
    }
    result.text += functions_ + definitions;
    return result;
}

} // namespace rnnc::exporter
