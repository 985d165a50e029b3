// A plugin for Oclgrind, which prints "launch LOADS BYTES" for each launch's loads of global
// memory. Oclgrind keeps constant memory there too.
//
// Oclgrind 21.10's own instruction counter writes past its table when the groups of one launch call
// different functions, as those at the edge of CLBlast's products do.
#define CL_TARGET_OPENCL_VERSION 120
#include <oclgrind/Context.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>

#include <atomic>

namespace {

class LoadCounter final : public oclgrind::Plugin {
public:
    using Plugin::memoryLoad;
    using Plugin::Plugin;

    void memoryLoad(const oclgrind::Memory *memory, const oclgrind::WorkItem * /*item*/,
                    size_t /*address*/, size_t size) override {
        if (memory->getAddressSpace() != oclgrind::AddrSpaceGlobal) return;
        ++loads_;
        bytes_ += size;
    }

    void kernelEnd(const oclgrind::KernelInvocation * /*launch*/) override {
        std::cout << "launch " << loads_.exchange(0) << ' ' << bytes_.exchange(0) << '\n'
                  << std::flush;
    }

private:
    std::atomic<size_t> loads_ = 0;
    std::atomic<size_t> bytes_ = 0;
};

// The benchmark has one context.
std::unique_ptr<LoadCounter> counter;

} // namespace

// NOLINTBEGIN(readability-identifier-naming): Oclgrind looks for these names
extern "C" [[gnu::visibility("default")]] bool initializePlugins(oclgrind::Context *context) {
    counter = std::make_unique<LoadCounter>(context);
    context->registerPlugin(counter.get());
    return true;
}

extern "C" [[gnu::visibility("default")]] void releasePlugins(oclgrind::Context *context) {
    context->unregisterPlugin(counter.get());
}
// NOLINTEND(readability-identifier-naming)
