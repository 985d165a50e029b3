// A C++ contender's half of the protocol that harness.py describes: the problem in its folder, the
// timing of calls, and the body of main.
#pragma once

#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <span>
#include <string>
#include <vector>

using Floats = std::vector<float>;

class Problem {
    std::filesystem::path folder_;
    std::map<std::string, std::string> settings_ = read_settings();

public:
    explicit Problem(std::filesystem::path folder) : folder_(std::move(folder)) {}

    std::string setting(const std::string &key, const std::string &otherwise = "") const {
        return settings_.contains(key) ? settings_.at(key) : otherwise;
    }
    int number(const std::string &key) const { return std::stoi(settings_.at(key)); }

    template <class Element = float>
    std::vector<Element> read(const std::string &name) const {
        const std::filesystem::path path = folder_ / (name + ".npy");
        std::ifstream file(path, std::ios::binary);
        std::string header; // in a .npy file it is one line, after ten bytes of binary
        std::getline(file.ignore(10), header);
        std::vector<Element> values((std::filesystem::file_size(path) - file.tellg()) /
                                    sizeof(Element));
        file.read(reinterpret_cast<char *>(values.data()), std::ssize(values) * sizeof(Element));
        return values;
    }
    Floats read(const std::string &role, int layer) const {
        return read(role + std::to_string(layer));
    }
    Floats read(const std::string &role, int layer, int direction) const {
        const Floats both = read(role, layer);
        const int64_t count = std::ssize(both) / directions;
        return {both.begin() + direction * count, both.begin() + (direction + 1) * count};
    }

    // It appends, so that a gradient can be written one direction at a time.
    void write_result(const std::string &name, std::span<const float> values) const {
        std::ofstream(folder_ / "results" / name, std::ios::binary | std::ios::app)
            .write(reinterpret_cast<const char *>(values.data()), values.size_bytes());
    }
    void write_gradient(const std::string &role, int layer, std::span<const float> values) const {
        write_result(role + std::to_string(layer) + "_gradient", values);
    }

    int64_t positions() const { return steps * batch; }
    int64_t inputs_of(int layer) const { return layer == 0 ? inputs : directions * hidden; }
    int64_t outputs() const { return classes != 0 ? classes : directions * hidden; }

    std::string cell = setting("cell");
    bool trains = setting("task") != "inference";
    int layers = number("layers"), directions = number("directions");
    int64_t steps = number("steps"), batch = number("batch");
    int64_t inputs = number("inputs"), hidden = number("hidden"), gates = number("gates");
    int64_t vocabulary = number("vocabulary"), classes = number("classes");

private:
    std::map<std::string, std::string> read_settings() const {
        std::map<std::string, std::string> settings;
        std::ifstream file(folder_ / "settings");
        for (std::string key; file >> key;) std::getline(file.ignore(), settings[key]);
        return settings;
    }
};

inline double seconds_now() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(now.time_since_epoch()).count();
}

// Each sample is the seconds of a call. The first call is not timed, since a driver may compile
// then. Short calls are timed in groups, so that the clock's own cost does not count.
std::vector<double> take_samples(const auto &call, double seconds) {
    call();
    std::vector<double> samples;
    int group = 1;
    for (const double end = seconds_now() + seconds; samples.size() < 5 || seconds_now() < end;) {
        const double start = seconds_now();
        for (int done = 0; done < group; ++done) call();
        const double taken = seconds_now() - start;
        samples.push_back(taken / group);
        if (taken < 5e-4) group *= 2;
    }
    return samples;
}

// A Contender is made from a Problem. Its call() returns once the work is done, and its
// write_results() makes one call from the initial state and writes what that gives.
template <class Contender>
int serve(int argc, char **argv) try {
    if (argc != 3) throw std::invalid_argument("expected FOLDER SECONDS; run it through bench/run");
    const Problem problem(argv[1]);
    Contender contender(problem);
    if (problem.setting("count") == "yes") { // load_counter.cpp prints a line for each launch
        contender.write_results();
        std::cout << "counted call\n" << std::flush;
        contender.call();
        return 0;
    }
    for (const double sample : take_samples([&] { contender.call(); }, std::stod(argv[2])))
        std::cout << sample * 1e9 << '\n';
    contender.write_results();
    return 0;
} catch (const std::exception &error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
}
