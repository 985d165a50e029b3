// Convolutions and matrix products as models of their own, against oneDNN's, as Markdown. Both read
// and write the same plain arrays, and take turns in this one process. oneDNN gets the best of one
// thread and all, and of plain layouts and its own; its constant weights are reordered beforehand.
#include "contenders/contender.hpp"

#include <omp.h>
#include <oneapi/dnnl/dnnl.hpp>
#include <rnn.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>

namespace {

using dnnl::memory;
using Dims = memory::dims;
using Call = std::function<void()>;

int rounds = 0;
double turn_seconds = 0;

struct Array {
    explicit Array(Dims sizes)
        : shape(std::move(sizes)),
          numbers(std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies())) {
        static std::mt19937 generator(
            1); // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run
        std::ranges::generate(
            numbers, [] { return std::uniform_real_distribution(-1.0F, 1.0F)(generator); });
    }

    memory::desc described(bool is_plain, const Dims &sizes) const {
        return {sizes, memory::data_type::f32,
                is_plain ? static_cast<memory::format_tag>(dnnl_a + sizes.size() - 1)
                         : memory::format_tag::any};
    }
    memory::desc described(bool is_plain) const { return described(is_plain, shape); }
    rnn::TensorView viewed() {
        return rnn::TensorView::wrap(rnn::Engine(), std::span(numbers), shape);
    }

    Dims shape;
    Floats numbers;
};

struct Operands {
    Array x, w, y;
};

Call ours(const std::string &kind, const std::string &attributes, Operands &arrays,
          bool has_constant) {
    rnn::Model model = rnn::Model::graph();
    model.add_input("x", rnn::ElementType::f32);
    has_constant ? model.add_constant("w", arrays.w.viewed())
                 : model.add_input("w", rnn::ElementType::f32);
    model.add_node(kind, {"x", "w"}, {"y"}, attributes);
    model.add_output("y", rnn::ElementType::f32);
    const auto session = std::make_shared<rnn::Session>(rnn::Plan(rnn::Engine(), model));
    session->bind_input("x", arrays.x.viewed());
    if (!has_constant) session->bind_input("w", arrays.w.viewed());
    auto output = rnn::Tensor::wrap(rnn::Engine(), std::span(arrays.y.numbers), arrays.y.shape);
    session->bind_output("y", output);
    return [session] { session->run(); };
}

const dnnl::engine &cpu() {
    static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    return engine;
}

Call theirs(const dnnl::primitive_desc &description, Operands &arrays) {
    dnnl::stream stream(cpu());
    std::unordered_map<int, memory> arguments;
    const auto add = [&](int argument, Array &array, const memory::desc &wanted) -> Call {
        memory plain(array.described(true, wanted.get_dims()), cpu(), array.numbers.data());
        memory own = arguments[argument] =
            wanted == plain.get_desc() ? plain : memory(wanted, cpu());
        if (own == plain) return [] {};
        if (argument == DNNL_ARG_DST) std::swap(plain, own);
        return [=, reorder = dnnl::reorder(plain, own)]() mutable {
            reorder.execute(stream, plain, own);
        };
    };
    add(DNNL_ARG_WEIGHTS, arrays.w, description.weights_desc())();
    const Call before = add(DNNL_ARG_SRC, arrays.x, description.src_desc());
    const Call after = add(DNNL_ARG_DST, arrays.y, description.dst_desc());
    return [=, primitive = dnnl::primitive(description)] {
        before();
        primitive.execute(stream, arguments);
        after();
    };
}

// Returns oneDNN's time over ours. `create` takes whether the layouts are plain.
double race(const std::string &title, const Call &own, const std::function<Call(bool)> &create,
            Floats &output) {
    own();
    const Floats wanted = output;
    const float largest =
        std::abs(std::ranges::max(wanted, {}, [](float x) { return std::abs(x); }));
    const int all = omp_get_max_threads();
    std::vector<std::pair<int, Call>> turns{{all, own}};
    for (const int threads : {1, all}) {
        omp_set_num_threads(threads);
        for (const bool is_plain : {false, true}) {
            std::ranges::fill(output, 0.0F);
            turns.emplace_back(threads, create(is_plain)).second();
            if (!std::ranges::equal(output, wanted, [&](float a, float b) {
                    return std::abs(a - b) <= 2e-5 * largest;
                }))
                throw std::runtime_error("the results differ for " + title);
        }
    }
    std::array<double, 2> best{INFINITY, INFINITY};
    for (int round = 0; round < rounds; ++round) {
        for (const auto &[threads, call] : turns) {
            omp_set_num_threads(threads);
            std::vector<double> samples = take_samples(call, turn_seconds);
            std::ranges::sort(samples);
            double &least = best.at(&call == &turns.front().second ? 0 : 1);
            least = std::min(least, samples[samples.size() / 2] * 1e6);
        }
    }
    std::printf("| %s | %.1f | %.1f | %.2f |\n", title.c_str(), best[0], best[1],
                best[1] / best[0]);
    return best[1] / best[0];
}

struct Convolution {
    int64_t channels, units, groups;
    Dims places, taps, strides, padding;
};

std::string joined(const Dims &sizes, const char *separator) {
    std::string text;
    for (const int64_t size : sizes) text += (text.empty() ? "" : separator) + std::to_string(size);
    return text;
}

