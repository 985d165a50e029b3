#include "os/emscripten/decimal.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace rnnc {
namespace {

// No tie between doubles has more digits, so the rest matter only in whether they are all 0.
constexpr int most_digits = 768;
// Beyond this power of ten, either way, a double is 0 or infinite.
constexpr int widest_magnitude = 330;
constexpr int limb_bits = 32;
constexpr int most_bits_in_digit = 4;
constexpr int digits_in_limb = 9;

// The room that a dividend needs for its quotient to have more bits than a double.
constexpr int limbs_for_dividing(int tens) { return tens * most_bits_in_digit / limb_bits + 3; }

// A whole number, and whether a fraction has been cut off it.
class Natural { // NOLINT(*-member-init): only the limbs below the size are read
public:
    bool is_cut = false;

    int bit_count() const {
        return size_ == 0 ? 0 : size_ * limb_bits - std::countl_zero(limbs_[size_ - 1]);
    }
    bool bit(int at) const { return (limbs_[at / limb_bits] >> (at % limb_bits) & 1) != 0; }

    void multiply_add(uint32_t factor, uint64_t carry) {
        for (int at = 0; at < size_; ++at, carry >>= limb_bits)
            limbs_[at] = static_cast<uint32_t>(carry += uint64_t{limbs_[at]} * factor);
        if (carry != 0) limbs_[size_++] = static_cast<uint32_t>(carry);
    }
    void divide(uint32_t divisor) {
        uint64_t rest = 0;
        for (int at = size_ - 1; at >= 0; --at, rest %= divisor) {
            rest = rest << limb_bits | limbs_[at];
            limbs_[at] = static_cast<uint32_t>(rest / divisor);
        }
        is_cut |= rest != 0;
        if (limbs_[size_ - 1] == 0) --size_;
    }
    void shift_up(int limbs) {
        std::copy_backward(limbs_.data(), limbs_.data() + size_, limbs_.data() + size_ + limbs);
        std::fill_n(limbs_.data(), limbs, 0);
        size_ += limbs;
    }

private:
    std::array<uint32_t,
               limbs_for_dividing(most_digits) + limbs_for_dividing(most_digits + widest_magnitude)>
        limbs_;
    int size_ = 0;
};

// The number times 10 to the power `tens`.
double nearest(Natural &number, int tens, int precision, int min_exponent) {
    const int added_limbs = tens < 0 ? limbs_for_dividing(-tens) : 0;
    number.shift_up(added_limbs);
    for (int left = std::abs(tens); left > 0;) {
        uint32_t power = 1;
        for (int digit = 0; digit < digits_in_limb && left > 0; ++digit, --left) power *= 10;
        tens < 0 ? number.divide(power) : number.multiply_add(power, 0);
    }
    const int twos = -added_limbs * limb_bits;
    const int bits = number.bit_count();
    const int dropped = std::max(std::max(bits, min_exponent - twos) - precision, 0);
    uint64_t kept = 0;
    for (int at = bits - 1; at >= dropped; --at) kept = 2 * kept + (number.bit(at) ? 1 : 0);
    if (dropped > 0 && dropped <= bits && number.bit(dropped - 1)) {
        bool rounds_up = number.is_cut || kept % 2 != 0;
        for (int at = dropped - 2; at >= 0 && !rounds_up; --at) rounds_up = number.bit(at);
        kept += rounds_up ? 1 : 0;
    }
    return std::ldexp(static_cast<double>(kept), dropped + twos);
}

bool has_digit_at(std::string_view text, size_t at) {
    return at < text.size() && text[at] >= '0' && text[at] <= '9';
}

// Moves `end` past the exponent, if one starts there.
int64_t read_exponent(std::string_view text, size_t &end) {
    if (end + 1 >= text.size() || (text[end] != 'e' && text[end] != 'E')) return 0;
    const char sign = text[end + 1];
    int64_t exponent = 0;
    for (size_t at = end + (sign == '-' || sign == '+' ? 2 : 1); has_digit_at(text, at); end = ++at)
        exponent = std::min<int64_t>(10 * exponent + (text[at] - '0'), UINT32_MAX);
    return sign == '-' ? -exponent : exponent;
}

} // namespace

Decimal read_decimal(std::string_view text, int precision, int min_exponent, double most) {
    const bool is_negative = text.starts_with('-');
    size_t end = is_negative ? 1 : 0;
    if (!has_digit_at(text, text.substr(end).starts_with('.') ? end + 1 : end)) return {};
    Natural number;
    int digits = 0;
    int64_t tens = 0;
    for (bool is_fraction = false; end < text.size(); ++end) {
        if (text[end] == '.' && !is_fraction) {
            is_fraction = true;
            continue;
        }
        if (!has_digit_at(text, end)) break;
        if (is_fraction) --tens;
        if (digits == most_digits) {
            number.is_cut |= text[end] != '0';
            ++tens;
        } else if (digits != 0 || text[end] != '0') {
            number.multiply_add(10, text[end] - '0');
            ++digits;
        }
    }
    const int64_t magnitude = digits + tens + read_exponent(text, end);
    const auto bounded =
        static_cast<int>(std::clamp<int64_t>(magnitude, -widest_magnitude, widest_magnitude));
    double value = digits == 0 ? 0 : nearest(number, bounded - digits, precision, min_exponent);
    if (value > most) value = INFINITY;
    return {end, is_negative ? -value : value, digits != 0 && (value == 0 || value > most)};
}

} // namespace rnnc
