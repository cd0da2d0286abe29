// all_reduce of a sparse tensor, as DDP needs for sparse embeddings: every rank gathers all the
// entries, and adds up those with one index.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "errors.hpp"
#include "plan.hpp"

namespace tutti_torch
{

inline void check_sparse_sum(const at::Tensor &tensor, const c10d::ReduceOp &reduction)
{
    check_on_cpu(tensor);
    TORCH_CHECK_VALUE(reduction.op_ == c10d::ReduceOp::SUM, "sparse tensors take only SUM");
    op_of(reduction, tensor);
}

// Each rank's `mine`, of rows[rank] rows, end to end.
inline at::Tensor gather_rows(c10d::Backend &backend, const at::Tensor &mine,
                              const std::vector<int64_t> &rows)
{
    std::vector<int64_t> shape = mine.sizes().vec();
    c10d::AllgatherOptions blocking;

    shape[0] = std::reduce(rows.begin(), rows.end());
    blocking.asyncOp = false;
    at::Tensor all = at::empty(shape, mine.options());
    std::vector<Tensors> outputs = {all.split_with_sizes(rows)};
    Tensors inputs = {mine};

    backend.allgather(outputs, inputs, blocking)->wait();
    return all;
}

// Each rank's number of entries. Indices from a tensor of another shape could lie outside this one.
inline std::vector<int64_t> gather_entry_counts(c10d::Backend &backend, const at::Tensor &mine)
{
    std::vector<int64_t> header = mine.sizes().vec();
    std::vector<int64_t> counts;

    header.push_back(mine.sparse_dim());
    header.push_back(mine._nnz());
    const std::vector<int64_t> lengths(backend.getSize(), std::ssize(header));
    const at::Tensor headers = gather_rows(backend, at::tensor(header), lengths);

    for (int rank = 0; rank < backend.getSize(); rank++) {
        const auto *values = headers.const_data_ptr<int64_t>() + rank * header.size();

        TORCH_CHECK_WITH(DistBackendError, std::equal(header.begin(), header.end() - 1, values),
                         "Tutti: the sparse tensors of rank ", rank, " and rank ",
                         backend.getRank(), " differ in shape");
        counts.push_back(values[header.size() - 1]);
    }
    return counts;
}

inline std::span<const int64_t> index_of(const int64_t *indices, size_t dimensions, int64_t entry)
{
    return {indices + entry * dimensions, dimensions};
}

// The entries by rising index, and by rank within one. Each rank's are sorted already.
inline std::vector<int64_t> merged_order(const at::Tensor &indices,
                                         const std::vector<int64_t> &counts)
{
    const auto *data = indices.const_data_ptr<int64_t>();
    const size_t dimensions = indices.size(1);
    const auto precedes = [=](int64_t left, int64_t right) {
        return std::ranges::lexicographical_compare(index_of(data, dimensions, left),
                                                    index_of(data, dimensions, right));
    };
    std::vector<int64_t> order(indices.size(0));
    std::vector<int64_t> starts(counts.size() + 1);

    std::iota(order.begin(), order.end(), 0);
    std::inclusive_scan(counts.begin(), counts.end(), starts.begin() + 1);
    for (size_t width = 1; width < counts.size(); width *= 2)
        for (size_t rank = 0; rank + width < counts.size(); rank += 2 * width)
            std::inplace_merge(order.begin() + starts[rank], order.begin() + starts[rank + width],
                               order.begin() + starts[std::min(rank + 2 * width, counts.size())],
                               precedes);
    return order;
}

// The same as coalesce(), which would sort the entries again. `indices` has a row for each entry.
inline at::Tensor add_up(const at::Tensor &indices, const at::Tensor &values,
                         const std::vector<int64_t> &order, const at::Tensor &like)
{
    const at::Tensor sum_indices = at::empty_like(indices);
    const at::Tensor sum_values = at::empty_like(values);
    const size_t dimensions = indices.size(1);
    const size_t row_bytes = order.empty() ? 0 : values.nbytes() / order.size();
    const tutti_type_t type = type_of(values);
    const size_t row_count = row_bytes / tutti_type_size(type);
    const tutti_op_t op = op_of(c10d::ReduceOp::SUM, values);
    const auto *all_indices = indices.const_data_ptr<int64_t>();
    const auto *all_rows = static_cast<const char *>(values.const_data_ptr());
    auto *kept_indices = sum_indices.mutable_data_ptr<int64_t>();
    auto *kept_rows = static_cast<char *>(sum_values.mutable_data_ptr());
    int64_t kept = 0;
    Failure failure;

    for (const int64_t entry : order) {
        const auto index = index_of(all_indices, dimensions, entry);
        const char *row = all_rows + entry * row_bytes;

        if (kept > 0 && std::ranges::equal(index, index_of(kept_indices, dimensions, kept - 1))) {
            char *sum = kept_rows + (kept - 1) * row_bytes;

            failure.note(tutti_reduce_local(sum, sum, row, row_count, type, op));
        } else {
            std::ranges::copy(index, kept_indices + kept * dimensions);
            std::copy_n(row, row_bytes, kept_rows + kept++ * row_bytes);
        }
    }
    if (failure)
        failure.raise("Tutti");
    return at::_sparse_coo_tensor_unsafe(sum_indices.narrow(0, 0, kept).t().contiguous(),
                                         sum_values.narrow(0, 0, kept), like.sizes(),
                                         like.options())
        ._coalesced_(true);
}

// Blocks: the size of each gather comes from the one before.
inline void sum_sparse(c10d::Backend &backend, const at::Tensor &tensor)
{
    const at::NoGradGuard no_grad;
    const at::Tensor mine = tensor.coalesce();
    const std::vector<int64_t> counts = gather_entry_counts(backend, mine);
    const at::Tensor indices = gather_rows(backend, mine.indices().t(), counts);
    const at::Tensor values = gather_rows(backend, mine.values(), counts);

    tensor.copy_(add_up(indices, values, merged_order(indices, counts), mine));
}

} // namespace tutti_torch
