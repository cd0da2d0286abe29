// The methods that PyTorch calls.
#pragma once

#include <numeric>

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/version.h>

#include "allocator.hpp"
#include "operations.hpp"
#include "sparse.hpp"
#include "work.hpp"

namespace tutti_torch
{

// Older releases lack the methods for options, timeouts, memory, splitting, merging and shrinking,
// or differ in them.
#define TUTTI_TORCH_IS_2_13_OR_NEWER (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13)

// PyTorch's lists have one entry for each device of a process.
template <typename Entry> const Entry &only(const std::vector<Entry> &list)
{
    TORCH_CHECK_VALUE(list.size() == 1, "a call takes one tensor a rank, not ", list.size());
    return list.front();
}

inline at::TensorList first_of(const std::vector<Tensors> &lists)
{
    return lists.empty() ? at::TensorList() : lists.front();
}

inline void check_paired(const Tensors &outputs, const Tensors &inputs)
{
    TORCH_CHECK_VALUE(outputs.size() == inputs.size(), "there are ", outputs.size(),
                      " outputs for ", inputs.size(), " inputs");
}

inline size_t bytes_in(at::TensorList tensors)
{
    return std::transform_reduce(tensors.begin(), tensors.end(), size_t{0}, std::plus(),
                                 std::mem_fn(&at::Tensor::nbytes));
}

class Backend final : public c10d::Backend
{
public:
    using Handle = c10::intrusive_ptr<c10d::Work>;
    using Lists = std::vector<Tensors>;
    using Type = c10d::OpType;

    explicit Backend(const GroupParams &params)
        : c10d::Backend(params.rank, params.size), params_(params), timeout_(params.timeout),
          group_(Group::open(params))
    {
        init();
    }

    ~Backend() override
    {
        try {
            group_->close_or_warn();
        } catch (const std::exception &error) {
            LOG(ERROR) << group_->label() << ": " << error.what();
        }
    }

    const std::string getBackendName() const override
    {
        return "tutti";
    }

    Handle allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        if (tensors.size() == 1 && tensors[0].is_sparse())
            return allreduce_sparse(tensors, options);
        return collective(Type::ALLREDUCE, "tutti:all_reduce", tensors, options, [&](Plan &plan) {
            operations::all_reduce(plan, only(tensors), options.reduceOp);
        });
    }

