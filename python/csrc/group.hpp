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
    // A group is a subset of an earlier one if all its ranks offer the same, and otherwise a new
    // job. It lives until close(), and after that for as long as a Work refers to it.
    static std::shared_ptr<Group> open(const GroupParams &params)
    {
        const std::shared_ptr<Group> parent = largest_working_group();
        const Offer mine = {random_number(), parent ? parent->id_ : 0, parent ? parent->rank_ : 0};
        std::vector<Offer> offers(params.size);

        Rendezvous(params).allgather(&mine, offers.data(), sizeof mine);
        const bool is_subset = parent && std::ranges::all_of(offers, [&](const Offer &offer) {
                                   return offer.parent == mine.parent;
                               });
        auto group = std::make_shared<Group>(params, offers[0].id,
                                             is_subset ? parent->subset(params, offers)
                                                       : Comm(create_communicator(params)));
        const std::lock_guard lock(registry().mutex);

        group->join_completer();
        registry().groups.insert(group);
        return group;
    }

    Group(const GroupParams &params, uint64_t id, Comm comm)
        : label_(params.label()), id_(id), rank_(params.rank), size_(params.size),
          comm_(std::move(comm))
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

    void set_timeout(std::chrono::milliseconds timeout)
    {
        Failure failure;

        use(failure,
            [&](auto comm) { return tutti_comm_set_timeout(comm, timeout_seconds(timeout)); });
        if (failure)
            failure.raise(label_);
    }

    // Waking the progress thread costs more than a small operation. So it stands by until
    // hand_over(), or until it finds by itself that nobody polls.
    void operation_started()
    {
        if (in_flight_++ > 0 || !is_eager_)
            return;
        const std::lock_guard lock(eager_mutex_);

        if (in_flight_ == 1)
            set_eager(false);
    }

    // Leaves the operations in flight to the progress thread, at once.
    void hand_over()
    {
        const std::lock_guard lock(eager_mutex_);

        if (in_flight_ > 0 && !is_eager_)
            set_eager(true);
    }

    // Before a long wait, since the peer may be waiting for an operation of another group.
    void hand_over_other_groups() const
    {
        for (const auto &group : open_groups())
            if (group.get() != this && group->in_flight_ > 0)
                group->hand_over();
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

    void close_or_warn()
    {
        warn_of_mismatch(close());
    }

    // Before the interpreter ends, while callbacks can still take the GIL.
    static void close_all()
    {
        for (const auto &group : open_groups())
            group->close_or_warn();
    }

private:
    // What each rank of a new group tells the others.
    struct Offer {
        uint64_t id;     // for the new group; rank 0's counts
        uint64_t parent; // the id of a group that it is in, or 0
        int64_t rank_in_parent;
    };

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

    // Usually the default group.
    static std::shared_ptr<Group> largest_working_group()
    {
        auto groups = open_groups();

        std::ranges::sort(groups, {}, [](const auto &group) {
            return std::pair(-group->size_, group->opened_at_);
        });
        const auto found = std::ranges::find_if(groups, &Group::works);
        return found == groups.end() ? nullptr : *found;
    }

    // Asking counts as reporting the failure, so close() would no longer tell of a mismatch.
    bool works()
    {
        Failure failure;

        use(failure, tutti_comm_status);
        warn_of_mismatch(failure);
        return !failure && !closing_;
    }

    // A mismatch means that data may be wrong. A peer that has gone no longer matters.
    void warn_of_mismatch(const Failure &failure) const
    {
        if (failure.status == TUTTI_ERR_MISMATCH) {
            TORCH_WARN(label_, ": ", failure.text);
        }
    }

    Comm subset(const GroupParams &params, const std::vector<Offer> &offers)
    {
        std::vector<int> ranks(offers.size());
        tutti_comm_t *made = nullptr;
        Failure failure;

        std::ranges::transform(offers, ranks.begin(), [](const Offer &offer) {
            return static_cast<int>(offer.rank_in_parent);
        });
        use(failure,
            [&](auto comm) { return tutti_comm_subset(comm, ranks.data(), params.size, &made); });
        Comm part(made);
        if (!failure)
            failure.note(tutti_comm_set_name(made, communicator_name(params).c_str()));
        if (!failure)
            failure.note(tutti_comm_set_timeout(made, timeout_seconds(params.timeout)));
        if (failure)
            failure.raise(params.label());
        return part;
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

    void set_eager(bool eager)
    {
        Failure ignored; // the operations report their own

        use(ignored, [&](auto comm) { return tutti_comm_set_eager(comm, eager); });
        is_eager_ = eager;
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

        hand_over();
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
    const uint64_t id_;
    const int rank_;
    const int size_;
    const Clock::time_point opened_at_ = Clock::now();
    const pid_t owner_ = getpid();
    std::shared_mutex comm_mutex_;
    Comm comm_;
    std::atomic<int> in_flight_{0};
    std::atomic<bool> closing_{false};
    std::mutex eager_mutex_;
    std::atomic<bool> is_eager_{true};

    std::shared_ptr<Completer> completer_;
    std::shared_ptr<Completer::Queue> completions_;
    std::mutex deferred_mutex_;
    std::map<const void *, std::function<void()>> deferred_;
};

} // namespace tutti_torch
