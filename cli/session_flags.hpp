#pragma once

#include <string_view>

#include "troupe/session.hpp"

namespace CLI {
class App;
}

// Flags made from the table of session options.
namespace troupe::cli {

void add_session_flag(CLI::App& command, SessionOptions& session, std::string_view name);
// All that the command does not have yet.
void add_remaining_session_flags(CLI::App& command, SessionOptions& session);

}  // namespace troupe::cli
