// A Loop on the CPU. Where its rows never meet, each thread takes some of them through all the
// turns. Otherwise threads share each large task of the body, and meet after it.
#include "cpu/graph_tasks.hpp"

namespace rnnc::cpu {
namespace {

using Instructions = std::vector<graph::Instruction>;

// A core reads about so many bytes in a nanosecond from beyond its own cache.
constexpr int64_t far_bytes_per_nanosecond = 30;

// Whether the first of so many equal parts of its first axis stays within the first such part of
// one turn's elements, and the others follow likewise.
bool keeps_to_its_part(const graph::Instruction &instruction, const graph::View &view, int parts) {
    const graph::Block &block = *view.block;
    const int64_t size = block.turn_size != 0 ? block.turn_size : block.count;
    graph::Shape sizes = instruction.shape;
    graph::Shape strides = view.strides;
    sizes.front() /= parts;
    const auto add_loop = [&](int64_t count, int64_t stride) {
        sizes.push_back(count);
        strides.push_back(stride);
    };
    if (const auto *reduce = std::get_if<graph::Reduce>(&instruction.work);
        reduce != nullptr && &view == &reduce->input)
        add_loop(reduce->length, reduce->step);
    if (const auto *stage = std::get_if<graph::Stage>(&instruction.work);
        stage != nullptr && stage->product) {
        const graph::Product &product = *stage->product;
        for (size_t axis = 0; axis < product.depth.size(); ++axis) {
            if (&view == &product.source) add_loop(product.depth[axis], product.source_steps[axis]);
            if (&view == &product.weights)
                add_loop(product.depth[axis], product.weight_steps[axis]);
        }
    }
    int64_t last = view.offset % size;
    for (size_t axis = 0; axis < sizes.size(); ++axis) last += (sizes[axis] - 1) * strides[axis];
    return std::ranges::min(strides) >= 0 && sizes.front() * strides.front() * parts == size &&
           last * parts < size;
}

// Whether so many equal parts of the body can run without a look at each other.
bool falls_apart(const Instructions &body, int parts) {
    std::vector<const graph::Block *> written;
    for (const graph::Instruction &instruction : body)
        instruction.for_each_view([&](const graph::View &view, bool is_written) {
            if (is_written) written.push_back(view.block.get());
        });
    return std::ranges::all_of(body, [&](const graph::Instruction &instruction) {
        const auto *stage = std::get_if<graph::Stage>(&instruction.work);
        const auto *reduce = std::get_if<graph::Reduce>(&instruction.work);
        bool fits = instruction.shape.front() % parts == 0 &&
                    !std::holds_alternative<graph::Indexed>(instruction.work) &&
                    (reduce == nullptr || reduce->kind < graph::Reduce::Kind::running_sum) &&
                    (stage == nullptr || !stage->product || instruction.shape.size() > 1);
        instruction.for_each_view([&](const graph::View &view, bool) {
            fits = fits && !view.block->holds_integers &&
                   (std::ranges::count(written, view.block.get()) == 0 ||
                    keeps_to_its_part(instruction, view, parts));
        });
        return fits;
    });
}

// The tasks of a body, or of a part of it.
class BoundBody {
public:
    BoundBody(StageContext &context, Instructions own) : instructions_(std::move(own)) {
        for (const graph::Instruction &instruction : instructions_)
            members_.push_back({bind_task(context, instruction, true)});
    }

    void follow_blocks() {
        for (Member &member : members_) member.task->follow_blocks();
    }

    // For one turn.
    Task::Sharing share_between(int most_threads, const Machine &machine) {
        Task::Sharing all{1, 0};
        int64_t bytes = 0;
        for (size_t index = 0; index < members_.size(); ++index) {
            const Task::Sharing own = members_[index].task->share_between(most_threads);
            members_[index].threads = own.threads;
            all.threads = std::max(all.threads, own.threads);
            all.nanoseconds += own.nanoseconds;
            bytes += instructions_[index].touched_bytes() / own.threads;
        }
        if (bytes > machine.level2_bytes)
            all.nanoseconds = std::max(all.nanoseconds, bytes / far_bytes_per_nanosecond);
        for (size_t index = 0; index < members_.size(); ++index) {
            members_[index].meets_after =
                members_[index].threads > 1 || members_[(index + 1) % members_.size()].threads > 1;
            all.meetings += members_[index].meets_after ? 1 : 0;
        }
        all.nanoseconds += all.meetings * nanoseconds_to_meet(machine, all.threads);
        return all;
    }

