#include "compute/kernels/packed_convolution.hpp"

#include <algorithm>

#include "base/rounding.hpp"
#include "compute/parallel.hpp"

namespace troupe::core {

void for_each_block(int64_t count, int64_t most, double cost_each,
                    FunctionRef<void(Interval)> body) {
  if (count <= most) return body({0, count});
  const int64_t threads = available_threads();
  int64_t blocks = divide_up(count, most);
  const bool fills_threads = blocks >= threads;
  if (fills_threads) blocks = std::min(count, round_up(blocks, threads));
  parallel_for(blocks, cost_each * count / blocks, [&](int64_t begin, int64_t end) {
    const auto run_blocks = [&] {
      for (int64_t block = begin; block < end; ++block)
        body({count * block / blocks, count * (block + 1) / blocks});
    };
    if (fills_threads)
      run_serially(run_blocks);
    else
      run_blocks();
  });
}

}  // namespace troupe::core
