#pragma once

#include "cli/flags.hpp"

namespace troupe::cli {

// How tokens are drawn.
void add_sampling(CLI::App& command, GenerateOptions& options);
// The context, the KV cache and speculation.
void add_engine(CLI::App& command, Arguments& arguments);

void add_generate(CLI::App& app, Arguments& arguments);

}  // namespace troupe::cli
