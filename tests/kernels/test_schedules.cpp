// Every way of sharing a call between threads, whether or not the cost model would pick it here.
#include "internal_support.hpp"

using namespace rnnc;
using namespace rnnc::cpu;

namespace {

constexpr int most_threads = 6;
int relays = 0;

Schedule random_schedule(const CompiledProgram &program, int64_t batch) {
    Schedule schedule(program);
    schedule.teams = 1 + random_below(static_cast<int>(std::min<int64_t>(batch, 3)));
    schedule.team_size = 1 + random_below(most_threads / schedule.teams);
    for (size_t index = 0; index < program.layers.size(); ++index) {
        Crews &crews = schedule.crews[index];
        crews.count =
            1 + random_below(std::min(program.layers[index].direction_count, schedule.team_size));
        crews.size = 1 + random_below(schedule.team_size / crews.count);
    }
    return schedule;
}

// The output, then every state.
std::vector<float> outcome(const CpuExecutable &executable, Call call, const Schedule &schedule) {
    CpuExecutor executor(executable);
    executor.reserve(call.steps, call.batch);
    executor.reset_states({0, call.batch});
    std::vector<float> values((call.result == Result::every_step ? call.steps : 1) * call.batch *
                                  executable.inference().output_width,
                              NAN);
    call.output = values.data();
    executor.run(call, schedule);
    const Program &source = executable.inference().source;
    for (const auto &[layer, direction_index, value, initial_weights] : source.states) {
        for (int index = 0; index < std::ssize(initial_weights); ++index) {
            const size_t start = values.size();
            values.resize(start + call.batch * source.width_of({value, index}));
            executor.read_state({layer, direction_index, index, {0, call.batch}}, &values[start]);
        }
    }
    return values;
}

void check_random_call(const Network &network, const CpuExecutable &executable) {
    const int64_t steps = random_below(4) == 0 ? 110 : random_below(7);
    Call call{.steps = steps,
              .batch = steps < 4 && random_below(4) == 0 ? 200 : 1 + random_below(9),
              .batch_first = random_below(2) == 0,
              .result = static_cast<Result>(random_below(5) % 3)};
    const int64_t positions = call.steps * call.batch;
    float *input = random_input(&network, positions);
    float *attention = random_floats(positions, 0.5F);
    const std::vector<int32_t> tokens(input, input + positions);
    std::vector<int32_t> lengths(call.batch);
    for (int32_t &length : lengths) length = random_below(static_cast<int>(call.steps) + 1);
    if (network.layers[0].vocabulary != 0)
        call.tokens = tokens.data();
    else
        call.input = input;
    if (uses_attention(&network)) call.attention = attention;
    if (random_below(2) == 0) call.lengths = lengths.data();

    const std::vector<float> alone = outcome(executable, call, Schedule(executable.inference()));
    for (int round = 0; round < 3; ++round)
        assert_true(outcome(executable, call,
                            random_schedule(executable.inference(), call.batch)) == alone);
    if (executable.inference().relay && call.batch <= Relay::most_rows) {
        Schedule relay(executable.inference());
        relay.team_size = 2;
        relay.relay_steps = 1 + random_below(static_cast<int>(max_hoisted_positions / call.batch));
        assert_true(outcome(executable, call, relay) == alone);
        ++relays;
    }
    free(attention);
    free(input);
}

// The output, then every gradient.
std::vector<float> outcome(const Lesson &lesson, rnn_plan *plan, const Schedule &schedule) {
    rnn_session *session = session_on(plan);
    rnn_session_set_dropout(session, 0.3, 1); // where the network has a place for it
    free(run_lesson(&lesson, session));
    dynamic_cast<CpuTrainer &>(Exclusive(session)->training().gradients()).force_schedule(schedule);
    float *output = run_forward(&lesson, session);
    float *gradients = run_backward(&lesson, session, nullptr, 0);
    std::vector<float> values(output, output + output_count(&lesson));
    values.insert(values.end(), gradients, gradients + lesson.gradient_count);
    free(gradients);
    free(output);
    rnn_session_destroy(session);
    return values;
}

TEST(every_schedule_gives_the_gradients_of_one_thread) {
    FOR_EACH_SEED(seed, 60) {
        seed_random(seed);
        Network network = random_network(false);
        if (network.layer_count < MAX_LAYERS && seed % 5 == 0)
            add_recurrent(&network, nth_cell(seed / 5 % cell_count()), 110, 0,
                          RNN_FORWARD + seed % 3);
        rnn_model *model = build_model(&network);
        const int isa = narrowest_isa() + random_below(widest_isa() - narrowest_isa() + 1);
        rnn_plan *plan =
            create_plan_for(seed % 2 == 0 ? TRAINING : RECOMPUTING, model, isa, most_threads);
        const int steps = random_below(3) == 0 ? 20 : random_below(6);
        const int batch = 1 + random_below(random_below(3) == 0 ? 130 : 9);
        const int result =
            std::array<int, 4>{0, 0, RNN_LAST_STEP, RNN_FINAL_STATE}.at(random_below(4));
        Lesson lesson = create_lesson(&network, steps, batch, random_below(8) | result);
        const CompiledProgram &program = executable_of(plan).inference();
        const std::vector<float> alone = outcome(lesson, plan, Schedule(program, 1));
        for (int round = 0; round < 2; ++round)
            assert_true(outcome(lesson, plan, random_schedule(program, batch)) == alone);
        free_lesson(&lesson);
        rnn_plan_destroy(plan);
        rnn_model_destroy(model);
        free_network(&network);
    }
}

TEST(every_schedule_gives_the_bits_of_one_thread) {
    FOR_EACH_SEED(seed, 80) {
        seed_random(seed);
        Network network = random_network(seed % 3 == 0);
        if (network.layer_count < MAX_LAYERS && seed % 4 == 0) // wide enough for a whole crew
            add_recurrent(&network, nth_cell(seed / 4 % cell_count()), 150, 0,
                          RNN_FORWARD + seed % 3);
        for (const int precision : {int{RNN_F32}, RNN_BF16 + seed % 5}) {
            rnn_model *model = build_model_in(precision, &network);
            // Narrow products are slow on the portable path, and it shares all that is tested here.
            const bool is_f32 = precision == RNN_F32;
            const int widest = widest_isa_for(precision);
            for (int isa = is_f32 ? narrowest_isa() : widest; isa <= widest; ++isa) {
                rnn_plan *plan = create_plan(model, isa, most_threads);
                for (int round = 0; round < (is_f32 ? 2 : 1); ++round)
                    check_random_call(network, executable_of(plan));
                rnn_plan_destroy(plan);
            }
            rnn_model_destroy(model);
        }
        free_network(&network);
    }
}

TEST(layers_that_overlap_in_time_give_the_bits_of_one_thread) {
    relays = 0;
    FOR_EACH_SEED(seed, 60) {
        seed_random(seed);
        Network network = random_network(true);
        for (int more = 0; more < 2 && network.layer_count < MAX_LAYERS; ++more)
            add_recurrent(&network, nth_cell(random_below(cell_count())), 1 + random_below(40), 0,
                          RNN_FORWARD);
        rnn_model *model = build_model_in(seed % 4 == 0 ? RNN_INT8 : RNN_F32, &network);
        rnn_plan *plan = create_plan(model, RNN_ISA_BEST, most_threads);
        for (int round = 0; round < 3; ++round) check_random_call(network, executable_of(plan));
        rnn_plan_destroy(plan);
        rnn_model_destroy(model);
        free_network(&network);
    }
    assert_in_range(relays, 60 / sweep_stride(), 180);
}

} // namespace

int main() {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_schedule_gives_the_gradients_of_one_thread),
        cmocka_unit_test(every_schedule_gives_the_bits_of_one_thread),
        cmocka_unit_test(layers_that_overlap_in_time_give_the_bits_of_one_thread),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
