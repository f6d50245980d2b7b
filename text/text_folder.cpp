#include "text/text_folder.hpp"

#include "base/error.hpp"

namespace troupe::core {

std::filesystem::path text_folder_of(const std::filesystem::path& model) {
  std::error_code failure;
  const bool is_folder = std::filesystem::is_directory(model, failure);
  if (failure) throw InputError("cannot open {}: {}", model.string(), failure.message());
  const auto has_tokenizer = [&](const std::filesystem::path& folder) {
    return std::filesystem::exists(folder / "tokenizer.json", failure);
  };
  if (is_folder) {
    if (has_tokenizer(model)) return model;
    throw InputError("there is no tokenizer.json in {}", model.string());
  }
  // Links are not followed: in Hugging Face's cache they lead out of the folder.
  for (const std::filesystem::path& folder : {model.parent_path(), model.parent_path() / ".."})
    if (has_tokenizer(folder)) return folder;
  throw InputError("there is no tokenizer.json beside {}, or one folder up", model.string());
}

}  // namespace troupe::core
