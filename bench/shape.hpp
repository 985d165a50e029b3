// A line of shapes.tsv, and the folder of arrays that problems.py has written for it.
#pragma once

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <vector>

struct Shape {
    std::string cell;
    int layers = 1;
    int directions = 1;
    int64_t steps = 1;
    int64_t batch = 1;
    int64_t inputs = 1;
    int64_t hidden = 1;
    int64_t vocabulary = 0; // 0: no embedding
    int64_t classes = 0;    // 0: no dense head

    int64_t gates() const {
        return cell == "lstm" ? 4 : cell == "vanilla" ? 1 : cell == "mgu" ? 2 : 3;
    }
    int64_t inputs_of(int layer) const { return layer == 0 ? inputs : directions * hidden; }
    int64_t outputs() const { return classes != 0 ? classes : directions * hidden; }
};

struct Problem {
    explicit Problem(const std::filesystem::path &folder) : folder(folder) {
        std::ifstream(folder / "shape") >> task >> shape.cell >> shape.layers >> shape.directions >>
            shape.steps >> shape.batch >> shape.inputs >> shape.hidden >> shape.vocabulary >>
            shape.classes;
    }

    template <class Element = float>
    std::vector<Element> read(const std::string &name) const {
        std::vector<Element> values(std::filesystem::file_size(folder / name) / sizeof(Element));
        std::ifstream(folder / name, std::ios::binary)
            .read(reinterpret_cast<char *>(values.data()), std::ssize(values) * sizeof(Element));
        return values;
    }
    std::vector<float> read(const std::string &name, int layer) const {
        return read(name + std::to_string(layer));
    }

    // The driver checks this output, and takes the time from standard output.
    void report(std::span<const float> output, double seconds) const {
        std::ofstream(folder / "output", std::ios::binary)
            .write(reinterpret_cast<const char *>(output.data()),
                   static_cast<std::streamsize>(output.size_bytes()));
        std::printf("%.9g\n", seconds);
    }

    std::filesystem::path folder;
    std::string task;
    Shape shape;
};
