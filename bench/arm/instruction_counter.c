/* A plug-in for qemu-user. Each time the guest asks for its parent's id, this prints how many
 * instructions it has run. QEMU's packages come without the header, so its calls are declared here.
 */
#include <inttypes.h>
#include <stdio.h>

struct qemu_plugin_tb;
typedef void OnTranslation(uint64_t id, struct qemu_plugin_tb *block);
typedef void OnExecution(unsigned core, void *data);
typedef void OnSystemCall(uint64_t id, unsigned core, int64_t number);

size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, OnTranslation *function);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *block, OnExecution *function,
                                          int flags, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, OnSystemCall *function);

/* QEMU looks this and qemu_plugin_install up by name. NOLINTBEGIN(misc-use-internal-linkage) */
const int qemu_plugin_version = 1; /* that of QEMU 7.2 */

enum { AARCH64_GETPPID = 173 };
static _Thread_local uint64_t instructions;

static void count(unsigned core, void *block_size) {
    (void)core;
    instructions += (uintptr_t)block_size;
}

static void watch(uint64_t id, struct qemu_plugin_tb *block) {
    (void)id;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a callback's data is a pointer */
    qemu_plugin_register_vcpu_tb_exec_cb(block, count, 0, (void *)qemu_plugin_tb_n_insns(block));
}

static void print_at_marks(uint64_t id, unsigned core, int64_t number) {
    (void)id, (void)core;
    if (number != AARCH64_GETPPID) return;
    printf("%" PRIu64 "\n", instructions);
    fflush(stdout);
}

int qemu_plugin_install(uint64_t id) {
    qemu_plugin_register_vcpu_tb_trans_cb(id, watch);
    qemu_plugin_register_vcpu_syscall_cb(id, print_at_marks);
    return 0;
}
/* NOLINTEND(misc-use-internal-linkage) */
