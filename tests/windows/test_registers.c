/* Windows' callers keep values in registers that generated code uses freely. */
#include "workload.h"

enum { VECTORS = 10 };

typedef struct {
    uint64_t vectors[VECTORS][2]; /* xmm6 to xmm15 */
    uint64_t rsi;
    uint64_t rdi;
} Kept;

/* Loads the registers, calls the function, and stores them back. It is a whole function in
 * assembly, so that no compiler has a say in what lies where. */
bool call_with_registers(Kept *kept, bool (*function)(rnn_session *), rnn_session *session);
__asm__(".text\n"
        "call_with_registers:\n"
        "push %rbx; push %rsi; push %rdi; sub $192, %rsp\n"
        "mov %rcx, %rbx\n"
        ".irp n,6,7,8,9,10,11,12,13,14,15\n"
        "movups %xmm\\n, (\\n-4)*16(%rsp); movups (\\n-6)*16(%rbx), %xmm\\n\n"
        ".endr\n"
        "mov 160(%rbx), %rsi; mov 168(%rbx), %rdi\n"
        "mov %r8, %rcx; call *%rdx\n"
        "mov %rsi, 160(%rbx); mov %rdi, 168(%rbx)\n"
        ".irp n,6,7,8,9,10,11,12,13,14,15\n"
        "movups %xmm\\n, (\\n-6)*16(%rbx); movups (\\n-4)*16(%rsp), %xmm\\n\n"
        ".endr\n"
        "add $192, %rsp; pop %rdi; pop %rsi; pop %rbx; ret\n");

TEST(a_call_keeps_the_callers_registers) {
    Kept before = {.rsi = 101, .rdi = 102};
    for (int at = 0; at < 2 * VECTORS; at++) before.vectors[at / 2][at % 2] = at + 1;
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, 1);
    Kept after = before;
    assert_true(call_with_registers(&after, is_right, session));
    assert_memory_equal(&after, &before, sizeof before);
    rnn_session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_keeps_the_callers_registers)};
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