    Handle allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &options) override
    {
        Plan plan = make_plan(Type::_ALLREDUCE_SPARSE,
                              [&](Plan &) { check_sparse_sum(only(tensors), options.reduceOp); });

        plan.results = tensors;
        // It has no calls of its own. Made first, its profiler event spans those of the sum.
        const auto work = make_work(std::move(plan), Type::_ALLREDUCE_SPARSE,
                                    "tutti:sparse_all_reduce", tensors, options.timeout);

        sum_sparse(*this, tensors[0]);
        work->run();
        return work;
    }

    Handle allreduce_coalesced(Tensors &tensors,
                               const c10d::AllreduceCoalescedOptions &options) override
    {
        return collective(Type::ALLREDUCE_COALESCED, "tutti:all_reduce", tensors, options,
                          [&](Plan &plan) {
                              for (const at::Tensor &tensor : tensors)
                                  operations::all_reduce(plan, tensor, options.reduceOp);
                          });
    }

    Handle reduce(Tensors &tensors, const c10d::ReduceOptions &options) override
    {
        return collective(Type::REDUCE, "tutti:reduce", tensors, options, [&](Plan &plan) {
            operations::reduce(plan, only(tensors), options.reduceOp,
                               operations::checked_root(plan, options.rootRank));
        });
    }

    Handle broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override
    {
        return collective(Type::BROADCAST, "tutti:broadcast", tensors, options, [&](Plan &plan) {
            operations::broadcast(plan, only(tensors),
                                  operations::checked_root(plan, options.rootRank));
        });
    }

    Handle allgather(Lists &outputs, Tensors &inputs,
                     const c10d::AllgatherOptions &options) override
    {
        return collective(Type::ALLGATHER, "tutti:all_gather", inputs, options, [&](Plan &plan) {
            operations::all_gather(plan, only(outputs), only(inputs));
        });
    }

    Handle _allgather_base(at::Tensor &output, at::Tensor &input,
                           const c10d::AllgatherOptions &options) override
    {
        return collective(Type::_ALLGATHER_BASE, "tutti:all_gather", input, options,
                          [&](Plan &plan) { operations::all_gather(plan, output, input); });
    }

    // outputs[rank][i] gets that rank's inputs[i].
    Handle allgather_coalesced(Lists &outputs, Tensors &inputs,
                               const c10d::AllgatherOptions &options) override
    {
        return collective(Type::ALLGATHER_COALESCED, "tutti:all_gather", inputs, options,
                          [&](Plan &plan) {
                              Lists by_input(inputs.size());

                              for (const Tensors &of_rank : outputs) {
                                  check_paired(of_rank, inputs);
                                  for (size_t i = 0; i < inputs.size(); i++)
                                      by_input[i].push_back(of_rank[i]);
                              }
                              for (size_t i = 0; i < inputs.size(); i++)
                                  operations::all_gather(plan, by_input[i], inputs[i]);
                          });
    }

    Handle allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::AllgatherOptions &options) override
    {
        return collective(Type::COALESCED, "tutti:all_gather", inputs, options, [&](Plan &plan) {
            check_paired(outputs, inputs);
            for (size_t i = 0; i < inputs.size(); i++)
                operations::all_gather(plan, outputs[i], inputs[i]);
        });
    }

    Handle reduce_scatter(Tensors &outputs, Lists &inputs,
                          const c10d::ReduceScatterOptions &options) override
    {
        return collective(Type::REDUCE_SCATTER, "tutti:reduce_scatter", first_of(inputs), options,
                          [&](Plan &plan) {
                              operations::reduce_scatter(plan, only(outputs), only(inputs),
                                                         options.reduceOp);
                          });
    }

    Handle _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                const c10d::ReduceScatterOptions &options) override
    {
        return collective(
            Type::_REDUCE_SCATTER_BASE, "tutti:reduce_scatter", input, options,
            [&](Plan &plan) { operations::reduce_scatter(plan, output, input, options.reduceOp); });
    }

    Handle reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                           const c10d::ReduceScatterOptions &options) override
    {
        return collective(
            Type::COALESCED, "tutti:reduce_scatter", inputs, options, [&](Plan &plan) {
                check_paired(outputs, inputs);
                for (size_t i = 0; i < inputs.size(); i++)
                    operations::reduce_scatter(plan, outputs[i], inputs[i], options.reduceOp);
            });
    }

    Handle gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &options) override
    {
        return collective(Type::GATHER, "tutti:gather", inputs, options, [&](Plan &plan) {
            operations::gather(plan, outputs.empty() ? Tensors() : only(outputs), only(inputs),
                               operations::checked_root(plan, options.rootRank));
        });
    }

    Handle scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &options) override
    {
        return collective(
            Type::SCATTER, "tutti:scatter", first_of(inputs), options, [&](Plan &plan) {
                operations::scatter(plan, only(outputs), inputs.empty() ? Tensors() : only(inputs),
                                    operations::checked_root(plan, options.rootRank));
            });
    }

    Handle alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_splits,
                         std::vector<int64_t> &input_splits,
                         const c10d::AllToAllOptions &options) override
    {
        return collective(Type::ALLTOALL_BASE, "tutti:all_to_all", input, options, [&](Plan &plan) {
            operations::all_to_all(plan, output, output_splits, input, input_splits);
        });
    }

    Handle alltoall(Tensors &outputs, Tensors &inputs,
                    const c10d::AllToAllOptions &options) override
    {
        return collective(Type::ALLTOALL, "tutti:all_to_all", inputs, options,
                          [&](Plan &plan) { operations::all_to_all(plan, outputs, inputs); });
    }

    Handle barrier(const c10d::BarrierOptions &options) override
    {
        return collective(Type::BARRIER, "tutti:barrier", {}, options,
                          [](Plan &plan) { plan.calls.emplace_back(tutti_barrier); });
    }

    // Once the time is up, Tutti's own timeout is made to fire, since its error names every rank
    // that is missing.
    void monitoredBarrier(const c10d::BarrierOptions &options, bool /*wait_all_ranks*/) override
    {
        Plan plan(rank_, size_);

        plan.calls.emplace_back(tutti_barrier);
        const Handle work =
            launch(std::move(plan), Type::BARRIER, "tutti:barrier", {}, kNoTimeout, false);
        try {
            work->wait(options.timeout);
        } catch (const c10::DistBackendError &) {
            group_->set_timeout(std::chrono::milliseconds(1));
            work->wait();
            group_->set_timeout(timeout_);
        }
    }

    Handle send(Tensors &tensors, int peer, int tag) override
    {
        return message(Type::SEND, "tutti:send", tensors,
                       [&](Plan &plan) { operations::send(plan, only(tensors), peer, tag); });
    }

    Handle recv(Tensors &tensors, int peer, int tag) override
    {
        return message(Type::RECV, "tutti:recv", tensors,
                       [&](Plan &plan) { operations::recv(plan, only(tensors), peer, tag); });
    }

    Handle recvAnysource(Tensors &tensors, int tag) override
    {
        return message(Type::RECVANYSOURCE, "tutti:recv", tensors,
                       [&](Plan &plan) { operations::recv_from_any(plan, only(tensors), tag); });
    }

    // Tutti numbers the calls itself, alike on every rank.
    void setSequenceNumberForGroup() override
    {
    }

    uint64_t getSequenceNumberForGroup() override
    {
        Failure ignored;
        uint64_t generation = 0;

        group_->use(ignored, [&](tutti_comm_t *comm) {
            generation = tutti_comm_generation(comm);
            return TUTTI_OK;
        });
        return generation;
    }

    // As with Gloo, there is nothing to turn on.
    void enableCollectivesTiming() override
    {
    }

    void abort() override
    {
        group_->abort();
        group_->close();
    }

    // Raises only where data may be wrong, so that cleaning up after a dead peer succeeds.
    void shutdown() override
    {
        const Failure failure = group_->close();

        if (failure.status == TUTTI_ERR_MISMATCH)
            failure.raise(group_->label());
    }

