#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "troupe/generator.hpp"

namespace troupe::server {

struct NamedModel {
  std::string name;
  std::filesystem::path file;
};

struct ServeOptions {
  std::string listen = "127.0.0.1:8000";
  std::filesystem::path token_file;
  std::filesystem::path tls_cert;
  std::filesystem::path tls_key;
  bool insecure = false;
  std::vector<std::string> allowed_hosts;
  uint64_t max_body = 64 << 20;
  std::optional<int> concurrency;
  int queue = 64;
  double timeout_seconds = 300;

  // Every accepted request has been answered by then, unless a recovery holds it.
  std::chrono::seconds longest_drain() const;
};

// Returns when it has been interrupted and has answered what it had accepted.
void serve(const std::vector<NamedModel>& files, const SessionOptions& session,
           const GeneratorOptions& engine, const ServeOptions& options,
           const std::stop_token& interrupt);

}  // namespace troupe::server
