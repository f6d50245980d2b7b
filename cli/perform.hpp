#pragma once

#include <string>

#include "cli/commands.hpp"
#include "server/serve.hpp"

namespace troupe::cli {

// Exit statuses.
inline constexpr int kFailed = 1;
inline constexpr int kWrongUsage = 2;

// Finds the model, and hands over to the command of this name. Throws if that fails.
void perform(const std::string& command, Arguments& arguments, server::ServeOptions& serving);

}  // namespace troupe::cli
