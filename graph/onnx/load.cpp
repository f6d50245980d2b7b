#include "graph/onnx/load.hpp"

#include "base/error.hpp"
#include "base/mapped_file.hpp"
#include "graph/onnx/external_data.hpp"

namespace troupe::core::onnx {

Model load_model(const std::filesystem::path& path) {
  const std::shared_ptr<MappedFile> file = MappedFile::open(path);
  const std::filesystem::path folder = ExternalData::folder_of(path);
  try {
    if (path.extension() == ".onnxtxt") return parse_model_text(file->text(), folder);
    return parse_model(file, folder);
  } catch (const Error& error) {
    throw error.within("cannot load " + path.string());
  }
}

}  // namespace troupe::core::onnx
