// Each function checks one operation's tensors, and adds its Tutti call to a plan.
#pragma once

#include <algorithm>

#include "blocks.hpp"

namespace tutti_torch::operations
{

inline void check_list(const Plan &plan, const Tensors &list, const at::Tensor &other)
{
    TORCH_CHECK_VALUE(std::ssize(list) == plan.size, "a list holds ", list.size(),
                      " tensors, but the group has ", plan.size, " ranks");
    for (const at::Tensor &tensor : list) {
        check_tensor(tensor);
        check_same_dtype(tensor, other);
    }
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
    check_list(plan, list, part);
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
    at::Tensor recv = plan.input_and_output(tensor);
    at::Tensor send = premultiplied(recv, reduction);

    plan.calls.emplace_back(
        [op, send = std::move(send), recv = std::move(recv)](auto comm, auto request) {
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

// This rank's part of a gather into `recv`.
inline at::Tensor own_input(const Plan &plan, const at::Tensor &input, const Tensors &recv)
{
    const at::Tensor plain = Plan::input(input);

    return address_of(plain) == address_of(recv[plan.rank]) ? plain
                                                            : Plan::input(plain, Footprint(recv));
}

// Tensors too take the `v` variants, since another rank may pass a list to the same call.
inline void all_gather(Plan &plan, Blocks recv, const at::Tensor &send)
{
    plan.calls.emplace_back([send, recv = std::move(recv)](auto comm, auto request) {
        return tutti_allgatherv(comm, send.const_data_ptr(), recv.base, recv.counts.data(),
                                recv.displs.data(), type_of(send), request);
    });
}

inline void all_gather(Plan &plan, const at::Tensor &output, const at::Tensor &input)
{
    const at::Tensor recv = plan.output(output);

    check_tensor(input);
    check_whole(plan, recv, input);
    all_gather(plan, Blocks::even(recv, plan.size),
               Plan::input(input, recv, own_offset(plan, input)));
}

inline void all_gather(Plan &plan, const Tensors &outputs, const at::Tensor &input)
{
    check_list(plan, outputs, input);
    check_block(outputs, plan.rank, input);
    const Tensors recv = plan.outputs(outputs);

    all_gather(plan, Blocks::of_list(recv), own_input(plan, input, recv));
}

inline void reduce_scatter(Plan &plan, const at::Tensor &recv, Blocks send, tutti_op_t op)
{
    plan.calls.emplace_back([recv, op, send = std::move(send)](auto comm, auto request) {
        return tutti_reduce_scatterv(comm, send.base, send.counts.data(), send.displs.data(),
                                     recv.data_ptr(), type_of(recv), op, request);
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
    reduce_scatter(plan, recv, Blocks::even(send, plan.size), op);
}

inline void reduce_scatter(Plan &plan, const at::Tensor &output, const Tensors &inputs,
                           const c10d::ReduceOp &reduction)
{
    check_list(plan, inputs, output);
    check_block(inputs, plan.rank, output);
    const tutti_op_t op = op_of(reduction, output);
    const at::Tensor recv = plan.output(output);
    Tensors send(plan.size);

    for (int rank = 0; rank < plan.size; rank++) {
        const auto in_place = rank == plan.rank ? std::optional<ptrdiff_t>(0) : std::nullopt;

        send[rank] = premultiplied(Plan::input(inputs[rank], recv, in_place), reduction);
    }
    reduce_scatter(plan, recv, Blocks::of_list(std::move(send)), op);
}

// `outputs` matters on the root alone.
inline void gather(Plan &plan, const Tensors &outputs, const at::Tensor &input, int root)
{
    at::Tensor send = Plan::input(input);
    Blocks recv;

    if (plan.rank == root) {
        check_even_list(plan, outputs, input);
        recv = Blocks::of_list(plan.outputs(outputs));
        send = own_input(plan, send, recv.tensors);
    }
    plan.calls.emplace_back([send, root, recv = std::move(recv)](auto comm, auto request) {
        return tutti_gatherv(comm, send.const_data_ptr(), count_of(send), recv.base,
                             recv.counts.data(), recv.displs.data(), type_of(send), root, request);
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
inline void all_to_all(Plan &plan, Blocks recv, Blocks send)
{
    plan.calls.emplace_back(
        [recv = std::move(recv), send = std::move(send)](auto comm, auto request) {
            return tutti_alltoallv(comm, send.base, send.counts.data(), send.displs.data(),
                                   recv.base, recv.counts.data(), recv.displs.data(),
                                   type_of(recv.tensors[0]), request);
        });
}

inline void all_to_all(Plan &plan, const at::Tensor &output, const std::vector<int64_t> &to_splits,
                       const at::Tensor &input, const std::vector<int64_t> &from_splits)
{
    const at::Tensor recv = plan.output(output);
    const at::Tensor send = Plan::input(input, recv);

    all_to_all(plan, Blocks::of_rows(recv, plan.size, to_splits),
               Blocks::of_rows(send, plan.size, from_splits));
}

inline void all_to_all(Plan &plan, const Tensors &outputs, const Tensors &inputs)
{
    TORCH_CHECK_VALUE(!outputs.empty(), "the list of outputs is empty");
    check_list(plan, outputs, outputs[0]);
    check_list(plan, inputs, outputs[0]);
    const Tensors recv = plan.outputs(outputs);
    const Footprint written(recv);
    Tensors send(plan.size);

    for (int rank = 0; rank < plan.size; rank++)
        send[rank] = Plan::input(inputs[rank], written);
    all_to_all(plan, Blocks::of_list(recv), Blocks::of_list(std::move(send)));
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
