#pragma once

#include "cli/flags.hpp"

namespace troupe::cli {

// The context, the KV cache and speculation.
void add_engine(CLI::App& command, Arguments& arguments);

void add_generate(CLI::App& app, Arguments& arguments);
void add_chat(CLI::App& app, Arguments& arguments);

}  // namespace troupe::cli
