// The extension's one translation unit: each further one would parse PyTorch's headers again.
#include <pybind11/chrono.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>
#include <torch/version.h>

#include "backend.hpp"

namespace tutti_torch
{

static c10::intrusive_ptr<c10d::Backend> create(const c10::intrusive_ptr<c10d::Store> &store,
                                                int rank, int size, const std::string &name,
                                                const std::vector<uint64_t> &global_ranks,
                                                std::chrono::milliseconds timeout)
{
    const WithoutGil without_gil;

    return c10::make_intrusive<Backend>(
        GroupParams{store, rank, size, name, global_ranks, timeout});
}

} // namespace tutti_torch

PYBIND11_MODULE(_backend, module)
{
    module.attr("torch_version") = TORCH_VERSION;
#if TUTTI_TORCH_IS_2_13_OR_NEWER
    using tutti_torch::Backend;
    pybind11::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module,
                                                                          "ProcessGroupTutti")
        .def_property_readonly("options", &Backend::getBackendOptions);
    // pybind11 would search for this class in vain on every call.
    using tutti_torch::Work;
    const pybind11::class_<Work, c10d::Work, c10::intrusive_ptr<Work>> work(module, "Work");
    // Without a class for it, `mem_allocator` could not be read.
    using tutti_torch::Allocator;
    const pybind11::class_<Allocator, std::shared_ptr<Allocator>> allocator(module, "Allocator");
#endif
    module.def("create", tutti_torch::create);
    module.def("watch_interrupts", tutti_torch::Interrupt::watch);
    module.def("answer_interrupt", tutti_torch::Interrupt::answer);
    module.def("recorded_groups", [] { return tutti_torch::FlightRecorder::instance().groups(); });
    module.def("recorded_entries", [](bool with_frames) {
        return tutti_torch::FlightRecorder::instance().entries(with_frames);
    });
    module.def("close_all", tutti_torch::Group::close_all);
}
