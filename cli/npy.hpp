// NumPy's .npy files.
#pragma once

#include <cstdint>
#include <ostream>
#include <span>
#include <string_view>
#include <vector>

// In C order. A double holds every f32 and every token id exactly.
struct Array {
    std::vector<int64_t> shape;
    std::vector<double> values;
};

bool is_npy(std::string_view bytes);
// Takes floats and integers of any usual width, in either byte order and either element order.
Array parse_npy(std::string_view bytes);

void write_npy(std::ostream &stream, std::span<const int64_t> shape, std::span<const float> values);
void write_npy(std::ostream &stream, std::span<const int64_t> shape,
               std::span<const int32_t> values);
