#include "cpu/schedule.hpp"

#include <algorithm>
#include <bit>

namespace rnnc::cpu {
namespace {

// The model counts cycles of a typical recent core. It has only to rank schedules.
constexpr double cycles_per_nanosecond = 3;
constexpr double operations_per_cycle = 2;
constexpr double matrix_operations_per_cycle = 16; // counted in the vector unit's
constexpr double stage_latency = 100;
constexpr double line_transfer = 12; // of one among many, from another core
constexpr double region_start = 4500;
constexpr double region_start_per_thread = 300;
constexpr double barrier_base = 450;
constexpr double barrier_per_thread = 40;
// Bytes per cycle for one core. The shared levels give no more to all cores than to a few.
constexpr double level1_rate = 64;
constexpr double level2_rate = 32;
constexpr double level3_rate = 16;
constexpr double memory_rate = 6;
constexpr double threads_that_saturate = 8;
// Arithmetic and reading overlap, but for this share of the shorter.
constexpr double unhidden_share = 0.25;

double real(int64_t count) { return static_cast<double>(count); }

int64_t in_nanoseconds(double cycles) {
    return static_cast<int64_t>(std::min(cycles / cycles_per_nanosecond, 1e18));
}

double start_cycles(int threads) {
    return threads == 1 ? 0 : region_start + region_start_per_thread * threads;
}

double barrier_cycles(const Machine &machine, int threads) {
    return threads == 1 ? 0 : machine.core_distance * (barrier_base + barrier_per_thread * threads);
}

// How many k's of one row and one vector of units are multiplied in a cycle.
double multiply_rate(const ProductFormat &format, int64_t rows) {
    const bool on_matrix_unit = format.for_matrix_unit && rows >= least_matrix_rows;
    return (on_matrix_unit ? matrix_operations_per_cycle : operations_per_cycle) *
           real(format.depth_per_multiply());
}

// The cost of a call for one team, given how many threads run in all.
class CostModel {
public:
    CostModel(const CompiledProgram &program, const Machine &machine, int64_t steps, int64_t rows,
              int threads)
        : program_(program), machine_(machine), steps_(steps), rows_(rows), threads_(threads) {}

    // Also notes each layer's best crews.
    double team_cycles(int team_size, int most_crews, std::span<Crews> chosen) const {
        double total = 0;
        for (size_t index = 0; index < program_.layers.size(); ++index) {
            const LayerWork &layer = program_.layers[index];
            double best = INFINITY;
            for (int count = std::min({layer.direction_count, most_crews, team_size}); count > 0;
                 --count) {
                for (int size = 1, most = team_size / count; size < 2 * most; size *= 2) {
                    const Crews crews{count, std::min(size, most)};
                    const double cycles = layer_cycles(layer, crews);
                    if (cycles * least_gain_of_threads >= best) continue;
                    best = cycles;
                    if (!chosen.empty()) chosen[index] = crews;
                }
            }
            total += best + barrier_cycles(machine_, team_size) * chunk_count();
        }
        return total;
    }

    // Of the two halves of a relay, each on a thread of its own.
    std::array<double, 2> leg_cycles(const Relay &relay) const {
        std::array<double, 2> legs{};
        for (int index = 0; index < std::ssize(program_.layers); ++index)
            legs.at(index < relay.first_layer ? 0 : 1) += layer_cycles(program_.layers[index], {});
        return legs;
    }

private:
    double chunk_count() const {
        return real(!program_.source.needs_all_steps
                        ? divide_up(steps_ * rows_, max_chunk_positions)
                        : divide_up(rows_, max_group_rows));
    }

    // To read `bytes` out of a set that this thread, and all threads together, go through in turn.
    double read_cycles(double bytes, double own_set, double shared_set) const {
        if (own_set <= real(machine_.level1_bytes)) return bytes / level1_rate;
        const double near = std::min(1.0, real(machine_.level2_bytes) * 0.75 / own_set);
        const double far_rate =
            (shared_set <= real(machine_.level3_bytes) ? level3_rate : memory_rate) *
            std::min(1.0, threads_that_saturate / threads_);
        return bytes * (near / level2_rate + (1 - near) / far_rate);
    }

