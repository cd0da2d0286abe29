// Each function checks one operation's tensors, and adds its Tutti call to a plan.
#pragma once

#include <algorithm>
#include <numeric>

#include "plan.hpp"

namespace tutti_torch::operations
{

// One block for each rank, end to end.
struct Blocks {
    std::vector<size_t> counts;
    std::vector<size_t> displs;

    explicit Blocks(std::vector<size_t> block_counts)
        : counts(std::move(block_counts)), displs(counts.size())
    {
        std::exclusive_scan(counts.begin(), counts.end(), displs.begin(), size_t{0});
    }

    bool are_even() const
    {
        return std::equal(counts.begin() + 1, counts.end(), counts.begin());
    }
};

inline Blocks blocks_of_list(const Plan &plan, const Tensors &tensors)
{
    std::vector<size_t> counts;

    TORCH_CHECK_VALUE(std::ssize(tensors) == plan.size, "a list holds ", tensors.size(),
                      " tensors, but the group has ", plan.size, " ranks");
    for (const at::Tensor &tensor : tensors) {
        check_tensor(tensor);
        counts.push_back(count_of(tensor));
    }
    return Blocks(std::move(counts));
}

// No splits mean equal ones.
inline Blocks blocks_of_rows(const Plan &plan, const at::Tensor &tensor,
                             std::vector<int64_t> splits)
{
    const int64_t rows = tensor.dim() > 0 ? tensor.size(0) : 1;
    const size_t row_count = rows > 0 ? count_of(tensor) / rows : 0;
    const auto fits = [rows](int64_t split) { return split >= 0 && split <= rows; };
    std::vector<size_t> counts(plan.size);

    if (splits.empty())
        splits.assign(plan.size, rows / plan.size);
    TORCH_CHECK_VALUE(std::ssize(splits) == plan.size &&
                          std::all_of(splits.begin(), splits.end(), fits) &&
                          std::reduce(splits.begin(), splits.end()) == rows,
                      "the splits ", c10::IntArrayRef(splits), " do not share a tensor's ", rows,
                      " rows among ", plan.size, " ranks");
    for (int rank = 0; rank < plan.size; rank++)
        counts[rank] = splits[rank] * row_count;
    return Blocks(std::move(counts));
}

inline void check_whole(const Plan &plan, const at::Tensor &whole, const at::Tensor &part)
{
    TORCH_CHECK_VALUE(whole.numel() == part.numel() * plan.size, plan.size, " ranks with ",
                      part.numel(), " elements each need a tensor of ", part.numel() * plan.size,
                      ", not of ", whole.numel());
}

inline void check_block(const Tensors &list, int rank, const at::Tensor &part)
{
    TORCH_CHECK_VALUE(list[rank].numel() == part.numel(), "the list's tensor for rank ", rank,
                      " has ", list[rank].numel(), " elements, where ", part.numel(),
                      " are needed");
}

inline void check_even_list(const Plan &plan, const Tensors &list, const at::Tensor &part)
{
    blocks_of_list(plan, list);
    for (int rank = 0; rank < plan.size; rank++)
        check_block(list, rank, part);
}

inline int checked_root(const Plan &plan, int64_t root)
{
    TORCH_CHECK_VALUE(root >= 0 && root < plan.size, "the root is ", root,
                      ", but the group's ranks are 0 to ", plan.size - 1);
    return static_cast<int>(root);
}

inline ptrdiff_t own_offset(const Plan &plan, const at::Tensor &part)
{
    return plan.rank * static_cast<ptrdiff_t>(part.nbytes());
}

inline at::Tensor premultiplied(const at::Tensor &plain, const c10d::ReduceOp &reduction)
{
    const auto factor = factor_of(reduction);

    return factor ? plain.mul(*factor) : plain;
}

inline void all_reduce(Plan &plan, const at::Tensor &tensor, const c10d::ReduceOp &reduction)
{
    const tutti_op_t op = op_of(reduction, tensor);
    const at::Tensor recv = plan.input_and_output(tensor);
    const at::Tensor send = premultiplied(recv, reduction);

    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_allreduce(comm, send.const_data_ptr(), recv.data_ptr(), count_of(recv),
                               type_of(recv), op, request);
    });
}

inline void reduce(Plan &plan, const at::Tensor &tensor, const c10d::ReduceOp &reduction, int root)
{
    const tutti_op_t op = op_of(reduction, tensor);
    const at::Tensor recv = plan.rank == root ? plan.input_and_output(tensor) : Plan::input(tensor);
    const at::Tensor send = premultiplied(recv, reduction);

    plan.results = {tensor};
    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_reduce(comm, send.const_data_ptr(), recv.data_ptr(), count_of(recv),
                            type_of(recv), op, root, request);
    });
}

inline void broadcast(Plan &plan, const at::Tensor &tensor, int root)
{
    const at::Tensor data = plan.rank == root ? Plan::input(tensor) : plan.output(tensor);

    plan.results = {tensor};
    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_broadcast(comm, data.const_data_ptr(), data.data_ptr(), count_of(data),
                               type_of(data), root, request);
    });
}

inline void all_gather_into_plain(Plan &plan, const at::Tensor &recv, const at::Tensor &input)
{
    check_tensor(input);
    check_whole(plan, recv, input);
    const at::Tensor send = Plan::input(input, recv, own_offset(plan, input));

    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_allgather(comm, send.const_data_ptr(), recv.data_ptr(), count_of(send),
                               type_of(send), request);
    });
}

inline void all_gather(Plan &plan, const at::Tensor &output, const at::Tensor &input)
{
    all_gather_into_plain(plan, plan.output(output), input);
}

