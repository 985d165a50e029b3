#include "history.hpp"

#include "base/text.hpp"

#include <sstream>

bool History::add(const Epoch &epoch) {
    constexpr size_t most_kept = 4000;
    if (epochs.size() == most_kept) {
        for (size_t at = 0; at < most_kept / 2; ++at) epochs[at] = epochs[2 * at];
        epochs.resize(most_kept / 2);
    }
    epochs.push_back(epoch);
    const bool is_best =
        epoch.validation_loss < (best.number != 0 ? best.validation_loss : HUGE_VAL);
    if (is_best) best = epoch;
    return is_best;
}

Chart History::chart() const {
    Curve training{"training"};
    Curve validation{"validation"};
    for (const Epoch &epoch : epochs) {
        const auto number = static_cast<double>(epoch.number);
        if (!std::isnan(epoch.loss)) training.points.push_back({number, epoch.loss});
        if (!std::isnan(epoch.validation_loss))
            validation.points.push_back({number, epoch.validation_loss});
    }
    Chart chart{"loss", "epoch", {training}, true};
    if (!validation.points.empty()) chart.curves.push_back(validation);
    if (!best_weights.empty())
        chart.curves.push_back(
            {"kept", {{static_cast<double>(best.number), best.validation_loss}}});
    return chart;
}

std::string History::text() const {
    const auto line_of = [](const Epoch &epoch) {
        return rnnc::concat(epoch.number, " ", epoch.loss, " ", epoch.validation_loss, "\n");
    };
    std::string text = line_of(best);
    for (const Epoch &epoch : epochs) text += line_of(epoch);
    return text;
}

History History::from_text(const std::string &text) {
    History history;
    std::istringstream words(text);
    const auto number = [](const std::string &word) {
        return rnnc::parse_number<double>(word).value_or(NAN);
    };
    Epoch epoch;
    for (std::string loss, validation_loss; words >> epoch.number >> loss >> validation_loss;)
        history.epochs.push_back({epoch.number, number(loss), number(validation_loss)});
    if (history.epochs.empty()) return history;
    history.best = history.epochs.front();
    history.epochs.erase(history.epochs.begin());
    return history;
}