    double layer_cycles(const LayerWork &layer, Crews crews) const {
        const bool recurrent = layer.is_recurrent;
        const bool hoisted = recurrent && steps_ > 1 && should_hoist(layer, rows_, machine_);
        const double positions = real(steps_ * rows_);
        const double sweeps = recurrent ? real(steps_ * divide_up(rows_, max_group_rows))
                                        : real(divide_up(steps_ * rows_, max_chunk_positions));
        double swept = 0; // vectors of weights that a thread reads in each sweep
        double ahead = 0;
        double arithmetic = 0;
        double meeting = 0;
        for (const CompiledStage &stage : layer.stages) {
            const double vectors = !recurrent && splits_positions(steps_ * rows_, crews.size)
                                       ? real(stage.vector_count) / crews.size
                                       : real(vector_share(stage, 0, crews.size).size());
            swept += vectors * real(stage.other_multiplies);
            (hoisted ? ahead : swept) += vectors * real(stage.hoistable_multiplies);
            arithmetic += vectors * real(stage.graph_operations) * positions / operations_per_cycle;
            meeting += stage_latency * sweeps;
            if (recurrent && crews.size > 1)
                meeting += barrier_cycles(machine_, crews.size) * sweeps +
                           line_transfer * positions * real(stage.vector_count * program_.lanes) /
                               cache_line_floats;
        }
        const double bytes = swept * real(program_.lanes * size_of(layer.format.weights));
        // With a single sweep, the other layers' weights come between one call's and the next's.
        const double all_layers =
            real(program_.weight_bytes) / std::max(real(layer.weight_bytes), 1.0);
        const double own_set = sweeps > 1 ? bytes : bytes * all_layers;
        const double reading = read_cycles(bytes, own_set, own_set * crews.count * crews.size);
        const double sweeping = swept * positions / multiply_rate(layer.format, rows_);
        const double multiplying = ahead * positions / multiply_rate(layer.format, steps_ * rows_) +
                                   std::max(sweeping, reading * sweeps) +
                                   unhidden_share * std::min(sweeping, reading * sweeps);
        return (multiplying + arithmetic + meeting) * layer.direction_count / crews.count;
    }