#if TUTTI_TORCH_IS_2_13_OR_NEWER
    // A copy, since ProcessGroup::splitGroup writes the part's name and timeout into it.
    c10::intrusive_ptr<Options> getBackendOptions() override
    {
        auto options = c10::make_intrusive<Options>(getBackendName(), timeout_.load());

        options->group_name = params_.name;
        options->global_ranks_in_group = params_.global_ranks;
        return options;
    }

    void setTimeout(std::chrono::milliseconds timeout) override
    {
        group_->set_timeout(timeout);
        timeout_ = timeout;
    }

    // PyTorch gives only the device's index, and the CPU has none.
    bool supportsTensorAlloc(c10::DeviceIndex index) override
    {
        return index < 0;
    }

    std::shared_ptr<c10::Allocator> getMemAllocator() override
    {
        return Allocator::instance();
    }

    at::Tensor allocateTensor(long size, at::TensorOptions options) override
    {
        return allocate_tensor(size, options);
    }

    bool supportsSplitting() const override
    {
        return true;
    }

    c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store> &store,
                                            const std::vector<int> &ranks,
                                            const c10::intrusive_ptr<Options> &options) override
    {
        return make_part(store, ranks, options->group_name, options->timeout);
    }

    c10::intrusive_ptr<c10d::Backend> merge(const c10::intrusive_ptr<c10d::Store> &store,
                                            const c10::intrusive_ptr<Options> &options,
                                            const int &rank, const int &size) override
    {
        const WithoutGil without_gil;

        TORCH_CHECK_VALUE(rank < size, group_->label(), ": more than ", size,
                          " ranks have come to merge through this store");
        return c10::make_intrusive<Backend>(
            GroupParams{store, rank, size, options->group_name, {}, options->timeout});
    }

    bool supportsShrinking() const override
    {
        return true;
    }

    // The excluded ranks take no part, and may be dead.
    c10::intrusive_ptr<c10d::Backend> shrink(const std::vector<int64_t> &excluded, int flags,
                                             const c10::intrusive_ptr<Options> &options) override
    {
        constexpr int shrink_abort = 1; // torch.distributed.SHRINK_ABORT
        const std::set<int64_t> gone(excluded.begin(), excluded.end());
        const std::string prefix = c10::str("without ", c10::Join(" ", gone));
        std::vector<int> ranks(size_);

        std::iota(ranks.begin(), ranks.end(), 0);
        std::erase_if(ranks, [&](int rank) { return gone.contains(rank); });
        if (flags & shrink_abort)
            group_->abort();
        return make_part(c10::make_intrusive<c10d::PrefixStore>(prefix, params_.store), ranks,
                         params_.name + " " + prefix, options ? options->timeout : timeout_.load());
    }
