#pragma once

#include <filesystem>
#include <string>

namespace troupe::core::hub {

struct Settings {
  std::string endpoint;  // without a slash at its end
  std::string token;     // empty if there is none
  std::filesystem::path cache;
  bool is_offline = false;
  bool shows_progress = true;

  // By the variables and defaults of the huggingface_hub library.
  static Settings from_environment();
};

}  // namespace troupe::core::hub
