#pragma once

#include <optional>
#include <string>

// What a process finds around it.
namespace troupe::core {

// One that is empty counts as not set.
std::optional<std::string> environment_variable(const char* name);

// Equal for all processes under one running kernel, containers included.
std::optional<std::string> boot_id();

}  // namespace troupe::core
