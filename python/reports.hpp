#pragma once

#include "python/bindings.hpp"
#include "python/lifetime.hpp"
#include "troupe/session.hpp"

namespace troupe::python {

// A session's or a generator's counts, laid out as in the file that `troupe run --report` writes.
template <class Counting>
py::dict report_of(const Counting& kept) {
  const Report report = without_gil([counting = kept.get()] { return counting->report(); });
  py::list workers;
  for (const Report::Worker& worker : report.workers) {
    py::dict row = py::cast(worker.counts);
    row["address"] = worker.address;
    workers.append(row);
  }
  return py::dict(py::arg("launcher") = report.launcher, py::arg("workers") = workers);
}

}  // namespace troupe::python
