#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/child_process.hpp"

// A start command reaches a host: ssh, podman exec, docker exec or srun, each perhaps with flags of
// the user's; "local"; or any other program, in whose words {host} stands for the host.
namespace troupe::core {

Words split_words(std::string_view text);

// srun inside a Slurm allocation, and ssh elsewhere.
Words default_start_command();

// Throws an InputError for a name that could pass for an option, or mean something to a shell.
void check_host_name(const std::string& name);

// Runs `sh` on the host, reading standard input. So the one word that a remote login shell sees
// is "sh", whichever shell that is.
Words shell_on(const Words& start, const std::string& host);

// The name under which the network knows the host: ssh and Slurm both have aliases.
std::string name_to_dial(const Words& start, const std::string& host);

// The nodes of the Slurm allocation that this process is in; none outside one.
std::vector<std::string> slurm_hosts();

}  // namespace troupe::core
