// Races the OpenCL engine against the baseline on one device, and checks both against the CPU
// engine. usage: race_opencl DEVICE [--once] < LINES    with the lines of bench/opencl/list-shapes
// --once times nothing. It names each contender before its second call, for bench/opencl/count.
#include "baseline.hpp"
#include "ours.hpp"
#include "timing.hpp"

#include <iostream>

namespace {

void check_results(const std::string &who, Contender &contender,
                   const std::vector<Floats> &wanted) {
    const std::vector<Floats> got = contender.results();
    for (size_t array = 0; array < wanted.size(); ++array) {
        const auto [least, most] = std::ranges::minmax(wanted[array]);
        const float tolerance = 1e-4F * std::max({1.0F, -least, most});
        const auto is_close = [&](float left, float right) {
            return std::abs(left - right) <= tolerance;
        };
        if (!std::ranges::equal(got[array], wanted[array], is_close))
            fail(who, " differs from the CPU engine in result ", array);
    }
}

class Race {
public:
    Race(const DeviceName &name, bool times) : engine_(create_engine(name)), times_(times) {
        check(rnn_opencl_engine_get_context(engine_.get(), &context_));
        check(rnn_opencl_engine_get_device(engine_.get(), &device_));
        if (times)
            std::printf(
                "%s\n\n| Shape | librnn_c | Baseline | Baseline ÷ ours |\n|---|--:|--:|--:|\n",
                rnn_engine_describe(engine_.get()));
    }

    void run(const std::string &name, const Task &task) {
        Ours on_cpu(cpu_, task);
        on_cpu.call();
        const std::vector<Floats> wanted = on_cpu.results();
        const double ours = measure(name + " ours", std::make_unique<Ours>(engine_, task), wanted);
        const double baseline =
            measure(name + " baseline", create_baseline(context_, device_, task), wanted);
        if (!times_) return;
        ratios_.push_back(baseline / ours);
        std::printf("| %s | %.1f | %.1f | %.2f |\n", name.c_str(), 1e6 * ours, 1e6 * baseline,
                    ratios_.back());
        std::fflush(stdout);
    }

    void summarize() const {
        if (ratios_.empty()) return;
        double mean = 1;
        for (const double ratio : ratios_)
            mean *= std::pow(ratio, 1.0 / static_cast<double>(ratios_.size()));
        std::printf("\nMicroseconds a call. Geometric mean %.2f×, worst %.2f×.\n", mean,
                    std::ranges::min(ratios_));
    }

private:
    double measure(const std::string &who, const std::unique_ptr<Contender> &contender,
                   const std::vector<Floats> &wanted) const {
        contender->call(); // drivers may compile at a kernel's first launch
        check_results(who, *contender, wanted);
        if (times_) return median_seconds([&] { contender->call(); }, 0.25, 3);
        std::cout << "start " << who << '\n' << std::flush;
        contender->call();
        std::cout << "stop\n" << std::flush;
        return 0;
    }

    Owned<rnn_engine> cpu_ = create_engine({});
    Owned<rnn_engine> engine_;
    bool times_;
    cl_context context_ = nullptr;
    cl_device_id device_ = nullptr;
    std::vector<double> ratios_;
};

} // namespace

int main(int argc, char **argv) try {
    if (argc < 2) fail("usage: race_opencl DEVICE [--once] < LINES");
    Race race(DeviceName(argv[1]), argc == 2);
    std::string name, mode;
    for (Shape shape; std::cin >> name >> mode >> shape.cell >> shape.layers >> shape.directions >>
                      shape.steps >> shape.batch >> shape.inputs >> shape.hidden;)
        race.run(name, Task(shape, mode == "train"));
    if (!std::cin.eof()) fail("the line of '", name, "' is not a shape");
    race.summarize();
} catch (const std::exception &error) {
    std::cerr << "race_opencl: " << error.what() << '\n';
    return 1;
}
