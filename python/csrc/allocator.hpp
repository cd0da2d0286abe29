// Tensors in memory from tutti_alloc, which ranks of one host read in place. It belongs to no
// group, so a tensor may outlive them all.
#pragma once

#include <memory>

#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <tutti.h>

namespace tutti_torch
{

class Allocator final : public c10::Allocator
{
public:
    static const std::shared_ptr<Allocator> &instance()
    {
        // Never destroyed: a storage keeps a plain pointer to its allocator.
        static const auto *const only = new std::shared_ptr<Allocator>(new Allocator);

        return *only;
    }

    c10::DataPtr allocate(size_t bytes) override
    {
        void *memory = nullptr;

        TORCH_CHECK_WITH(OutOfMemoryError, bytes == 0 || tutti_alloc(bytes, &memory) == TUTTI_OK,
                         "Tutti: ", tutti_last_error());
        return {memory, memory, release, at::kCPU};
    }

    c10::DeleterFnPtr raw_deleter() const override
    {
        return release;
    }

    void copy_data(void *to, const void *from, size_t bytes) const override
    {
        default_copy_data(to, from, bytes);
    }

private:
    static void release(void *memory)
    {
        if (memory && tutti_free(memory) != TUTTI_OK)
            LOG(WARNING) << "Tutti: " << tutti_last_error();
    }
};

inline at::Tensor allocate_tensor(int64_t elements, const at::TensorOptions &options)
{
    const at::ScalarType dtype = c10::typeMetaToScalarType(options.dtype());

    TORCH_CHECK_VALUE(options.device().is_cpu(), "Tutti: it allocates CPU tensors only, not on ",
                      options.device());
    TORCH_CHECK_VALUE(options.layout() == at::kStrided && !c10::isQIntType(dtype),
                      "Tutti: it allocates no sparse or quantized tensors");
    TORCH_CHECK_VALUE(elements >= 0, "Tutti: the size is ", elements, "; allowed: 0 or more");
    return at::detail::empty_generic({elements}, Allocator::instance().get(),
                                     c10::DispatchKeySet(c10::DispatchKey::CPU), dtype,
                                     std::nullopt);
}

} // namespace tutti_torch
