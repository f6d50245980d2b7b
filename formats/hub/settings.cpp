#include "formats/hub/settings.hpp"

#include <cctype>
#include <fstream>
#include <optional>

#include <pwd.h>
#include <unistd.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/strings.hpp"

namespace troupe::core::hub {
namespace {

namespace fs = std::filesystem;

// The first of them that is set and not empty.
std::optional<std::string> variable(std::initializer_list<const char*> names) {
  for (const char* name : names)
    if (std::optional<std::string> value = environment_variable(name)) return value;
  return std::nullopt;
}

bool is_switched_on(std::initializer_list<const char*> names) {
  const std::string value = ascii_lower_case(variable(names).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

fs::path with_home_for_tilde(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  if (const auto home = variable({"HOME"})) return *home + path.substr(1);
  if (const passwd* user = getpwuid(getuid())) return user->pw_dir + path.substr(1);
  throw InputError("there is no home folder for the hub's cache\n  hint: set HF_HOME");
}

std::string read_token(const fs::path& file) {
  std::string token = variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"}).value_or("");
  if (token.empty()) std::getline(std::ifstream(file), token, '\0');
  // No token has other characters, and a line break would end its header.
  std::erase_if(token, [](unsigned char letter) { return std::isgraph(letter) == 0; });
  return token;
}

}  // namespace

Settings Settings::from_environment() {
  const std::string caches = variable({"XDG_CACHE_HOME"}).value_or("~/.cache");
  const std::string home = variable({"HF_HOME"}).value_or(caches + "/huggingface");
  const std::string cache =
      variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}).value_or(home + "/hub");
  const std::string token_file = variable({"HF_TOKEN_PATH"}).value_or(home + "/token");
  std::string endpoint = variable({"HF_ENDPOINT"}).value_or("https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {.endpoint = endpoint,
          .token = read_token(with_home_for_tilde(token_file)),
          .cache = fs::absolute(with_home_for_tilde(cache)),
          .is_offline = is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}),
          .shows_progress = !is_switched_on({"HF_HUB_DISABLE_PROGRESS_BARS"})};
}

}  // namespace troupe::core::hub
