// A communicator that any thread may use or close.
#pragma once

#include <map>
#include <set>
#include <shared_mutex>

#include "bootstrap.hpp"
#include "completer.hpp"

namespace tutti_torch
{

struct DestroyComm {
    void operator()(tutti_comm_t *comm) const
    {
        tutti_comm_destroy(comm);
    }
};
using Comm = std::unique_ptr<tutti_comm_t, DestroyComm>;

class Group : public std::enable_shared_from_this<Group>
{
public:
    // The group lives until close(), and after it for as long as a Work refers to it.
    static std::shared_ptr<Group> open(const GroupParams &params)
    {
        auto group = std::make_shared<Group>(params.label(), Comm(create_communicator(params)));
        const std::lock_guard lock(registry().mutex);

        group->join_completer();
        registry().groups.insert(group);
        return group;
    }

    Group(std::string label, Comm comm) : label_(std::move(label)), comm_(std::move(comm))
    {
    }

    const std::string &label() const
    {
        return label_;
    }

    // Runs `call(comm)`, and notes its failure. Closing frees every request, so they too are
    // touched only in here.
    template <typename Call> void use(Failure &failure, const Call &call)
    {
        const std::shared_lock lock(comm_mutex_);

        if (comm_)
            failure.note(call(comm_.get()));
        else if (!failure)
            failure = {TUTTI_ERR_ABORTED, "the process group has been destroyed"};
    }

    void abort()
    {
        Failure ignored;

        use(ignored, tutti_comm_abort);
    }

    void operation_started()
    {
        in_flight_++;
    }

    void operation_ended()
    {
        in_flight_--;
    }

    void complete_later(std::function<void()> completion)
    {
        completer_->post(completions_, std::move(completion));
    }

    // Keeps `step` until resume(owner), or until the group closes.
    void defer(const void *owner, std::function<void()> step)
    {
        const std::lock_guard lock(deferred_mutex_);

        deferred_.emplace(owner, std::move(step));
    }

    void resume(const void *owner)
    {
        std::unique_lock lock(deferred_mutex_);
        const auto deferred = deferred_.extract(owner);

        lock.unlock();
        if (deferred)
            deferred.mapped()();
    }

    // For a main thread that waits where Python's signal handlers do not run.
    void abort_if_interrupted()
    {
        if (Interrupt::is_unanswered() && in_flight_ > 0)
            abort();
    }

    // Returns a failure that no operation has reported. In a forked child the group is the
    // parent's, and is left alone.
    Failure close()
    {
        if (getpid() != owner_ || closing_.exchange(true))
            return {};
        const WithoutGil without_gil;

        resume_all();
        drain();
        Failure failure = destroy_communicator();
        completer_->close_queue(*completions_);
        const std::lock_guard lock(registry().mutex);
        registry().groups.erase(shared_from_this());
        return failure;
    }

    // A mismatch means that data may be wrong. A peer that has gone no longer matters.
    void close_or_warn()
    {
        const Failure failure = close();

        if (failure.status == TUTTI_ERR_MISMATCH) {
            TORCH_WARN(label_, ": ", failure.text);
        }
    }

    // Before the interpreter ends, while callbacks can still take the GIL.
    static void close_all()
    {
        for (const auto &group : open_groups())
            group->close_or_warn();
    }

private:
    struct Registry {
        std::mutex mutex;
        std::set<std::shared_ptr<Group>> groups;
    };

    static Registry &registry()
    {
        // Never destroyed: PyTorch's static objects may hold a backend for longer.
        static auto *const instance = new Registry;

        return *instance;
    }

    // A forked child leaves out its parent's.
    static std::vector<std::shared_ptr<Group>> open_groups()
    {
        const std::lock_guard lock(registry().mutex);
        const pid_t process = getpid();
        std::vector<std::shared_ptr<Group>> groups;

        std::ranges::copy_if(registry().groups, std::back_inserter(groups),
                             [&](const auto &group) { return group->owner_ == process; });
        return groups;
    }

    // Called with the registry locked.
    void join_completer()
    {
        for (const auto &other : registry().groups) {
            if (other->owner_ == owner_ && (completions_ = other->completer_->open_queue())) {
                completer_ = other->completer_;
                return;
            }
        }
        completer_ = std::make_shared<Completer>([] {
            if (Interrupt::is_unanswered())
                for (const auto &group : open_groups())
                    group->abort_if_interrupted();
        });
        completions_ = completer_->open_queue();
    }

    void resume_all()
    {
        std::unique_lock lock(deferred_mutex_);
        const auto deferred = std::exchange(deferred_, {});

        lock.unlock();
        for (const auto &[owner, step] : deferred)
            step();
    }

    // Peers may be waiting on an operation that this rank started and never waited for.
    void drain()
    {
        const auto deadline = Clock::now() + grace;

        while (in_flight_ > 0 && Clock::now() < deadline)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        if (in_flight_ > 0)
            abort();
    }

    Failure destroy_communicator()
    {
        const std::unique_lock lock(comm_mutex_);
        Failure failure;

        failure.note(tutti_comm_destroy(comm_.release()));
        return failure;
    }

    static constexpr std::chrono::seconds grace{5};

    const std::string label_;
    const pid_t owner_ = getpid();
    std::shared_mutex comm_mutex_;
    Comm comm_;
    std::atomic<int> in_flight_{0};
    std::atomic<bool> closing_{false};

    std::shared_ptr<Completer> completer_;
    std::shared_ptr<Completer::Queue> completions_;
    std::mutex deferred_mutex_;
    std::map<const void *, std::function<void()>> deferred_;
};

} // namespace tutti_torch