    void run_alone(int64_t turn, Steps turns, int thread) const {
        for (const Member &member : members_) member.task->begin_loop(0, 1);
        size_t next = 0;
        try {
            if (members_.size() == 1) return members_.front().task->run_turns(turn, turns, thread);
            for (; turns.count-- > 0; turn += turns.rows_apart)
                for (next = 0; next < members_.size(); ++next)
                    members_[next].task->run_turn(turn, 0, 1, thread);
        } catch (const Error &error) {
            fail_in(instructions_[next], error);
        }
    }

    void run_together(int64_t turn, Steps turns, const Share &share) const {
        const auto meet = [&] { share.barrier.wait_for({0, share.threads}); };
        for (const Member &member : members_) {
            if (!member.task->needs_beginning()) continue;
            member.task->begin_loop(share.thread, share.threads);
            meet();
        }
        size_t next = 0;
        try {
            for (; turns.count-- > 0; turn += turns.rows_apart) {
                for (next = 0; next < members_.size(); ++next) {
                    const auto &[task, threads, meets_after] = members_[next];
                    if (share.thread < threads)
                        task->run_turn(turn, share.thread, std::min(threads, share.threads),
                                       share.thread);
                    if (meets_after) meet();
                }
            }
        } catch (const Error &error) {
            fail_in(instructions_[next], error);
        }
    }

private:
    struct Member {
        std::unique_ptr<Task> task;
        int threads = 1;
        bool meets_after = false;
    };

    Instructions instructions_;
    std::vector<Member> members_;
};

class LoopTask final : public Task {
public:
    LoopTask(StageContext &context, const graph::Instruction &instruction)
        : context_(context),
          loop_(std::get<graph::Loop>(instruction.work)), turns_{instruction.shape.front(),
                                                                 loop_.is_reversed ? -1 : 1, false},
          first_turn_(loop_.is_reversed ? turns_.count - 1 : 0), whole_(context, loop_.body) {}

    void run(bool /*backward*/) override { whole_.run_alone(first_turn_, turns_, 0); }

    void follow_blocks() override {
        whole_.follow_blocks();
        for (BoundBody &part : parts_) part.follow_blocks();
    }

    Sharing share_between(int most_threads) override {
        const Machine &machine = context_.kernels.machine;
        Sharing best = whole_.share_between(1, machine);
        int parts =
            evenly(best.nanoseconds * turns_.count / least_gain_apart, most_threads).threads;
        if (const Sharing together = whole_.share_between(most_threads, machine);
            static_cast<double>(together.nanoseconds) * least_gain_of_threads <
            static_cast<double>(best.nanoseconds))
            best = together;
        while (parts > 1 && !falls_apart(loop_.body, parts)) --parts;
        if (parts > 1 && std::ssize(parts_) != parts) cut_into(parts);
        const int64_t apart = parts > 1 ? parts_.front().share_between(1, machine).nanoseconds : 0;
        runs_apart_ = parts > 1 && apart < best.nanoseconds;
        if (runs_apart_) best = {parts, apart};
        return {best.threads, best.nanoseconds * turns_.count, best.meetings * turns_.count};
    }

    void run_share(const Share &share, bool /*backward*/) const override {
        if (!runs_apart_) return whole_.run_together(first_turn_, turns_, share);
        for (size_t part = share.thread; part < parts_.size(); part += share.threads)
            parts_[part].run_alone(first_turn_, turns_, share.thread);
    }

private:
    // Parts need kernels of their own, and may store to one cache line.
    static constexpr int64_t least_gain_apart = 32;

    void cut_into(int parts) {
        parts_.clear();
        for (int part = 0; part < parts; ++part) {
            Instructions own = loop_.body;
            for (graph::Instruction &instruction : own) {
                const int64_t size = instruction.shape.front() /= parts;
                instruction.for_each_view([&](graph::View &view, bool) {
                    view.offset += part * size * view.strides.front();
                });
            }
            parts_.emplace_back(context_, std::move(own));
        }
    }

    StageContext &context_;
    const graph::Loop &loop_;
    Steps turns_;
    int64_t first_turn_;
    BoundBody whole_;
    std::vector<BoundBody> parts_;
    bool runs_apart_ = false;
};

} // namespace

std::unique_ptr<Task> bind_loop(StageContext &context, const graph::Instruction &instruction) {
    return std::make_unique<LoopTask>(context, instruction);
}

} // namespace rnnc::cpu
