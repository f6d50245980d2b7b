#include <sstream>

#include "formats/npy.hpp"
#include "tests/fuzz/fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size, [](const std::shared_ptr<Buffer>& bytes) {
    std::ostringstream out;
    write_npy(out, parse_npy(bytes));
  });
}
