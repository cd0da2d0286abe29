// The threads that complete futures. Tutti's progress thread cannot: a future's callbacks run
// Python, and may start collectives and wait for them.
//
// Groups share the threads. One is always idle, so that a callback that waits holds up only the
// callbacks of its own group.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include <c10/util/Logging.h>
#include <pthread.h>

#include "interpreter.hpp"

namespace tutti_torch
{

class Completer : public std::enable_shared_from_this<Completer>
{
public:
    // One group's completions. They run one at a time, in order.
    struct Queue {
        std::deque<std::function<void()>> completions;
        bool scheduled = false; // it waits for a thread, or has one
    };

    // An idle thread calls `on_idle` a few times a second.
    explicit Completer(void (*on_idle)()) : on_idle_(on_idle)
    {
    }

    // Null if the last queue has been closed, which ends the threads.
    std::shared_ptr<Queue> open_queue()
    {
        const std::lock_guard lock(mutex_);
        auto queue = std::make_shared<Queue>();

        if (stopping_)
            return nullptr;
        if (threads_.empty())
            add_thread();
        open_queues_++;
        return queue;
    }

    // Never waits for more than the lock.
    void post(const std::shared_ptr<Queue> &queue, std::function<void()> completion)
    {
        const std::lock_guard lock(mutex_);

        queue->completions.push_back(std::move(completion));
        if (std::exchange(queue->scheduled, true))
            return;
        ready_.push_back(queue);
        work_came_.notify_one();
    }

    // Waits for the queue's completions, unless one of them is the caller.
    void close_queue(const Queue &queue)
    {
        std::unique_lock lock(mutex_);

        queue_drained_.wait(lock, [&] { return !queue.scheduled || current_ == &queue; });
        if (--open_queues_ > 0)
            return;
        stopping_ = true;
        work_came_.notify_all();
        lock.unlock();
        for (std::thread &thread : threads_)
            if (thread.get_id() == std::this_thread::get_id())
                thread.detach();
            else
                thread.join();
    }

    static bool is_this_thread()
    {
        return current_ != nullptr;
    }

private:
    void add_thread()
    {
        threads_.emplace_back([self = shared_from_this()] { self->serve(); });
        idle_++;
    }

    void serve()
    {
        pthread_setname_np(pthread_self(), "tutti-futures");
        std::unique_lock lock(mutex_);

        while (!stopping_ || !ready_.empty()) {
            if (!ready_.empty()) {
                drain_next_queue(lock);
            } else if (work_came_.wait_for(lock, 2 * wait_slice) == std::cv_status::timeout) {
                lock.unlock();
                on_idle_();
                lock.lock();
            }
        }
    }

    void drain_next_queue(std::unique_lock<std::mutex> &lock)
    {
        const std::shared_ptr<Queue> queue = std::move(ready_.front());

        ready_.pop_front();
        if (--idle_ == 0 && !stopping_)
            try_to_add_thread();
        current_ = queue.get();
        while (!queue->completions.empty()) {
            std::function<void()> completion = std::move(queue->completions.front());

            queue->completions.pop_front();
            lock.unlock();
            completion();
            completion = nullptr; // dropping a tensor may take the GIL
            lock.lock();
        }
        current_ = nullptr;
        queue->scheduled = false;
        queue_drained_.notify_all();
        idle_++;
    }

    void try_to_add_thread()
    {
        try {
            add_thread();
        } catch (const std::system_error &error) {
            LOG(WARNING) << "Tutti: groups wait for each other's callbacks, for lack of a thread: "
                         << error.what();
        }
    }

    static inline thread_local const Queue *current_ = nullptr;

    void (*const on_idle_)();
    std::mutex mutex_;
    std::condition_variable work_came_;
    std::condition_variable queue_drained_;
    std::deque<std::shared_ptr<Queue>> ready_;
    std::vector<std::thread> threads_;
    int idle_ = 0;
    int open_queues_ = 0;
    bool stopping_ = false;
};

} // namespace tutti_torch
