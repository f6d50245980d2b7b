#pragma once

#include <string>
#include <vector>

#include <pybind11/pybind11.h>

#include "troupe/value.hpp"

// Between NumPy's arrays and Troupe's values. What is not a plain array goes through
// troupe/_arrays.py.
namespace troupe::python {

ElementType element_type_named(const std::string& name);

// Borrows the elements where it can. Lists and numbers take the declared type, if there is one.
Value to_value(pybind11::handle object, const ValueType& declared = {});
// A copy, which later changes to the object do not reach.
Tensor to_constant(pybind11::handle object);

// Makes now, without the GIL, the copies that to_python() would have to.
void unshare(std::vector<Value>& values);
// Writable arrays that share their elements with nothing.
pybind11::list to_python(std::vector<Value> values);

}  // namespace troupe::python
