#include "cluster/hosts/start_command.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "base/error.hpp"

namespace troupe::core {
namespace {

constexpr std::string_view kHostPlaceholder = "{host}";

const char* slurm_node_list() {
  return std::getenv("SLURM_JOB_NODELIST");
}

Words followed_by(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// Empty for a command that places the host itself, and so gets no flags added.
std::string known_program(const Words& start) {
  for (const std::string& word : start)
    if (word.find(kHostPlaceholder) != std::string::npos) return {};
  return std::filesystem::path(start[0]).filename();
}

Words with_host_filled_in(Words words, const std::string& host) {
  for (std::string& word : words)
    for (size_t at = 0; (at = word.find(kHostPlaceholder, at)) != std::string::npos;
         at += host.size())
      word.replace(at, kHostPlaceholder.size(), host);
  return words;
}

// The word that follows `label` at the start of a line of the command's output.
std::optional<std::string> setting_from(const Words& command, std::string_view label) {
  for (const std::string& line : output_of(command).value_or(Words())) {
    const size_t first = line.find_first_not_of(' ');
    if (first == std::string::npos || line.compare(first, label.size(), label) != 0) continue;
    const Words rest = split_words(line.substr(first + label.size()));
    if (!rest.empty()) return rest[0];
  }
  return std::nullopt;
}

}  // namespace

Words split_words(std::string_view text) {
  std::istringstream stream{std::string(text)};
  return {std::istream_iterator<std::string>(stream), {}};
}

Words default_start_command() {
  return {slurm_node_list() != nullptr ? "srun" : "ssh"};
}

void check_host_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) || std::string_view("._-@:").find(letter) != std::string::npos;
  };
  if (name.empty() || name.starts_with('-') || name.find("@-") != std::string::npos ||
      !std::ranges::all_of(name, is_plain))
    throw InputError(
        "\"{}\" is not a host name, which has letters, digits and ._-@: and starts with no dash",
        name);
}

Words shell_on(const Words& start, const std::string& host) {
  const std::string program = known_program(start);
  if (program.empty()) return followed_by(with_host_filled_in(start, host), {"sh"});
  if (program == "local") return {"sh"};
  if (program == "ssh")
    return followed_by(start,
                       {"-T", "-oBatchMode=yes", "-oServerAliveInterval=15", "--", host, "sh"});
  if (program == "podman" || program == "docker")
    return followed_by(start, {"--interactive", "--", host, "sh"});
  // Under --export=NONE, which steps inherit from their batch job, there is no PATH to search.
  if (program == "srun")
    return followed_by(start, {"--nodes=1", "--ntasks=1", "--overlap", "--cpu-bind=none", "--quiet",
                               "--no-kill", "--nodelist=" + host, "/bin/sh"});
  return followed_by(start, {host, "sh"});
}

std::string name_to_dial(const Words& start, const std::string& host) {
  const std::string program = known_program(start);
  std::optional<std::string> name;
  if (program == "ssh")
    name = setting_from(followed_by(start, {"-T", "-G", "--", host}), "hostname ");
  if (program == "srun") name = setting_from({"scontrol", "show", "node", host}, "NodeAddr=");
  return name.value_or(host.substr(host.rfind('@') + 1));
}

std::vector<std::string> slurm_hosts() {
  const char* list = slurm_node_list();
  if (list == nullptr) return {};
  std::optional<Words> hosts = output_of({"scontrol", "show", "hostnames", list});
  if (!hosts) throw ClusterError("scontrol cannot list the hosts of the allocation {}", list);
  return std::move(*hosts);
}

}  // namespace troupe::core
