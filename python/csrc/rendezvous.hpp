// An allgather through PyTorch's store. A store can outlive a group or a whole attempt of a job, so
// no value counts unless it proves to be new:
//
// 1. Rank 0 sets its key to a random number, the challenge.
// 2. Each other rank sets its key to the challenge that it sees, a random number of its own, and
//    its value. It does so again if the challenge changes.
// 3. Once all keys begin with its challenge, rank 0 publishes them together. A rank knows that
//    result by its own random number.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <random>
#include <span>
#include <thread>

#include <torch/csrc/distributed/c10d/Store.hpp>

#include "errors.hpp"
#include "interpreter.hpp"

namespace tutti_torch
{

struct GroupParams {
    c10::intrusive_ptr<c10d::Store> store;
    int rank;
    int size;
    std::string name;                   // the same on every rank
    std::vector<uint64_t> global_ranks; // empty for the default group
    std::chrono::milliseconds timeout;

    // Begins each message, whose "rank N" counts within the group.
    std::string label() const
    {
        constexpr size_t most_shown = 16;
        const c10::ArrayRef<uint64_t> shown(global_ranks.data(),
                                            std::min(global_ranks.size(), most_shown));

        if (global_ranks.empty())
            return "Tutti";
        return c10::str("Tutti, in the group of global ranks [", c10::Join(", ", shown),
                        global_ranks.size() > most_shown ? ", ...]" : "]");
    }
};

inline uint64_t random_number()
{
    // Making a device asks the processor what it has, which is slow in a virtual machine.
    static thread_local std::random_device device;

    return std::uniform_int_distribution<uint64_t>(1)(device);
}

class Rendezvous
{
public:
    explicit Rendezvous(const GroupParams &group) : group_(group)
    {
    }

    void allgather(const void *mine, void *all, size_t bytes)
    {
        const auto nonce = std::bit_cast<std::array<uint8_t, nonce_bytes>>(random_number());

        nonce_.assign(nonce.begin(), nonce.end());
        mine_ = {static_cast<const uint8_t *>(mine), bytes};

        const Bytes entries = group_.rank == 0 ? collect() : contribute();
        const size_t stride = 2 * nonce_bytes + bytes;

        if (entries.size() != stride * group_.size)
            fail(TUTTI_ERR_MISMATCH, "the ranks run different versions of Tutti");
        for (int rank = 0; rank < group_.size; rank++)
            std::copy_n(&entries[rank * stride + 2 * nonce_bytes], bytes,
                        static_cast<uint8_t *>(all) + rank * bytes);
    }

private:
    using Bytes = std::vector<uint8_t>;

    Bytes collect()
    {
        std::vector<std::string> keys(group_.size);
        Bytes entries;

        for (int rank = 0; rank < group_.size; rank++)
            keys[rank] = key(rank);
        answer(nonce_);
        poll([&] {
            entries.clear();
            if (!group_.store->check(keys))
                return false;
            for (const Bytes &entry : group_.store->multiGet(keys)) {
                if (challenge_in(entry) != nonce_)
                    return false;
                entries.insert(entries.end(), entry.begin(), entry.end());
            }
            return true;
        });
        group_.store->set(key("all"), entries);
        return entries;
    }

    Bytes contribute()
    {
        Bytes answered;
        Bytes entries;
        const auto has_result = [&] {
            entries = answered.empty() ? Bytes() : read(key("all"));
            return std::search(entries.begin(), entries.end(), nonce_.begin(), nonce_.end()) !=
                   entries.end();
        };

        poll([&] {
            if (has_result())
                return true;
            const Bytes challenge = challenge_in(read(key(0)));

            if (challenge == answered)
                return false;
            // Rank 0 publishes a result before it sets the next challenge.
            if (has_result())
                return true;
            answer(challenge);
            answered = challenge;
            return false;
        });
        return entries;
    }

    void answer(Bytes entry) const
    {
        entry.insert(entry.end(), nonce_.begin(), nonce_.end());
        entry.insert(entry.end(), mine_.begin(), mine_.end());
        group_.store->set(key(group_.rank), entry);
    }

    // Store::wait would be deaf to Ctrl-C.
    void poll(const std::function<bool()> &is_done) const
    {
        const auto began = Clock::now();

        while (!is_done()) {
            const auto waited = Clock::now() - began;

            if (waited > group_.timeout)
                fail(TUTTI_ERR_TIMEOUT,
                     c10::str("rank ", missing_rank(), " of ", group_.size, " did not join within ",
                              group_.timeout.count(), " ms"));
            if (waited > without_sleep)
                std::this_thread::sleep_for(std::min<Clock::duration>(waited / 4, wait_slice));
            run_signal_handlers();
        }
    }

    // If every rank has answered rank 0's challenge, then that is an old one.
    int missing_rank() const
    {
        const Bytes challenge = challenge_in(read(key(0)));

        for (int rank = 1; rank < group_.size && !challenge.empty(); rank++)
            if (challenge_in(read(key(rank))) != challenge)
                return rank;
        return 0;
    }

    static Bytes challenge_in(const Bytes &entry)
    {
        return entry.size() < nonce_bytes ? Bytes()
                                          : Bytes(entry.begin(), entry.begin() + nonce_bytes);
    }

    Bytes read(const std::string &key) const
    {
        // No value is this short, so PyTorch's own stores just answer, in one exchange for three.
        if (group_.store->hasExtendedApi()) {
            const Bytes absent = {0};
            Bytes value = group_.store->compareSet(key, absent, absent);

            return value == absent ? Bytes() : value;
        }
        return group_.store->check({key}) ? group_.store->get(key) : Bytes();
    }

    template <typename Item> std::string key(const Item &item) const
    {
        return c10::str("tutti/", group_.size, "/", item);
    }

    [[noreturn]] void fail(tutti_status_t status, std::string text) const
    {
        Failure{status, std::move(text)}.raise(group_.label());
    }

    static constexpr size_t nonce_bytes = 8;
    static constexpr std::chrono::milliseconds without_sleep{1};

    const GroupParams &group_;
    Bytes nonce_;
    std::span<const uint8_t> mine_;
};

} // namespace tutti_torch
