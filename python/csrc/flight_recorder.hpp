// The process's latest calls, with the fields of PyTorch's flight recorder. libtorch does not
// export its own recorder, so _flight_recorder.py adds these entries to that one's dumps.
#pragma once

#include <deque>
#include <mutex>
#include <numeric>

#include <ATen/ATen.h>
#include <c10/util/ApproximateClock.h>
#include <c10/util/thread_name.h>
#include <pthread.h>
#include <pybind11/stl.h>
#include <torch/csrc/distributed/c10d/Utils.hpp>
#include <torch/csrc/profiler/combined_traceback.h>

#include "rendezvous.hpp"

namespace tutti_torch
{

class FlightRecorder
{
public:
    using Id = uint64_t;

    struct Group {
        size_t id;
        std::string name;
        std::string description;
        std::vector<uint64_t> ranks;
        int64_t collectives = 0;
        int64_t messages = 0;
        int64_t last_completed = -1;
    };

    static FlightRecorder &instance()
    {
        // Never destroyed: its stacks hold Python's objects.
        static auto *const recorder = new FlightRecorder;

        return *recorder;
    }

    // As in PyTorch's recorder, a group stays for the life of the process.
    Group *add_group(const std::string &name, const std::string &description,
                     const GroupParams &params)
    {
        const std::lock_guard lock(mutex_);
        Group &group = groups_.emplace_back(
            Group{first_group_id + groups_.size(), name, description, params.global_ranks});

        if (group.ranks.empty()) {
            group.ranks.resize(params.size);
            std::iota(group.ranks.begin(), group.ranks.end(), 0);
        }
        return &group;
    }

    Id record(Group &group, const char *title, bool is_message, at::TensorList inputs,
              at::TensorList outputs, std::chrono::milliseconds timeout)
    {
        if (capacity_ == 0)
            return 0;
        static thread_local const std::string thread_name = c10::getThreadName();
        auto stack = takes_stacks_ ? torch::CapturedTraceback::gather(true, true, false) : nullptr;
        const std::lock_guard lock(mutex_);
        Entry &entry = next_ < capacity_ ? entries_.emplace_back() : entries_[next_ % capacity_];

        (is_message ? group.messages : group.collectives)++;
        entry.id = next_++;
        entry.group = &group;
        entry.title = title;
        entry.is_message = is_message;
        entry.is_retired = false;
        entry.collective = group.collectives;
        entry.message = group.messages;
        entry.created = c10::getTime();
        entry.completed.reset();
        entry.timeout = timeout.count();
        entry.thread = pthread_self();
        entry.thread_name = thread_name;
        entry.stack.swap(stack);
        entry.inputs.assign(inputs);
        entry.outputs.assign(outputs);
        return entry.id;
    }

    // PyTorch's tools take an entry that is retired and not completed for one that has failed.
    void retire(Id id, bool succeeded)
    {
        if (capacity_ == 0)
            return;
        const std::lock_guard lock(mutex_);
        Entry &entry = entries_[id % capacity_];

        if (entry.id != id)
            return;
        entry.is_retired = true;
        if (succeeded)
            entry.completed = c10::getTime();
        if (succeeded && !entry.is_message)
            entry.group->last_completed = std::max(entry.group->last_completed, entry.collective);
    }

    // This and the next are called with the GIL.
    pybind11::list groups()
    {
        using namespace pybind11::literals;
        pybind11::list result;

        for (const Group &group : copy_of(groups_))
            result.append(pybind11::dict("id"_a = group.id, "name"_a = group.name,
                                         "desc"_a = group.description, "ranks"_a = group.ranks,
                                         "last_enqueued"_a = group.collectives,
                                         "last_completed"_a = group.last_completed));
        return result;
    }

    pybind11::list entries(bool with_frames)
    {
        std::deque<Entry> entries = copy_of(entries_);
        pybind11::list result;

        std::ranges::sort(entries, {}, &Entry::id);
        for (const Entry &entry : entries) {
            const pybind11::dict fields = fields_of(entry);

            if (with_frames)
                fields["frames"] = frames_of(entry.stack.get());
            result.append(fields);
        }
        return result;
    }

private:
    struct Shapes {
        c10::SmallVector<std::pair<at::ScalarType, int>, 2> tensors; // with their dimensions
        c10::SmallVector<int64_t, 4> sizes;

