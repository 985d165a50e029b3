// Line charts, as SVG.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

struct Curve {
    struct Point {
        double x;
        double y;
    };

    std::string name;
    std::vector<Point> points{};
};

struct Chart {
    std::string title;
    std::string x_name; // of an axis of whole numbers
    std::vector<Curve> curves;
    bool may_be_logarithmic = false; // if the values span several powers of ten
};

// Finds out early that a plot cannot go there, or would replace one of the command's other files.
void check_plot(const std::string &path, const std::vector<std::filesystem::path> &others);
// One below the other. Their texts may be any bytes.
void write_plot(const std::string &path, const std::vector<Chart> &charts);
