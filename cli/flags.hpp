#pragma once

#include "api/session_options.hpp"
#include "cli/commands.hpp"

namespace CLI {
class App;
}

// The flags that several commands share.
namespace troupe::cli {

using core::kMostThreads;
constexpr int64_t kMostTokens = 1 << 29;

void add_model(CLI::App& command, Arguments& arguments);    // MODEL and --shape
void add_records(CLI::App& command, Arguments& arguments);  // --report and --trace
void add_inputs(CLI::App& command, Arguments& arguments);
void add_timeout(CLI::App& command, Arguments& arguments);
void add_resources(CLI::App& command, Arguments& arguments);  // --threads and --cache
void add_where(CLI::App& command, Arguments& arguments);      // with the resources

}  // namespace troupe::cli
