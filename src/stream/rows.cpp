// The part of Follower that follows the rows, by the probe that has one more.
#include "stream/follower.hpp"

namespace rnnc::stream {

Fact Follower::output(size_t index) const {
    const Value &value = shorter_->outputs[index];
    Fact fact{{value.type, value.shape}};
    const Record *wider = probes_.wider != nullptr ? probes_.wider->record_of(node()) : nullptr;
    if (wider == nullptr || wider->has_failed) return fact;
    const Shape &other = wider->outputs[index].shape;
    const Axes axes = axes_that_differ(value.shape, other);
    if (axes.size() != 1) return fact;
    const size_t axis = axes.front();
    const int64_t size = value.shape[axis];
    if ((other[axis] - size) * form_.rows != size) return fact;

    // Where the axis holds more than the rows, an input shows how they lie in it.
    RowPlace &place = fact.rows.emplace(RowPlace{axis, size == form_.rows ? 1 : 0});
    for (size_t at = 0; at < step_->inputs.size() && place.outer == 0; ++at) {
        const Fact &source = input(at);
        if (!source.rows || source.rows->outer == 0) continue;
        if (rule_of_node() == &Follower::reshaping) {
            const int64_t before =
                count_before(source.shape, source.rows->axis) * source.rows->outer;
            const int64_t earlier = std::max<int64_t>(count_before(value.shape, axis), 1);
            if (before % earlier == 0 && size % (before / earlier * form_.rows) == 0)
                place.outer = before / earlier;
        } else if (source.shape[source.rows->axis] == size) {
            place.outer = source.rows->outer;
        }
    }
    return fact;
}

// A node that mixes the rows and keeps their number does not show in the shapes.
void Follower::check_rows_stay_apart() {
    const Record *wider = probes_.wider != nullptr ? probes_.wider->record_of(node()) : nullptr;
    if (wider == nullptr || wider->has_failed ||
        std::ranges::all_of(shorter_->outputs, &Value::is_constant))
        return;
    bool mixes = wider->depths != shorter_->depths;
    if (const std::optional<RowPlace> &rows = input(0).rows) {
        const Rule rule = rule_of_node();
        graph::Call call = probes_.shorter.call_of(node());
        if (rule == &Follower::indexing) {
            mixes = mixes || moves_along(rows->axis);
        } else if (rule == &Follower::windowing || rule == &Follower::transposed_windowing) {
            mixes = mixes || rows->axis >= graph::first_spatial_axis;
        } else if (rule == &Follower::recurring) {
            mixes = mixes || rows->axis != (call.take_flag("layout") ? 0 : 1);
        } else if (rule == &Follower::slicing) {
            for (const graph::Cut &cut : graph::cuts_of(call))
                mixes = mixes || (cut.axis == rows->axis && cut.bounds.step != 1);
        } else if (rule == &Follower::padding) {
            mixes = mixes || graph::padding_of(call).before[rows->axis] != 0;
        }
    }
    if (mixes)
        graph::refuse("the rows are not independent, since the ", node().mention(), " mixes them");
}

void Follower::check_has_rows(const Layout &layout, const std::string &where) const {
    if (probes_.wider == nullptr && form_.rows == 1) return;
    if (!layout.rows || layout.rows->outer == 0 ||
        (layout.timing && layout.rows->axis == layout.timing->axis))
        graph::refuse("the rows are not independent at the ", where,
                      ", or the model is fixed to its number of rows");
}

} // namespace rnnc::stream