    const CompiledProgram &program_;
    const Machine &machine_;
    int64_t steps_;
    int64_t rows_;
    int threads_;
};

// Returns the cycles, and the steps of a chunk. Short chunks leave a thread less idle at the two
// ends, and long ones are handed over less often.
std::pair<double, int64_t> best_relay(const CompiledProgram &program, const Relay &relay,
                                      const Machine &machine, int64_t steps, int64_t rows) {
    constexpr double chunk_start = 400;
    constexpr int64_t full_tile = 6; // of the products that are hoisted
    const auto [shorter, longer] =
        std::ranges::minmax(CostModel(program, machine, steps, rows, 2).leg_cycles(relay));
    double lines = 0;
    for (const ValueId value : relay.handed_over)
        lines += real(steps * rows * program.layout.values[value].stride) / cache_line_floats;
    std::pair<double, int64_t> best{INFINITY, 0};
    for (int64_t positions = full_tile; positions <= max_hoisted_positions; positions *= 2) {
        const int64_t each = positions / rows;
        if (each == 0 || each >= steps) continue;
        const double chunks = real(divide_up(steps, each));
        best = std::min(best, {longer + shorter * real(each) / real(steps) + line_transfer * lines +
                                   chunks * (chunk_start + 2 * barrier_cycles(machine, 2)),
                               each});
    }
    return best;
}

} // namespace

bool should_hoist(const LayerWork &layer, int64_t rows, const Machine &machine) {
    // The product of so few inputs costs less than storing and loading its sums.
    constexpr int64_t few_multiplies = 16;
    if (!layer.stages.empty() && layer.stages.front().hoistable_multiplies <= few_multiplies)
        return false;
    // Far past the L2 cache, the weights may come from memory, since other cores and programs share
    // the L3. Then it is worth reading the input's only every other step.
    if (layer.weight_bytes > 2 * machine.level2_bytes) return 2 * rows <= max_hoisted_positions;
    // From these many rows on, a step's arithmetic hides the reading of the input's weights.
    if (layer.weight_bytes > machine.level2_bytes) return rows < 16;
    return rows < (layer.format.for_matrix_unit ? 12 : 4);
}

int64_t nanoseconds_to_start(int threads) { return in_nanoseconds(start_cycles(threads)); }

int64_t nanoseconds_to_meet(const Machine &machine, int threads) {
    return in_nanoseconds(barrier_cycles(machine, threads));
}

void choose_schedule(Schedule &schedule, const CompiledProgram &program, const Machine &machine,
                     int64_t steps, int64_t batch, int most_threads) {
    const auto joining_cycles = [&](int threads) {
        return schedule.starts_threads ? start_cycles(threads) : barrier_cycles(machine, threads);
    };
    const auto cycles_of = [&](int teams, int team_size, std::span<Crews> chosen) {
        const int threads = teams * team_size;
        return joining_cycles(threads) +
               CostModel(program, machine, steps, divide_up(batch, teams), threads)
                   .team_cycles(team_size, schedule.most_crews, chosen);
    };
    double best = cycles_of(1, 1, {});
    schedule.teams = schedule.team_size = 1;
    schedule.one_thread_nanoseconds = in_nanoseconds(best);
    const double least_cost = schedule.starts_threads ? region_start : barrier_base;
    for (int power = 2; power < 2 * most_threads && best > least_cost; power *= 2) {
        const int threads = std::min(power, most_threads);
        for (int size = 1; size < 2 * threads; size *= 2) {
            const auto teams = static_cast<int>(std::clamp<int64_t>(threads / size, 1, batch));
            if (teams < threads / size && size > 1) continue; // a smaller size has covered it
            const double cycles = cycles_of(teams, threads / teams, {});
            if (cycles * (threads > schedule.threads() ? least_gain_of_threads : 1) >= best)
                continue;
            best = cycles;
            schedule.teams = teams;
            schedule.team_size = threads / teams;
        }
    }
    schedule.nanoseconds =
        in_nanoseconds(cycles_of(schedule.teams, schedule.team_size, schedule.crews));
    schedule.team_size = 1;
    for (const Crews &crews : schedule.crews)
        schedule.team_size = std::max(schedule.team_size, crews.count * crews.size);

    schedule.relay_steps = 0;
    if (!program.relay || schedule.most_crews == 1 || most_threads == 1 || batch > Relay::most_rows)
        return;
    const auto [cycles, each] = best_relay(program, *program.relay, machine, steps, batch);
    // A crew loses much more than a relay whenever its cores are far apart.
    const double risk = schedule.threads() == 2
                            ? real(schedule.meetings(steps) - 1) * barrier_cycles(machine, 2) / 2
                            : 0;
    if ((joining_cycles(2) + cycles) * least_gain_of_threads >= best + risk) return;
    std::ranges::fill(schedule.crews, Crews());
    schedule.teams = 1;
    schedule.team_size = 2;
    schedule.relay_steps = each;
    schedule.nanoseconds = in_nanoseconds(joining_cycles(2) + cycles);
}

std::string Schedule::describe() const {
    std::vector<std::string> splits;
    if (relay_steps != 0) splits.emplace_back("layers");
    if (teams > 1) splits.push_back(concat("rows by ", teams));
    if (std::ranges::max(crews, {}, &Crews::count).count > 1) splits.emplace_back("directions");
    if (const int size = std::ranges::max(crews, {}, &Crews::size).size; size > 1)
        splits.push_back(concat("units by ", size));
    return concat(counted(threads(), "thread"), splits.empty() ? "" : " splitting ",
                  join(splits, " and "));
}

} // namespace rnnc::cpu
