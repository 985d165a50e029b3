/* Built for Microsoft's ABI and linked with rnn_c.lib, without Microsoft's C library, which only
 * Visual Studio has. It exits with 0 if a dense layer gives 2 x 3 + 4 x 5. */
#include <rnn_c.h>

__declspec(dllimport) void ExitProcess(unsigned status);
int _fltused; /* the C library would define it */

void start(void) {
    static const float weights[] = {2, 4};
    static const float input[] = {3, 5};
    float output = 0;
    rnn_engine *engine = 0;
    rnn_model *model = 0;
    rnn_plan *plan = 0;
    rnn_session *session = 0;
    ExitProcess(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine) || rnn_model_create(2, &model) ||
                rnn_model_add_dense(model, 1, RNN_IDENTITY) ||
                rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, weights, 2) ||
                rnn_plan_create(engine, model, 0, &plan) || rnn_session_create(plan, &session) ||
                rnn_execute(session, 1, 1, input, 2, &output, 1, 0) || output != 26);
}
