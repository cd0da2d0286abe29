// A plan in flight. A blocking call is driven by its own thread. Any other is driven by a wait()
// that comes soon, and otherwise by Tutti's progress thread; then whichever comes first completes
// it: wait(), or the completer.
#pragma once

#include <ATen/record_function.h>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "flight_recorder.hpp"
#include "group.hpp"
#include "plan.hpp"

namespace tutti_torch
{

class Work final : public c10d::Work
{
public:
    using Timeout = std::chrono::milliseconds; // 0 or less leaves it to the group's

    Work(std::shared_ptr<Group> group, Plan plan, c10d::OpType type, const char *title,
         at::TensorList inputs, Timeout timeout, FlightRecorder::Id record)
        : c10d::Work(plan.rank, type, at::hasCallbacks() ? title : nullptr, for_profiler(inputs)),
          group_(std::move(group)), plan_(std::move(plan)), timeout_(timeout), record_(record)
    {
    }

    void run()
    {
        run(start());
    }

    void run_in_background()
    {
        const Requests requests = start();
        const Failure refusal = failure_;

        if (requests.empty())
            return run(requests);
        self_ = c10::intrusive_ptr<Work>::reclaim_copy(this);
        pending_ = requests.size() + 1;
        // A callback starts the timeout, which for a receive counts from when it is first asked
        // for.
        if (is_receive())
            group_->defer(this, [this, requests] { ask_for_callbacks(requests); });
        else
            attend([&] { ask_for_callbacks(requests); });
        if (refusal)
            refusal.raise(group_->label());
    }

    // finish() may take the GIL under the lock that these three need.
    bool isSuccess() const override
    {
        const WithoutGil without_gil;

        return c10d::Work::isSuccess();
    }

    std::exception_ptr exception() const override
    {
        const WithoutGil without_gil;

        return c10d::Work::exception();
    }

    bool isCompleted() override
    {
        const WithoutGil without_gil;

        resume();
        if (pending_ > 0)
            group_->hand_over();
        return c10d::Work::isCompleted();
    }

    // Running out of `timeout` leaves the operation in flight.
    bool wait(Timeout timeout) override
    {
        resume();
        if (pending_ > 0)
            await_calls(timeout.count() > 0 ? timeout : timeout_);
        complete();
        return c10d::Work::wait(kNoTimeout);
    }

    c10::intrusive_ptr<c10::ivalue::Future> getFuture() override
    {
        const WithoutGil without_gil; // ending a profiler's event may take it, under future_mutex_

        resume();
        // A callback that goes on to wait for this future would be waiting for its own thread.
        if (Completer::is_this_thread()) {
            await_calls(timeout_);
            complete();
        } else if (pending_ > 0) {
            group_->hand_over();
        }
        const std::lock_guard lock(future_mutex_);

        if (!future_)
            make_future();
        return future_;
    }

    Tensors result() override
    {
        TORCH_CHECK(isCompleted(), "the operation has no result yet; call wait() first");
        c10d::Work::wait(kNoTimeout);
        return plan_.results;
    }

    int sourceRank() const override
    {
        TORCH_CHECK(plan_.envelope && pending_ == 0 && !failure_,
                    "only a receive from any source that has succeeded has a source rank");
        return plan_.envelope->peer;
    }

    void abort() override
    {
        group_->abort();
    }

private:
    using Requests = c10::SmallVector<tutti_request_t *, 1>;

    static std::optional<Tensors> for_profiler(at::TensorList inputs)
    {
        return at::hasCallbacks() ? std::optional(inputs.vec()) : std::nullopt;
    }

    bool is_receive() const
    {
        return opType_ == c10d::OpType::RECV || opType_ == c10d::OpType::RECVANYSOURCE;
    }

    void ask_for_callbacks(const Requests &requests)
    {
        Failure failure;

        for (tutti_request_t *request : requests) {
            group_->use(failure, [&](auto) { return tutti_on_completion(request, ended, this); });
            if (failure)
                call_ended(failure);
        }
        call_ended({});
    }

    // A receive whose message has come is complete from the first time that anyone asks.
    void resume()
    {
        if (!is_receive() || pending_ == 0)
            return;
        const WithoutGil without_gil;

        attend([this] { group_->resume(this); });
    }

    // If the calls end during `step`, this thread completes them, and the completer sleeps on.
    void attend(c10::function_ref<void()> step)
    {
        std::unique_lock lock(mutex_);

        attendants_++;
        lock.unlock();
        step();
        lock.lock();
        attendants_--;
        if (pending_ > 0)
            return;
        const auto self = std::move(self_);

        lock.unlock();
        complete();
    }

    // Gives the requests of the calls before the first that fails.
    Requests start()
    {
        Requests requests;

        requests.reserve(plan_.calls.size());
        group_->operation_started();
        for (const Plan::Call &call : plan_.calls) {
            tutti_request_t *request = nullptr;

            group_->use(failure_, [&](tutti_comm_t *comm) { return call(comm, &request); });
            if (failure_)
                break;
            requests.push_back(request);
        }
        return requests;
    }

