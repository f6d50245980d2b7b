#include "formats/checkpoint/gguf.hpp"
#include "tests/fuzz/checkpoint_fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace troupe::core;
  return fuzz(data, size, [](const std::shared_ptr<Buffer>& bytes) {
    static const ScratchFolder folder;
    const Gguf gguf(folder.write("m-00001-of-00002.gguf", bytes->text()));
    for (const std::string& key : gguf.keys()) gguf.value(key);
    take_every_tensor(gguf.tensors());
  });
}
