// An input that starts with a brace is an index, whose folder has the shard "one". Any other is a
// whole file.

#include "formats/checkpoint/safetensors.hpp"
#include "tests/fuzz/checkpoint_fuzzing.hpp"
#include "tests/support/checkpoint_files.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size, [](const std::shared_ptr<Buffer>& bytes) {
    static const ScratchFolder folder;
    static const std::filesystem::path shard =
        folder.write("one", safetensors_bytes({{"w", "F16", {1, 2}, "1234"}}));
    const bool is_index = bytes->text().starts_with('{');
    const auto file = folder.write(is_index ? "model.safetensors.index.json" : "m", bytes->text());
    take_every_tensor(read_safetensors(is_index ? folder.path() : file));
  });
}