    // Returns or throws only when Tutti has let go of every buffer.
    void run(const Requests &requests)
    {
        const auto began = timeout_.count() > 0 ? Clock::now() : Clock::time_point();
        std::exception_ptr given_up;

        for (tutti_request_t *request : requests) {
            if (wait_for(request, spin))
                continue;
            group_->hand_over_other_groups();
            while (!wait_for(request, wait_slice)) {
                if (given_up)
                    continue;
                try {
                    attend_to_signals();
                    check_time(began, timeout_);
                } catch (const std::exception &) {
                    given_up = std::current_exception();
                    group_->abort();
                }
            }
        }
        group_->operation_ended();
        complete();
        if (given_up || exception_)
            std::rethrow_exception(given_up ? given_up : exception_);
    }

    bool wait_for(tutti_request_t *request, std::chrono::duration<double> limit)
    {
        bool done = true; // as it stays if the group has been closed

        group_->use(failure_, [&](auto) { return tutti_wait_for(request, limit.count(), &done); });
        return done;
    }

    void await_calls(Timeout timeout)
    {
        const auto began = Clock::now();
        const Timeout slice = timeout.count() > 0 ? std::min(timeout, wait_slice) : wait_slice;
        Failure ignored; // the calls report their own

        // A small operation ends sooner than a sleeping thread wakes.
        attend([&] {
            while (pending_ > 0 && Clock::now() < began + spin)
                group_->use(ignored, tutti_progress);
        });
        if (pending_ == 0)
            return;
        group_->hand_over();
        group_->hand_over_other_groups();
        while (!sleep_until_calls_end(slice)) {
            attend_to_signals();
            check_time(began, timeout);
        }
    }

    bool sleep_until_calls_end(Timeout limit)
    {
        std::unique_lock lock(mutex_);

        return cv_.wait_for(lock, limit, [this] { return pending_ == 0; });
    }

    // Peers must not go on waiting for a rank that has been interrupted.
    void attend_to_signals()
    {
        group_->abort_if_interrupted();
        try {
            run_signal_handlers();
        } catch (const std::exception &) {
            group_->abort();
            throw;
        }
    }

    void check_time(Clock::time_point began, Timeout timeout) const
    {
        if (timeout.count() > 0 && Clock::now() - began >= timeout)
            Failure{TUTTI_ERR_TIMEOUT, c10::str(c10d::opTypeToString(opType_), " timed out after ",
                                                timeout.count(), " ms")}
                .raise(group_->label());
    }

    // Runs under the communicator's lock, so it leaves all that may take the GIL to the completer:
    // even dropping a tensor may.
    static void ended(tutti_status_t status, void *work) noexcept
    {
        Failure failure;

        failure.note(status);
        static_cast<Work *>(work)->call_ended(failure);
    }

    void call_ended(const Failure &failure)
    {
        std::unique_lock lock(mutex_);

        if (!failure_)
            failure_ = failure;
        if (--pending_ > 0)
            return;
        const std::shared_ptr<Group> group = group_; // this Work may not outlive the lock
        c10::intrusive_ptr<Work> self;

        if (attendants_ == 0)
            self.swap(self_);
        cv_.notify_all();
        lock.unlock();
        if (self)
            group->complete_later([self = std::move(self)] { self->complete(); });
        group->operation_ended();
    }

    void complete()
    {
        if (completing_.exchange(true))
            return;
        const std::exception_ptr error =
            failure_ ? failure_.exception(group_->label()) : copy_out();

        plan_.release_buffers();
        FlightRecorder::instance().retire(record_, !error);
        std::unique_lock lock(future_mutex_);

        if (!future_)
            return finish(error);
        lock.unlock();
        complete_future(error);
    }

    // Few callers want a future, and making one is a large part of a small call.
    void make_future()
    {
        future_ = c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors());
        if (c10d::Work::isCompleted())
            return complete_future(exception());
        // As the first callback, so that whoever sees one of the two complete sees both.
        future_->addCallback([this](auto &future) { finish(future.exception_ptr()); },
                             /*uses_future=*/false);
    }

    void complete_future(const std::exception_ptr &error)
    {
        if (error)
            future_->setError(error);
        else
            future_->markCompleted(plan_.results);
    }

    std::exception_ptr copy_out() const
    {
        try {
            plan_.copy_out();
            return nullptr;
        } catch (const std::exception &) {
            return std::current_exception();
        }
    }

    static constexpr std::chrono::microseconds spin{100};

    const std::shared_ptr<Group> group_;
    Plan plan_;
    const Timeout timeout_;
    const FlightRecorder::Id record_;
    std::mutex future_mutex_;
    c10::intrusive_ptr<c10::ivalue::Future> future_;
    c10::intrusive_ptr<Work> self_; // keeps the buffers for Tutti, should the caller drop the Work
    std::atomic<size_t> pending_{0};
    int attendants_ = 0; // threads in attend()
    std::atomic<bool> completing_{false};
    Failure failure_;
};

} // namespace tutti_torch
