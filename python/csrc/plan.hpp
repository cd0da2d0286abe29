// What one PyTorch call comes to: Tutti calls on plain memory, and the copies that follow them.
// A tensor is used where it lies if it can be, and through a contiguous copy if not.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <ATen/MemoryOverlap.h>

#include "elements.hpp"

namespace tutti_torch
{

using Tensors = std::vector<at::Tensor>;

inline void check_on_cpu(const at::Tensor &tensor)
{
    TORCH_CHECK_VALUE(
        tensor.is_cpu(), "a tensor is on ", tensor.device(),
        ", but Tutti takes CPU tensors only; move it with .cpu(), or give each device "
        "its backend: init_process_group(\"cpu:tutti,cuda:nccl\")");
}

inline void check_tensor(const at::Tensor &tensor)
{
    check_on_cpu(tensor);
    TORCH_CHECK_VALUE(tensor.layout() == at::kStrided, "a tensor has the layout ", tensor.layout(),
                      "; only all_reduce takes sparse (COO) tensors, so use .to_dense()");
    TORCH_CHECK_VALUE(!tensor.is_quantized() && !tensor.is_nested(),
                      "quantized and nested tensors are not supported; pass their plain values");
    TORCH_CHECK_VALUE(tensor.numel() == 0 || tensor._is_zerotensor() || tensor.storage().data(),
                      "a tensor of shape ", tensor.sizes(), " has no memory behind it");
}

inline void check_same_dtype(const at::Tensor &one, const at::Tensor &other)
{
    TORCH_CHECK_VALUE(one.scalar_type() == other.scalar_type(),
                      "the tensors of a call need one dtype, not ", one.scalar_type(), " and ",
                      other.scalar_type());
}

// Whether its bytes are its values, in order.
inline bool is_plain(const at::Tensor &tensor)
{
    return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg() &&
           !tensor._is_zerotensor();
}

inline at::Tensor plain_copy(const at::Tensor &tensor)
{
    return at::empty(tensor.sizes(), tensor.options()).copy_(tensor);
}

inline uintptr_t address_of(const at::Tensor &tensor)
{
    return reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
}

class Plan
{
public:
    using Call = std::function<tutti_status_t(tutti_comm_t *, tutti_request_t **)>;

    Plan(int rank, int size) : rank(rank), size(size)
    {
    }

    const int rank;
    const int size;
    std::vector<Call> calls; // each holds its tensors
    Tensors results;
    std::shared_ptr<tutti_envelope_t> envelope; // of a receive from any source

    // A plain tensor with these values.
    static at::Tensor input(const at::Tensor &tensor)
    {
        check_tensor(tensor);
        return is_plain(tensor) ? tensor : plain_copy(tensor);
    }

    // The same, apart from the plain tensor `output`, unless it is in place at that byte offset.
    static at::Tensor input(const at::Tensor &tensor, const at::Tensor &output,
                            std::optional<ptrdiff_t> in_place = std::nullopt)
    {
        const at::Tensor plain = input(tensor);
        const uintptr_t from = address_of(plain);
        const uintptr_t to = address_of(output);
        const bool overlaps = from < to + output.nbytes() && to < from + plain.nbytes();

        check_same_dtype(tensor, output);
        return overlaps && in_place != static_cast<ptrdiff_t>(from - to) ? plain.clone() : plain;
    }

    // The tensors end to end, in new memory.
    static at::Tensor joined_input(const Tensors &tensors)
    {
        return join(tensors,
                    [](const at::Tensor &tensor, const at::Tensor &part) { part.copy_(tensor); });
    }

    // A plain tensor whose values end up in `tensor`.
    at::Tensor output(const at::Tensor &tensor)
    {
        check_tensor(tensor);
        results.push_back(tensor);
        if (is_plain(tensor))
            return tensor;
        at::Tensor staged = at::empty(tensor.sizes(), tensor.options());
        copy_later(tensor, staged);
        return staged;
    }

    // The same, starting with the values of `tensor`.
    at::Tensor input_and_output(const at::Tensor &tensor)
    {
        at::Tensor plain = output(tensor);

        if (!plain.is_same(tensor))
            plain.copy_(tensor);
        return plain;
    }

    // New memory whose consecutive parts end up in `tensors`.
    at::Tensor joined_output(const Tensors &tensors)
    {
        return join(tensors, [this](const at::Tensor &tensor, const at::Tensor &part) {
            results.push_back(tensor);
            copy_later(tensor, part);
        });
    }

    // Once the calls have ended.
    void copy_out() const
    {
        const at::AutoDispatchBelowADInplaceOrView no_autograd;

        for (const auto &[tensor, staged] : copies_)
            tensor.copy_(staged);
    }

    // A Work can live long, and staging memory should not.
    void release_buffers()
    {
        calls.clear();
        copies_.clear();
    }

private:
    void copy_later(const at::Tensor &tensor, const at::Tensor &staged)
    {
        TORCH_CHECK_VALUE(at::has_internal_overlap(tensor) != at::MemOverlap::Yes,
                          "elements of an output share memory, as after .expand(); clone it first");
        copies_.emplace_back(tensor, staged);
    }

    template <typename Visit> static at::Tensor join(const Tensors &tensors, const Visit &visit)
    {
        int64_t elements = 0;

        for (const at::Tensor &tensor : tensors) {
            check_tensor(tensor);
            check_same_dtype(tensors.front(), tensor);
            elements += tensor.numel();
        }
        at::Tensor joined = at::empty({elements}, tensors.front().options());
        int64_t offset = 0;

        for (const at::Tensor &tensor : tensors) {
            visit(tensor, joined.narrow(0, offset, tensor.numel()).view(tensor.sizes()));
            offset += tensor.numel();
        }
        return joined;
    }

    std::vector<std::pair<at::Tensor, at::Tensor>> copies_;
};

} // namespace tutti_torch