#endif

private:
    // Null for a rank that is not listed.
    c10::intrusive_ptr<c10d::Backend> make_part(const c10::intrusive_ptr<c10d::Store> &store,
                                                const std::vector<int> &ranks,
                                                const std::string &name,
                                                Work::Timeout timeout) const
    {
        const WithoutGil without_gil;
        GroupParams part = {store, -1, static_cast<int>(ranks.size()), name, {}, timeout};

        TORCH_CHECK_VALUE(std::set(ranks.begin(), ranks.end()).size() == ranks.size(),
                          group_->label(), ": a rank is listed twice");
        for (const int rank : ranks) {
            TORCH_CHECK_VALUE(rank >= 0 && rank < size_, group_->label(), ": there is no rank ",
                              rank, " in a group of ", size_);
            if (rank == rank_)
                part.rank = static_cast<int>(part.global_ranks.size());
            part.global_ranks.push_back(params_.global_ranks.empty() ? rank
                                                                     : params_.global_ranks[rank]);
        }
        if (part.rank < 0)
            return nullptr;
        return c10::make_intrusive<Backend>(part);
    }

    using Fill = c10::function_ref<void(Plan &)>;

    template <typename CallOptions>
    Handle collective(Type type, const char *title, at::TensorList inputs,
                      const CallOptions &options, Fill fill)
    {
        bool blocking = false;

        // PyTorch 2.7 has the field in some of its options only.
        if constexpr (requires { options.asyncOp; })
            blocking = !options.asyncOp;
        return launch(make_plan(type, fill), type, title, inputs, options.timeout, blocking);
    }

    Handle message(Type type, const char *title, at::TensorList inputs, Fill fill)
    {
        return launch(make_plan(type, fill), type, title, inputs, kNoTimeout, false);
    }

    Plan make_plan(Type type, Fill fill)
    {
        const at::AutoDispatchBelowADInplaceOrView no_autograd;
        Plan plan(rank_, size_);

        try {
            fill(plan);
        } catch (const c10::ValueError &error) {
            tell_peers_of_refusal(type, error.msg().c_str());
            Failure{TUTTI_ERR_INVALID, error.msg()}.raise(group_->label());
        } catch (const std::exception &error) {
            tell_peers_of_refusal(type, error.what());
            throw;
        }
        return plan;
    }

    // Peers that were not refused would otherwise pair their call with this rank's next one.
    void tell_peers_of_refusal(Type type, const char *reason)
    {
        Failure expected;

        if (!c10d::isP2POp(type))
            group_->use(expected, [&](auto comm) { return tutti_comm_refuse(comm, reason); });
    }

    Handle launch(Plan plan, Type type, const char *title, at::TensorList inputs,
                  Work::Timeout timeout, bool blocking)
    {
        const bool is_large =
            !blocking && std::max(bytes_in(inputs), bytes_in(plan.results)) >= large_bytes;
        const auto work = make_work(std::move(plan), type, title, inputs, timeout);

        if (blocking)
            work->run();
        else
            work->run_in_background();
        if (is_large)
            group_->hand_over();
        return work;
    }

    c10::intrusive_ptr<Work> make_work(Plan plan, Type type, const char *title,
                                       at::TensorList inputs, Work::Timeout timeout)
    {
        // PyTorch names a backend only after making it, and not at all behind its debug wrapper.
        std::call_once(named_, [&] {
            recorded_as_ =
                recorder_.add_group(pg_uid_.empty() ? params_.name : pg_uid_, pg_desc_, params_);
        });
        const auto id =
            recorder_.record(*recorded_as_, title, c10d::isP2POp(type), inputs, plan.results,
                             timeout.count() > 0 ? timeout : timeout_.load());

        return c10::make_intrusive<Work>(group_, std::move(plan), type, title, inputs, timeout, id);
    }

    // From this size, an operation is worth waking the progress thread for.
    static constexpr size_t large_bytes = 32 << 10;

    const GroupParams params_;
    std::atomic<Work::Timeout> timeout_;
    FlightRecorder &recorder_ = FlightRecorder::instance();
    const std::shared_ptr<Group> group_;
    std::once_flag named_;
    FlightRecorder::Group *recorded_as_ = nullptr;
};

} // namespace tutti_torch