        void assign(at::TensorList list)
        {
            tensors.clear();
            sizes.clear();
            for (const at::Tensor &tensor : list) {
                const c10::IntArrayRef shape = tensor.sizes();

                tensors.emplace_back(tensor.scalar_type(), shape.size());
                sizes.append(shape.begin(), shape.end());
            }
        }

        void describe(const std::string &side, const pybind11::dict &fields) const
        {
            pybind11::list dtypes;
            pybind11::list shapes;
            const int64_t *next = sizes.data();

            for (const auto &[dtype, dimensions] : tensors) {
                dtypes.append(c10::toString(dtype));
                shapes.append(std::vector(next, next + dimensions));
                next += dimensions;
            }
            fields[pybind11::str(side + "_dtypes")] = dtypes;
            fields[pybind11::str(side + "_sizes")] = shapes;
        }
    };

    struct Entry {
        Id id;
        Group *group;
        const char *title;
        bool is_message;
        bool is_retired;
        int64_t collective;
        int64_t message;
        int64_t created; // in nanoseconds since 1970, as is the next
        std::optional<int64_t> completed;
        int64_t timeout;
        pthread_t thread;
        std::string thread_name;
        std::shared_ptr<torch::CapturedTraceback> stack;
        Shapes inputs;
        Shapes outputs;
    };

    // A stack takes the GIL and costs as much as a small call, so it is kept only for a user who
    // has set the recorder's size.
    FlightRecorder()
    {
        const std::vector<std::string> names = {"TORCH_FR_BUFFER_SIZE",
                                                "TORCH_NCCL_TRACE_BUFFER_SIZE"};

        capacity_ = std::max(c10d::getCvarInt(names, default_capacity), 0);
        takes_stacks_ = c10d::getCvarInt(names, 0) > 0;
        // A forked child may make groups of its own, and must not find the lock taken.
        const auto unlock = [] { instance().mutex_.unlock(); };
        pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
    }

    // Making Python's objects may run its code, so that happens without the lock.
    template <typename Items> Items copy_of(const Items &items)
    {
        const std::lock_guard lock(mutex_);

        return items;
    }

    static pybind11::dict fields_of(const Entry &entry)
    {
        using namespace pybind11::literals;
        pybind11::dict fields(
            "record_id"_a = entry.id, "pg_id"_a = entry.group->id,
            "process_group"_a = std::pair(entry.group->name, entry.group->description),
            "thread_id"_a = std::to_string(entry.thread), "thread_name"_a = entry.thread_name,
            "collective_seq_id"_a = entry.collective, "p2p_seq_id"_a = entry.message,
            "op_id"_a = entry.collective + entry.message, "profiling_name"_a = entry.title,
            "is_p2p"_a = entry.is_message, "timeout_ms"_a = entry.timeout,
            "state"_a = entry.completed ? "completed" : "scheduled", "retired"_a = entry.is_retired,
            "time_created_ns"_a = entry.created, "time_discovered_started_ns"_a = pybind11::none(),
            "time_discovered_completed_ns"_a = entry.completed);

        entry.inputs.describe("input", fields);
        entry.outputs.describe("output", fields);
        return fields;
    }

    static pybind11::list frames_of(torch::CapturedTraceback *stack)
    {
        using namespace pybind11::literals;
        pybind11::list frames;

        if (!stack)
            return frames;
        const torch::SymbolizedTracebacks symbols = torch::symbolize({stack});

        for (const uint64_t index : symbols.tracebacks.at(0)) {
            const auto &frame = symbols.all_frames.at(index);

            frames.append(pybind11::dict("name"_a = frame.funcname, "filename"_a = frame.filename,
                                         "line"_a = frame.lineno));
        }
        return frames;
    }

    static constexpr int default_capacity = 2000;     // PyTorch's
    static constexpr size_t first_group_id = 1 << 20; // clear of Gloo's, which count from 0

    size_t capacity_;
    bool takes_stacks_;
    std::mutex mutex_;
    std::deque<Group> groups_;
    std::deque<Entry> entries_;
    Id next_ = 0;
};

} // namespace tutti_torch
