// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <string_view>
#include <vector>

bool is_npy(std::string_view bytes);

// Takes floats and integers of any usual width, in either byte order and either element order.
class NpyView {
public:
    explicit NpyView(std::string_view bytes);

    int64_t size() const { return std::ssize(data_) / element_bytes_; }
    // In C order. A double holds every f32 and every token id exactly.
    double operator[](int64_t index) const;

    std::vector<int64_t> shape;

private:
    std::string_view data_;
    double (*decode_)(const char *bytes, bool big_endian);
    int64_t element_bytes_;
    bool big_endian_;
    bool fortran_order_;
};

void write_npy(std::ostream &stream, std::span<const int64_t> shape, std::span<const float> values);
void write_npy(std::ostream &stream, std::span<const int64_t> shape,
               std::span<const int32_t> values);
