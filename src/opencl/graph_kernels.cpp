// Where the blocks of a graph lie on a device, and when they travel between there and the host.
#include "opencl/graph_kernels.hpp"

#include "graph/value.hpp"
#include "opencl/executable.hpp"
#include "opencl/tensor_memory.hpp"
#include "os/float_mode.hpp"

#include <unordered_map>
#include <utility>

namespace rnnc::opencl {
namespace {

// The device has a twin of the host's arena, and a buffer for each input that it reads. A block is
// copied whole before an instruction touches it on a side where it is out of date. Since a program
// is a flat list, all of that is known when it is bound.
class DeviceGraphExecutor final : public GraphExecutor {
public:
    explicit DeviceGraphExecutor(DeviceGraphKernels &kernels)
        : kernels_(kernels), queue_(kernels.device) {}

    void use_thread_pool(const ThreadPool & /*pool*/) override { fail_for_device("thread pool"); }
    int last_threads() const override { return 0; }
    int64_t bytes() const override { return GraphExecutor::bytes() + arena_twin_.bytes(); }

private:
    enum Side : uint8_t { host = 1, device = 2 };

    struct Transfer {
        void run(const Queue &queue) const {
            to == device ? queue.write(there, here) : queue.read(there, here);
        }

        Side to;
        std::span<std::byte> here;
        Address there;
    };

    struct Step {
        void run(const Queue &queue, const Buffer &table) const {
            for (const Transfer &transfer : transfers) transfer.run(queue);
            for (const Launch &launch : launches) launch.run(queue, table);
            if (layers) {
                layers->begin();
                layers->executor().run(layers->call());
                layers->end();
            } else if (launches.empty()) {
                const FloatMode mode;
                evaluate(*instruction);
            }
        }

        const graph::Instruction *instruction;
        std::vector<Launch> launches;
        std::vector<Transfer> transfers{};
        std::unique_ptr<LayersCall> layers{};
    };

    struct Steps final : ProgramRunner {
        explicit Steps(const Queue &queue) : queue(queue) {}

        void run() override {
            for (const Step &step : steps) {
                try {
                    step.run(queue, table);
                } catch (const Error &error) {
                    fail_in(*step.instruction, error);
                }
            }
            for (const Transfer &transfer : outputs) transfer.run(queue);
        }

        const Queue &queue;
        Buffer table;
        std::vector<std::shared_ptr<const void>> buffers;
        std::unordered_map<const graph::Block *, Buffer> inputs;
        std::vector<Step> steps;
        std::vector<Transfer> outputs;
    };

    // In elements of four bytes.
    Address start_of(const graph::Block &block) {
        const std::span<const std::byte> all = arena();
        if (!std::less()(block.address, all.data()) &&
            std::less()(block.address, all.data() + all.size())) {
            arena_twin_.reserve(queue_.device, std::ssize(all) / float_bytes);
            return arena_twin_.address() + (block.address - all.data()) / float_bytes;
        }
        return steps_->inputs.try_emplace(&block, queue_.device, block.bytes() / float_bytes)
            .first->second.address();
    }

    void bring(graph::Block &block, Side side, bool is_written, std::vector<Transfer> &transfers) {
        if (block.is_constant()) return;
        const auto found = whereabouts_.find(&block);
        const int sides = found != whereabouts_.end() ? found->second : is_written ? side : host;
        if ((sides & side) == 0)
            transfers.push_back(
                {side, {block.address, static_cast<size_t>(block.bytes())}, start_of(block)});
        whereabouts_[&block] = is_written ? side : sides | side;
    }

    Step step_of(const graph::Instruction &instruction) {
        Step step{&instruction, writer().launches_of(instruction)};
        if (const auto *layers = std::get_if<graph::Layers>(&instruction.work))
            step.layers = bind_layers(*layers);
        instruction.for_each_view([&](const graph::View &view, bool is_written) {
            const bool is_on_device =
                step.layers ? !view.block->holds_integers : !step.launches.empty();
            bring(*view.block, is_on_device ? device : host, is_written, step.transfers);
        });
        return step;
    }

    std::unique_ptr<ProgramRunner> bind_program(const graph::FixedProgram &program) override {
        steps_ = std::make_unique<Steps>(queue_);
        whereabouts_.clear();
        // The constants of the last program are still held, even if that has been dropped.
        const auto last_buffers = writer_ ? std::move(writer_->buffers) : steps_->buffers;
        writer_.emplace(kernels_, [&](const graph::View &view) {
            const Address start = start_of(*view.block);
            return Address{start.memory,
                           start.offset / (view.block->holds_integers ? 2 : 1) + view.offset};
        });
        for (const graph::Instruction &instruction : program.instructions)
            steps_->steps.push_back(step_of(instruction));
        steps_->table = Buffer(queue_.device, std::ssize(writer().table), writer().table.data());
        steps_->buffers = writer().buffers;
        for (const graph::PortValue &output : program.outputs)
            bring(*output.block, host, false, steps_->outputs);
        return std::move(steps_);
    }

    void place(Tensor &tensor, const graph::View &view) override {
        if (tensor.count() == 0) return tensor.place_at(view.start<float>(), 0);
        const Address start = writer().address_of(view);
        cl().RetainMemObject(start.memory);
        tensor.place_on(std::make_shared<TensorMemory>(queue_, Owned<cl_mem>(start.memory),
                                                       start.offset, float_bytes));
    }

    std::unique_ptr<Executor> create_executor(const Executable &layers) const override {
        cl().RetainCommandQueue(queue_.handle());
        return dynamic_cast<const DeviceExecutable &>(layers).create_executor(
            Owned<cl_command_queue>(queue_.handle()));
    }

    LaunchWriter &writer() { return *writer_; } // NOLINT(*-optional-access): binding has begun

    DeviceGraphKernels &kernels_;
    Queue queue_;
    Buffer arena_twin_;
    // The rest serve the program that is being bound.
    std::optional<LaunchWriter> writer_;
    std::unique_ptr<Steps> steps_;
    std::unordered_map<const graph::Block *, int> whereabouts_; // the sides where it is up to date
};

} // namespace

std::unique_ptr<GraphExecutor> DeviceGraphKernels::create_executor() {
    return std::make_unique<DeviceGraphExecutor>(*this);
}

} // namespace rnnc::opencl