double race(const Convolution &layer) {
    const auto &[channels, units, groups, places, taps, strides, padding] = layer;
    Dims x{1, channels}, w{units, channels / groups}, y{1, units};
    for (size_t axis = 0; axis < places.size(); ++axis) {
        x.push_back(places[axis]);
        w.push_back(taps[axis]);
        y.push_back((places[axis] + 2 * padding[axis] - taps[axis]) / strides[axis] + 1);
    }
    Operands arrays{Array(x), Array(w), Array(y)};
    const std::string attributes = "group=" + std::to_string(groups) + ", strides=[" +
                                   joined(strides, ",") + "], pads=[" + joined(padding, ",") + "," +
                                   joined(padding, ",") + "]";
    if (groups != 1) w.front() /= groups, w.insert(w.begin(), groups);
    const auto create = [&](bool is_plain) {
        return theirs(dnnl::convolution_forward::primitive_desc(
                          cpu(), dnnl::prop_kind::forward_inference,
                          dnnl::algorithm::convolution_auto, arrays.x.described(is_plain),
                          arrays.w.described(false, w), arrays.y.described(is_plain), layer.strides,
                          layer.padding, layer.padding),
                      arrays);
    };
    return race((groups != 1 ? "Depthwise " : "Convolution ") + joined({channels, units}, "→") +
                    ", " + joined(taps, "×") + " taps, to " + joined({y.begin() + 2, y.end()}, "×"),
                ours("Conv", attributes, arrays, true), create, arrays.y.numbers);
}

double race_product(const Dims &sizes, bool has_constant) {
    const int64_t m = sizes[0], k = sizes[1], n = sizes[2];
    Operands arrays{Array({m, k}), Array({k, n}), Array({m, n})};
    const auto create = [&](bool is_plain) -> Call {
        if (has_constant)
            return theirs(dnnl::matmul::primitive_desc(cpu(), arrays.x.described(true),
                                                       arrays.w.described(is_plain),
                                                       arrays.y.described(true)),
                          arrays);
        return [&] {
            dnnl::sgemm('N', 'N', m, n, k, 1, arrays.x.numbers.data(), k, arrays.w.numbers.data(),
                        n, 0, arrays.y.numbers.data(), n);
        };
    };
    return race((has_constant ? "Constant weights " : "sgemm ") + joined(sizes, "×"),
                ours("MatMul", "", arrays, has_constant), create, arrays.y.numbers);
}

template <class Case>
std::string summary(const char *title, const std::vector<Case> &cases, const auto &race_one) {
    double logarithms = 0;
    double worst = INFINITY;
    for (const Case &each : cases) {
        const double ratio = race_one(each);
        logarithms += std::log(ratio);
        worst = std::min(worst, ratio);
    }
    std::array<char, 100> line{};
    std::snprintf(line.data(), line.size(), "%s: geometric mean %.2f×, worst %.2f×.\n", title,
                  std::exp(logarithms / static_cast<double>(cases.size())), worst);
    return line.data();
}

} // namespace

int main(int argc, char **argv) try {
    if (argc != 3) throw std::invalid_argument("expected ROUNDS SECONDS; run it through bench/run");
    rounds = std::stoi(argv[1]);
    turn_seconds = std::stod(argv[2]);
    // From Silero VAD, DTLN, GTCRN, DeepFilterNet and PLCMOS.
    const std::vector<Convolution> convolutions{
        {1, 258, 1, {640}, {256}, {128}, {0}},
        {129, 128, 1, {4}, {3}, {1}, {1}},
        {512, 256, 1, {1}, {1}, {1}, {0}},
        {9, 16, 1, {1, 129}, {1, 5}, {1, 2}, {0, 2}},
        {24, 16, 1, {1, 33}, {1, 1}, {1, 1}, {0, 0}},
        {16, 16, 16, {3, 33}, {3, 3}, {1, 1}, {0, 1}},
        {64, 64, 64, {6, 96}, {1, 3}, {1, 2}, {0, 1}},
        {64, 64, 1, {6, 96}, {1, 1}, {1, 1}, {0, 0}},
        {64, 1, 1, {6, 32}, {1, 3}, {1, 1}, {0, 1}},
        {1, 32, 1, {200, 257}, {3, 3}, {1, 1}, {0, 1}},
        {32, 64, 1, {198, 64}, {3, 3}, {1, 1}, {0, 1}},
        {64, 128, 1, {196, 16}, {3, 3}, {1, 1}, {0, 1}},
    };
    const std::vector<Dims> products{{1, 512, 512},   {11, 256, 256},  {64, 64, 64},
                                     {194, 512, 128}, {256, 256, 256}, {1024, 1024, 1024}};
    std::puts("| Primitive | librnn_c | oneDNN | oneDNN ÷ ours |\n|---|--:|--:|--:|");
    std::string text =
        summary("Convolutions", convolutions, [](const Convolution &each) { return race(each); });
    text += summary("Constant weights", products,
                    [](const Dims &each) { return race_product(each, true); });
    text += summary("sgemm", products, [](const Dims &each) { return race_product(each, false); });
    std::printf("\nMicroseconds a call.\n%s", text.c_str());
} catch (const std::exception &error) {
    std::cerr << "primitives: " << error.what() << '\n';
    return 1;
}
