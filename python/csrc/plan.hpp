// What one PyTorch call comes to: Tutti calls on plain memory, and the copies that follow them.
// A tensor is used where it lies if it can be, and through a contiguous copy if not.
#pragma once

#include <algorithm>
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

inline uintptr_t address_of(const at::Tensor &tensor)
{
    return reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
}

// Whether its bytes are its values, in order and aligned.
inline bool is_plain(const at::Tensor &tensor)
{
    return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg() &&
           !tensor._is_zerotensor() && address_of(tensor) % tutti_type_size(type_of(tensor)) == 0;
}

inline at::Tensor plain_copy(const at::Tensor &tensor)
{
    return at::empty(tensor.sizes(), tensor.options()).copy_(tensor);
}

// The memory of those outputs that are plain.
class Footprint
{
public:
    explicit Footprint(const Tensors &outputs)
    {
        for (const at::Tensor &output : outputs)
            if (output.numel() > 0 && is_plain(output))
                ranges_.emplace_back(address_of(output), address_of(output) + output.nbytes());
        std::ranges::sort(ranges_);
    }

    bool overlaps_itself() const
    {
        return std::ranges::adjacent_find(ranges_, [](const Range &left, const Range &right) {
                   return right.first < left.second;
               }) != ranges_.end();
    }

    // For a footprint that does not overlap itself.
    bool overlaps(const at::Tensor &plain) const
    {
        const auto next = std::ranges::upper_bound(ranges_, address_of(plain), {}, &Range::second);

        return next != ranges_.end() && next->first < address_of(plain) + plain.nbytes();
    }

private:
    using Range = std::pair<uintptr_t, uintptr_t>;

    c10::SmallVector<Range, 8> ranges_;
};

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

    // The same, apart from several outputs.
    static at::Tensor input(const at::Tensor &tensor, const Footprint &outputs)
    {
        const at::Tensor plain = input(tensor);

        return outputs.overlaps(plain) ? plain.clone() : plain;
    }

    // A plain tensor whose values end up in `tensor`.
    at::Tensor output(const at::Tensor &tensor)
    {
        check_tensor(tensor);
        results.push_back(tensor);
        return is_plain(tensor) ? writable(tensor) : staged_output(tensor);
    }

    // The same, starting with the values of `tensor`.
    at::Tensor input_and_output(const at::Tensor &tensor)
    {
        at::Tensor plain = output(tensor);

        if (!plain.is_same(tensor))
            plain.copy_(tensor);
        return plain;
    }

    // The same for a checked list. Of outputs that share memory, the last one wins.
    Tensors outputs(const Tensors &tensors)
    {
        const bool overlap = Footprint(tensors).overlaps_itself();
        Tensors plain = tensors;

        results.insert(results.end(), tensors.begin(), tensors.end());
        for (at::Tensor &tensor : plain)
            tensor = is_plain(tensor) && !overlap ? writable(tensor) : staged_output(tensor);
        return plain;
    }

    // Once the calls have ended.
    void copy_out() const
    {
        if (copies_.empty())
            return;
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
    // A tensor that is copied on write moves, which must happen before its address is taken.
    static at::Tensor writable(const at::Tensor &tensor)
    {
        tensor.mutable_data_ptr();
        return tensor;
    }

    at::Tensor staged_output(const at::Tensor &tensor)
    {
        TORCH_CHECK_VALUE(at::has_internal_overlap(tensor) != at::MemOverlap::Yes,
                          "elements of an output share memory, as after .expand(); clone it first");
        return copies_.emplace_back(tensor, at::empty(tensor.sizes(), tensor.options())).second;
    }

    std::vector<std::pair<at::Tensor, at::Tensor>> copies_;
};

} // namespace tutti_torch
