#include "graph/onnx/load.hpp"

#include "base/error.hpp"
#include "base/mapped_file.hpp"

namespace troupe::core::onnx {

Model load_model(const std::filesystem::path& path) {
  const std::shared_ptr<MappedFile> file = MappedFile::open(path);
  // The folder of the path as given: in a Hugging Face cache, that of a link's target is no use.
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  try {
    if (path.extension() == ".onnxtxt") return parse_model_text(file->text(), folder);
    return parse_model(file, folder);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("cannot load {}: {}", path.string(), error.what()));
  }
}

}  // namespace troupe::core::onnx
