#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

// The parts of troupe._core. troupe/_core.pyi describes them.
namespace troupe::python {

namespace py = pybind11;

void bind_model(py::module_& module);
void bind_session(py::module_& module);
void bind_generator(py::module_& module);
void bind_tokenizer(py::module_& module);
void bind_operators(py::module_& module);

}  // namespace troupe::python
