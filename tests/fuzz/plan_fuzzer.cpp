#include "codec/plan_codec.hpp"
#include "graph/worker_needs.hpp"
#include "tests/fuzz/fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size, [](const std::shared_ptr<Buffer>& bytes) {
    const Tensor offered[] = {Tensor::zeros(kFloat32, {64, 64}), Tensor()};
    const Plan plan = decode_plan(bytes->bytes(), offered);
    weights_of(plan, wire(plan), 0);
  });
}
