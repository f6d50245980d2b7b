#include "formats/onnx/load.hpp"

#include "base/error.hpp"
#include "graph/model_file.hpp"

namespace troupe::core::onnx {

Model load_model(const std::filesystem::path& path, const FetchData& fetch) {
  const auto file = std::make_shared<ModelFile>(path);
  try {
    Model model = file->read_unchanged([&] {
      Model parsed = path.extension() == ".onnxtxt" ? parse_model_text(file->text(), path)
                                                    : parse_model(file, path, fetch);
      file->add_rest_to_outline();
      return parsed;
    });
    model.files.insert(model.files.begin(), file->path());
    return model;
  } catch (const Error& error) {
    throw error.within("cannot load " + path.string());
  }
}

}  // namespace troupe::core::onnx
