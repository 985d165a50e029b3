#include "plot.hpp"

#include "files.hpp"
#include "output.hpp"

#include <cmath>
#include <sstream>

namespace {

constexpr int chart_width = 800;
constexpr int chart_height = 340;
// The edges of the area for the curves.
constexpr int left_edge = 80;
constexpr int right_edge = 770;
constexpr int top_edge = 60;
constexpr int bottom_edge = 290;

// These can be told apart with any common colour blindness.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};

std::string as_markup(std::string_view text) {
    std::string markup;
    for (const char letter : rnnc::escaped(text))
        markup += letter == '&'   ? "&amp;"
                  : letter == '<' ? "&lt;"
                  : letter == '>' ? "&gt;"
                                  : std::string(1, letter);
    // XML has no place for these two, even by their numbers.
    for (const std::string_view forbidden : {"\xef\xbf\xbe", "\xef\xbf\xbf"})
        for (size_t at = 0; (at = markup.find(forbidden, at)) != std::string::npos;)
            markup.replace(at, forbidden.size(), "\uFFFD");
    return markup;
}

class Axis {
public:
    void cover(double value) { low_ = std::min(low_, value), high_ = std::max(high_, value); }
    double low() const { return low_; }
    double high() const { return high_; }

    // About five, at round numbers that are at least so far apart. The axis then has room for them.
    std::vector<double> take_ticks(double least_step) {
        if (!(low_ < high_)) {
            const double value = low_ == high_ ? low_ : 0;
            const double margin =
                std::max({least_step, std::abs(value) / 10, value == 0 ? 1.0 : 0});
            low_ = value - margin, high_ = value + margin;
        }
        const double rough = std::max((high_ - low_) / 6, least_step);
        const double power = std::pow(10, std::floor(std::log10(rough)));
        const double step = power * (rough <= power       ? 1
                                     : rough <= 2 * power ? 2
                                     : rough <= 5 * power ? 5
                                                          : 10);
        std::vector<double> ticks;
        const double first = std::floor(low_ / step);
        for (int at = 0; at < 10 && (ticks.empty() || ticks.back() < high_); ++at)
            ticks.push_back((first + at) * step + 0.0);
        cover(ticks.front()), cover(ticks.back());
        return ticks;
    }
    double place(double value, double from, double to) const {
        return std::round((from + (value - low_) / (high_ - low_) * (to - from)) * 10) / 10;
    }

private:
    double low_ = HUGE_VAL;
    double high_ = -HUGE_VAL;
};

class Drawing {
public:
    Drawing(std::ostream &svg, const Chart &chart) : svg_(svg), chart_(chart) {
        for (const Curve &curve : chart.curves)
            for (const auto [x, y] : curve.points) xs_.cover(x), ys_.cover(y);
        is_logarithmic_ = chart.may_be_logarithmic && ys_.low() > 0 && ys_.high() > 100 * ys_.low();
        if (!is_logarithmic_) return;
        const Axis plain = std::exchange(ys_, {});
        ys_.cover(std::log10(plain.low())), ys_.cover(std::log10(plain.high()));
    }

    void draw() {
        start_text(left_edge, 24, "start")
            << " font-size='16'>" << as_markup(chart_.title) << "</text>\n";
        start_text((left_edge + right_edge) / 2.0, chart_height - 10, "middle")
            << '>' << as_markup(chart_.x_name) << "</text>\n";
        for (const double tick : xs_.take_ticks(1))
            start_text(xs_.place(tick, left_edge, right_edge), bottom_edge + 18, "middle")
                << '>' << tick << "</text>\n";
        for (const double tick : ys_.take_ticks(is_logarithmic_ ? 1 : 0)) {
            const double y = ys_.place(tick, bottom_edge, top_edge);
            svg_ << "<path d='M" << left_edge << ' ' << y << 'H' << right_edge
                 << "' stroke='#ddd'/>\n";
            start_text(left_edge - 8, y + 4, "end")
                << '>' << (is_logarithmic_ ? std::pow(10, tick) : tick) << "</text>\n";
        }
        start_text(left_edge, 46, "start") << '>';
        for (size_t at = 0; at < chart_.curves.size(); ++at)
            svg_ << "<tspan dx='" << (at == 0 ? 0 : 16) << "' fill='" << colour_of(at)
                 << "'>\u25CF " << as_markup(chart_.curves[at].name) << "</tspan>";
        svg_ << "</text>\n";
        for (size_t at = 0; at < chart_.curves.size(); ++at) draw_curve(at);
    }

private:
    static const char *colour_of(size_t curve) { return colours.at(curve % colours.size()); }

    std::ostream &start_text(double x, double y, const char *anchor) {
        return svg_ << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << '\'';
    }

    // The first point is there twice, so that a single one shows as a dot.
    void draw_curve(size_t index) {
        const std::vector<Curve::Point> &points = chart_.curves[index].points;
        svg_ << "<polyline fill='none' stroke-linecap='round' stroke-linejoin='round' stroke='"
             << colour_of(index) << "' stroke-width='" << (points.size() == 1 ? 7 : 1.5)
             << "' points='";
        for (size_t at = 0; at <= points.size() && !points.empty(); ++at) {
            const auto [x, y] = points[std::max<size_t>(at, 1) - 1];
            svg_ << xs_.place(x, left_edge, right_edge) << ','
                 << ys_.place(is_logarithmic_ ? std::log10(y) : y, bottom_edge, top_edge) << ' ';
        }
        svg_ << "'/>\n";
    }

    std::ostream &svg_;
    const Chart &chart_;
    Axis xs_;
    Axis ys_;
    bool is_logarithmic_;
};

} // namespace

void check_plot(const std::string &path, const std::vector<std::filesystem::path> &others) {
    if (!has_ending(path, ".svg"))
        fail("--plot is ", in_quotes(path), "; expected a name that ends in .svg");
    refuse_to_replace(others, path);
    for (const std::filesystem::path &other : others)
        if (resolved(other) == resolved(path))
            fail("--plot names ", path, ", which is also another output");
    if (const std::string start = start_of_file(path);
        !start.empty() && start.find("<svg") == std::string::npos)
        fail("the plot would replace ", path, ", which is no SVG; name another file");
    const Output trial(path);
}

void write_plot(const std::string &path, const std::vector<Chart> &charts) {
    const size_t height = chart_height * charts.size();
    std::ostringstream svg;
    svg.precision(8);
    svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << chart_width << "' height='"
        << height << "' viewBox='0 0 " << chart_width << ' ' << height
        << "' font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' "
           "fill='white'/>\n";
    for (size_t at = 0; at < charts.size(); ++at) {
        svg << "<g transform='translate(0 " << chart_height * at << ")'>\n";
        Drawing(svg, charts[at]).draw();
        svg << "</g>\n";
    }
    Output output(path);
    output.write(svg.str() + "</svg>\n");
    output.finish();
}
