// The program makes a std::filesystem::path from UTF-8 in many places. MinGW's GCC 12.2 decodes
// such text with mbrtowc, in a C library that has no UTF-8 locale, so the linker puts this in its
// place.
#include <windows.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cwchar>
#include <utility>

// A character beyond 16 bits takes two calls. The second gets its last byte, and its second half
// from the state.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name
extern "C" size_t __wrap_mbrtowc(wchar_t *unit, const char *text, size_t size, mbstate_t *state) {
    static_assert(sizeof *state >= sizeof *unit);
    auto &second_half = *reinterpret_cast<wchar_t *>(state);
    if (second_half != 0) {
        *unit = std::exchange(second_half, 0);
        return 1;
    }
    const size_t length = std::max(std::countl_one(static_cast<unsigned char>(*text)), 1);
    std::array<wchar_t, 2> halves{};
    if (length > size ||
        MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, static_cast<int>(length),
                            halves.data(), halves.size()) == 0)
        return static_cast<size_t>(-1);
    *unit = halves[0];
    second_half = halves[1];
    if (*unit == 0) return 0;
    return second_half != 0 ? length - 1 : length;
}