inline void all_gather(Plan &plan, const Tensors &outputs, const at::Tensor &input)
{
    const Blocks blocks = blocks_of_list(plan, outputs);
    const at::Tensor recv = plan.joined_output(outputs);

    check_block(outputs, plan.rank, input);
    if (blocks.are_even())
        return all_gather_into_plain(plan, recv, input);
    const at::Tensor send = Plan::input(input, recv);

    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_allgatherv(comm, send.const_data_ptr(), recv.data_ptr(), blocks.counts.data(),
                                blocks.displs.data(), type_of(send), request);
    });
}

inline void reduce_scatter(Plan &plan, const at::Tensor &output, const at::Tensor &input,
                           const c10d::ReduceOp &reduction)
{
    const tutti_op_t op = op_of(reduction, output);
    const at::Tensor recv = plan.output(output);
    const at::Tensor send =
        premultiplied(Plan::input(input, recv, -own_offset(plan, recv)), reduction);

    check_whole(plan, input, output);
    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_reduce_scatter(comm, send.const_data_ptr(), recv.data_ptr(), count_of(recv),
                                    type_of(recv), op, request);
    });
}

inline void reduce_scatter(Plan &plan, const at::Tensor &output, const Tensors &inputs,
                           const c10d::ReduceOp &reduction)
{
    const Blocks blocks = blocks_of_list(plan, inputs);

    check_block(inputs, plan.rank, output);
    if (blocks.are_even())
        return reduce_scatter(plan, output, Plan::joined_input(inputs), reduction);
    const tutti_op_t op = op_of(reduction, output);
    const at::Tensor recv = plan.output(output);
    const at::Tensor send = premultiplied(Plan::input(Plan::joined_input(inputs), recv), reduction);

    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_reduce_scatterv(comm, send.const_data_ptr(), blocks.counts.data(),
                                     blocks.displs.data(), recv.data_ptr(), type_of(recv), op,
                                     request);
    });
}

// `outputs` matters on the root alone.
inline void gather(Plan &plan, const Tensors &outputs, const at::Tensor &input, int root)
{
    const at::Tensor send = Plan::input(input);
    at::Tensor recv;

    if (plan.rank == root) {
        check_even_list(plan, outputs, input);
        recv = plan.joined_output(outputs);
        check_same_dtype(recv, send);
    }
    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_gather(comm, send.const_data_ptr(), recv.defined() ? recv.data_ptr() : nullptr,
                            count_of(send), type_of(send), root, request);
    });
}

// `inputs` matters on the root alone.
inline void scatter(Plan &plan, const at::Tensor &output, const Tensors &inputs, int root)
{
    const at::Tensor recv = plan.output(output);
    Tensors sends;

    if (plan.rank == root) {
        check_even_list(plan, inputs, output);
        for (const at::Tensor &input : inputs)
            sends.push_back(Plan::input(input, recv));
    }
    plan.calls.emplace_back([=](auto comm, auto request) {
        std::vector<const void *> pointers(sends.size());

        std::transform(sends.begin(), sends.end(), pointers.begin(),
                       [](const at::Tensor &send) { return send.const_data_ptr(); });
        return tutti_scatter_buffers(comm, pointers.data(), recv.data_ptr(), count_of(recv),
                                     type_of(recv), root, request);
    });
}

// Always the `v` variant: this rank's blocks being even says nothing of the other ranks'.
inline void exchange(Plan &plan, const at::Tensor &recv, const Blocks &to, const at::Tensor &input,
                     const Blocks &from)
{
    const at::Tensor send = Plan::input(input, recv);

    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_alltoallv(comm, send.const_data_ptr(), from.counts.data(), from.displs.data(),
                               recv.data_ptr(), to.counts.data(), to.displs.data(), type_of(recv),
                               request);
    });
}

inline void all_to_all(Plan &plan, const at::Tensor &output, const std::vector<int64_t> &to_splits,
                       const at::Tensor &input, const std::vector<int64_t> &from_splits)
{
    const at::Tensor recv = plan.output(output);

    check_tensor(input);
    exchange(plan, recv, blocks_of_rows(plan, output, to_splits), input,
             blocks_of_rows(plan, input, from_splits));
}

inline void all_to_all(Plan &plan, const Tensors &outputs, const Tensors &inputs)
{
    const Blocks to = blocks_of_list(plan, outputs);
    const Blocks from = blocks_of_list(plan, inputs);

    exchange(plan, plan.joined_output(outputs), to, Plan::joined_input(inputs), from);
}

inline void send(Plan &plan, const at::Tensor &tensor, int peer, int tag)
{
    const at::Tensor data = Plan::input(tensor);

    plan.results = {tensor};
    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_send(comm, data.const_data_ptr(), count_of(data), type_of(data), peer, tag,
                          request);
    });
}

// A shorter message leaves the rest of the tensor as it was.
inline void recv_from_any(Plan &plan, const at::Tensor &tensor, int tag)
{
    TORCH_CHECK_VALUE(tag >= 0, "the tag is ", tag, "; allowed: 0 or more");
    const at::Tensor data = plan.input_and_output(tensor);
    const auto envelope = plan.envelope = std::make_shared<tutti_envelope_t>();

    envelope->struct_size = sizeof *envelope;
    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_recv_up_to(comm, data.data_ptr(), count_of(data), type_of(data),
                                TUTTI_ANY_PEER, tag, envelope.get(), request);
    });
}

inline void recv(Plan &plan, const at::Tensor &tensor, int peer, int tag)
{
    const at::Tensor data = plan.output(tensor);

    plan.calls.emplace_back([=](auto comm, auto request) {
        return tutti_recv(comm, data.data_ptr(), count_of(data), type_of(data), peer, tag, request);
    });
}

} // namespace tutti_torch::operations
