#include "opencl/sequence.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

int64_t source_width_of(ProductShape shape) {
    return shape.depth != 0 ? most_parts * (shape.part_depth() + part_gap) : 0;
}

std::string list_of(std::span<const int32_t> table) {
    std::string text;
    for (const int32_t entry : table) text += concat(entry, ", ");
    return text;
}

} // namespace

SequenceKernel::SequenceKernel(const Device &device, const LoweredStages &lowered,
                               int64_t directions)
    : device_(&device), directions_(directions) {
    for (const PrintedStage &stage : lowered.stages) shapes_.push_back(stage.shape);
}

std::optional<SequenceKernel> SequenceKernel::create(const Device &device,
                                                     const std::string &format,
                                                     std::span<const LoweredStages> directions) {
    if (!directions.front().posts_all) return std::nullopt;
    SequenceKernel result(device, directions.front(), std::ssize(directions));
    result.kernel_ = device.kernel_if_any(
        [&](const Tuning &tuning) {
            return result.fit(tuning) ? format + result.text(directions) : "";
        },
        "sequence");
    return result.kernel_ != nullptr ? std::optional(result) : std::nullopt;
}

bool SequenceKernel::fit(const Tuning &tuning) {
    tuning_ = tuning;
    // Every member has units of every stage, so that the others wait for it.
    const int64_t largest_team =
        tuning.has_teams ? std::min(device_->compute_units / directions_,
                                    std::ranges::min(shapes_, {}, &ProductShape::units).units)
                         : 1;
    for (team_size_ = 1; team_size_ <= std::max<int64_t>(largest_team, 1); ++team_size_)
        if (held() <= tuning.most_held && most_turn_rows() > 0) return true;
    return false;
}

int64_t SequenceKernel::columns_each(ProductShape shape) const {
    if (shape.depth == 0) return 0;
    return divide_up(slab_units(shape) * shape.gates, tuning_.items() / shape.parts());
}

int64_t SequenceKernel::held() const {
    int64_t count = 0;
    for (const ProductShape shape : shapes_) count += columns_each(shape) * shape.part_depth();
    return count;
}

int64_t SequenceKernel::sources_width() const {
    int64_t width = 0;
    for (const ProductShape shape : shapes_) width += source_width_of(shape);
    return width;
}

int64_t SequenceKernel::local_bytes(int64_t rows) const {
    int64_t columns = 1;
    for (const ProductShape shape : shapes_) columns = std::max(columns, columns_each(shape));
    return rows * (sources_width() + columns * tuning_.items()) * float_bytes;
}

int64_t SequenceKernel::mail_size(int64_t batch) const {
    return team_size_ > 1 ? 2 * directions_ * batch * (1 + 2 * sources_width()) : 0;
}

// An item finishes one unit of one row.
int64_t SequenceKernel::most_turn_rows() const {
    constexpr int64_t spare_bytes = 2048; // the kernel and the driver take a little for themselves
    constexpr int64_t most_bytes = 64 << 10;
    return std::min((std::min(device_->local_bytes, most_bytes) - spare_bytes) / local_bytes(1),
                    tuning_.items() /
                        slab_units(std::ranges::max(shapes_, {}, &ProductShape::units)));
}

// Loop for loop as in kernels/sequence_stage.cl, for a group that is alone.
int64_t SequenceKernel::step_turns(int64_t rows) const {
    int64_t turns = 1;
    for (const ProductShape shape : shapes_) {
        const int64_t columns = columns_each(shape);
        turns += 2 * loop_turns(rows, loop_turns(divide_up(shape.depth, tuning_.items()))) +
                 loop_turns(rows, loop_turns(shape.part_depth() / 4, loop_turns(4 * columns)) +
                                      loop_turns(columns)) +
                 loop_turns(most_parts + 2, loop_turns(shape.gates));
    }
    return turns;
}

SequenceKernel::Sharing SequenceKernel::sharing_of(int64_t batch) const {
    const int64_t teams_at_once =
        std::max<int64_t>(device_->compute_units / (team_size_ * directions_), 1);
    int64_t rows_each = divide_up(batch, teams_at_once);
    if (team_size_ == 1) rows_each = std::min(rows_each, most_turn_rows());
    const int64_t turns = divide_up(rows_each, most_turn_rows());
    const int64_t teams = divide_up(batch, rows_each);

    auto group_cost = static_cast<double>(rows_each * held());
    for (const ProductShape shape : shapes_) {
        group_cost += tuning_.finish_cost * static_cast<double>(2 * turns);
        if (team_size_ > 1)
            group_cost +=
                tuning_.load_cost * static_cast<double>(rows_each * shape.part_depth()) / 2;
    }
    const double cost = group_cost * static_cast<double>(divide_up(teams, teams_at_once));
    const Effort step{cost, step_turns(rows_each)};
    // To start takes no more turns than a step, and those that clear local memory.
    const int64_t first_turns =
        step.turns + loop_turns(rows_each * sources_width() / tuning_.items());
    // Unlike the groups of a launch, a team's rows are not cut apart.
    const bool fits = team_size_ == 1 || device_->capacity.holds(step);
    return {teams,
            rows_each,
            divide_up(rows_each, turns),
            fits ? device_->capacity.repeats(step, first_turns) : 0,
            group_cost,
            cost};
}

std::string SequenceKernel::text(std::span<const LoweredStages> directions) const {
    const std::vector<PrintedStage> &stages = directions.front().stages;
    std::string start =
        concat(define("SOURCES_WIDTH", sources_width()), define("PATIENCE", tuning_.patience),
               team_size_ > 1 ? define("IN_TEAMS", "") : "");
    std::string each_stage;
    int64_t place = 0;
    for (size_t index = 0; index < stages.size(); ++index) {
        const ProductShape shape = stages[index].shape;
        start += concat("enum { part_depth_", index, " = ", shape.part_depth(), ", columns_", index,
                        " = ", columns_each(shape), ", source_place_", index, " = ", place,
                        ", is_carried_", index, " = ", int{stages[index].is_carried}, " };\n");
        place += source_width_of(shape);
        each_stage += concat("run(", index, ") ");
    }
    const std::string tables = tuning_.specializes
                                   ? define("FIRST_TABLE", list_of(directions.front().table)) +
                                         define("SECOND_TABLE", list_of(directions.back().table))
                                   : "";
    return concat(tables, text_of(stages, start + sources::posts, sources::sequence_stage),
                  define("FOR_EACH_STAGE(run)", each_stage), sources::sequence);
}

} // namespace rnnc::opencl
