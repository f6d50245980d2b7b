#pragma once

#include <filesystem>

namespace troupe::core {

// The folder that has a model's tokenizer.json and the files that go with it: the one given or, for
// a file, its own or the one above. Throws if there is none.
std::filesystem::path text_folder_of(const std::filesystem::path& model);

}  // namespace troupe::core
