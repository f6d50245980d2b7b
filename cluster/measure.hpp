#pragma once

#include "base/profiles.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {

// Times the product kernel on data in the cache and on weights in memory. Takes about 50 ms and
// 12 MB. Leaves `memory_bytes` at 0.
WorkerProfile measure_worker(ThreadPool& pool);

}  // namespace troupe::core
