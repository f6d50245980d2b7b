#pragma once

#include "cli/flags.hpp"
#include "server/serve.hpp"

namespace troupe::cli {

void add_serve(CLI::App& app, Arguments& arguments, server::ServeOptions& serving);

}  // namespace troupe::cli
