// One block for each rank, as Tutti's `v` calls take them. All tensors here are plain.
#pragma once

#include <numeric>

#include "plan.hpp"

namespace tutti_torch
{

struct Blocks {
    Tensors tensors; // they hold the memory
    void *base = nullptr;
    c10::SmallVector<size_t, 8> counts;
    c10::SmallVector<size_t, 8> displs;

    // Displacements count from the lowest address, so each tensor is used where it lies.
    static Blocks of_list(Tensors list)
    {
        const size_t unit = tutti_type_size(type_of(list.front()));
        uintptr_t lowest = UINTPTR_MAX;
        Blocks blocks;

        for (const at::Tensor &tensor : list)
            if (tensor.numel() > 0)
                lowest = std::min(lowest, address_of(tensor));
        for (const at::Tensor &tensor : list) {
            blocks.counts.push_back(count_of(tensor));
            blocks.displs.push_back(tensor.numel() > 0 ? (address_of(tensor) - lowest) / unit : 0);
        }
        blocks.base = lowest == UINTPTR_MAX ? nullptr : reinterpret_cast<void *>(lowest);
        blocks.tensors = std::move(list);
        return blocks;
    }

    static Blocks even(const at::Tensor &whole, int ranks)
    {
        Blocks blocks;

        blocks.counts.assign(ranks, count_of(whole) / ranks);
        blocks.lay_out_in(whole);
        return blocks;
    }

    // No splits mean equal ones.
    static Blocks of_rows(const at::Tensor &whole, int ranks, std::vector<int64_t> splits)
    {
        const int64_t rows = whole.dim() > 0 ? whole.size(0) : 1;
        const size_t row_count = rows > 0 ? count_of(whole) / rows : 0;
        const auto fits = [rows](int64_t split) { return split >= 0 && split <= rows; };
        Blocks blocks;

        if (splits.empty())
            splits.assign(ranks, rows / ranks);
        TORCH_CHECK_VALUE(std::ssize(splits) == ranks &&
                              std::all_of(splits.begin(), splits.end(), fits) &&
                              std::reduce(splits.begin(), splits.end()) == rows,
                          "the splits ", c10::IntArrayRef(splits), " do not share a tensor's ",
                          rows, " rows among ", ranks, " ranks");
        for (const int64_t split : splits)
            blocks.counts.push_back(split * row_count);
        blocks.lay_out_in(whole);
        return blocks;
    }

private:
    void lay_out_in(const at::Tensor &whole)
    {
        tensors = {whole};
        base = reinterpret_cast<void *>(address_of(whole));
        displs.resize(counts.size());
        std::exclusive_scan(counts.begin(), counts.end(), displs.begin(), size_t{0});
    }
};

} // namespace tutti_torch
