#pragma once

#include <filesystem>
#include <stop_token>
#include <string>

#include <nlohmann/json.hpp>

#include "formats/hub/http_client.hpp"
#include "formats/hub/revision.hpp"
#include "formats/hub/settings.hpp"

namespace troupe::core::hub {

// One model on the hub. Its failures say what to do.
class RemoteRepository {
 public:
  RemoteRepository(Settings settings, std::string repository, const std::stop_token& stop);

  // The head of its main branch.
  Revision latest();
  // Goes on from what `partial` holds, until that is the whole file with the right hash.
  void download(const Revision& revision, const std::string& name,
                const std::filesystem::path& partial);

 private:
  nlohmann::json get_json(const std::string& path);
  // The query that gets the page after the last answer; empty if there is none.
  std::string next_page() const;
  void fill(const std::filesystem::path& partial, const Revision& revision,
            const std::string& name);
  [[noreturn]] void explain(const HttpClient::Outcome& outcome) const;
  [[noreturn]] void explain_gate() const;

  Settings settings_;
  std::string repository_;
  std::stop_token stop_;
  HttpClient client_;
};

}  // namespace troupe::core::hub
