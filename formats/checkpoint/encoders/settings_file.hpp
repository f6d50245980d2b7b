#pragma once

#include <filesystem>

#include "formats/checkpoint/config.hpp"
#include "formats/model_config.hpp"

namespace troupe::core {

// Gives `read` a file's settings, and names the file if that fails. One that is not there has none.
template <class Read>
auto with_settings_of(const std::filesystem::path& file, const Read& read) {
  try {
    return read(Config(read_config(file)));
  } catch (const Error& error) {
    throw error.within(file.filename().string());
  }
}

}  // namespace troupe::core
