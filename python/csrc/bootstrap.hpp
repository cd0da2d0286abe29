// Makes a group's communicator.
#pragma once

#include <array>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "rendezvous.hpp"

namespace tutti_torch
{

// As tutti_comm_params_t takes it. PyTorch's default gives way to TUTTI_TIMEOUT.
inline double timeout_seconds(std::chrono::milliseconds timeout)
{
    return timeout == kBackendDefaultTimeout ? 0 : std::chrono::duration<double>(timeout).count();
}

inline std::string communicator_name(const GroupParams &group)
{
    constexpr size_t longest = 255;

    return ("torch group " + group.name).substr(0, longest);
}

// Tutti's allgather function. An exception cannot pass through Tutti, so it is kept.
struct StoreAllgather {
    Rendezvous rendezvous;
    std::exception_ptr error;

    static int call(const void *mine, void *all, size_t bytes, void *context) noexcept
    {
        auto *self = static_cast<StoreAllgather *>(context);

        try {
            self->rendezvous.allgather(mine, all, bytes);
            return 0;
        } catch (const std::exception &) {
            self->error = std::current_exception();
            return -1;
        }
    }
};

inline tutti_comm_t *create_communicator(const GroupParams &group)
{
    const std::array<const char *, 2> settings = {"TUTTI_PROGRESS_THREAD=1", nullptr};
    const std::string name = communicator_name(group);
    StoreAllgather allgather = {Rendezvous(group), nullptr};
    tutti_comm_params_t params = {};
    tutti_comm_t *comm = nullptr;
    Failure failure;

    params.struct_size = sizeof params;
    params.rank = group.rank;
    params.size = group.size;
    params.allgather = StoreAllgather::call;
    params.allgather_context = &allgather;
    params.name = name.c_str();
    params.settings = settings.data();
    params.timeout = timeout_seconds(group.timeout);
    failure.note(tutti_comm_create(&params, &comm));
    if (allgather.error)
        std::rethrow_exception(allgather.error);
    if (failure)
        failure.raise(group.label());
    return comm;
}

} // namespace tutti_torch
