// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

bool is_npy(std::string_view bytes);
// Empty unless the number is an integer that 64 signed bits hold.
std::optional<int64_t> as_whole(double number);

// Takes floats and integers of any usual width, in either byte order and either element order.
class NpyView {
public:
    explicit NpyView(std::string_view bytes);

    int64_t size() const { return std::ssize(data_) / element_bytes_; }
    // In C order. A double holds every f32 and every token id exactly.
    double operator[](int64_t index) const;
    // As as_whole, and exact even for the integers that a double would round.
    std::optional<int64_t> whole_at(int64_t index) const;
    template <class Number>
    std::vector<Number> values() const {
        std::vector<Number> all(size());
        for (int64_t index = 0; index < size(); ++index)
            all[index] = static_cast<Number>((*this)[index]);
        return all;
    }

    std::vector<int64_t> shape;

private:
    const char *element(int64_t index) const;

    std::string_view data_;
    double (*decode_)(const char *bytes, bool big_endian);
    int64_t element_bytes_;
    bool big_endian_;
    bool fortran_order_;
};

// All that comes before the elements, which are in C order. `type` is such as "<f4".
std::string npy_header(std::string_view type, std::span<const int64_t> shape);
