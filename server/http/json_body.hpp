#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.hpp"
#include "server/http/deadline.hpp"

namespace troupe::server {

using core::Json;
using core::to_line;

// Bytes that are not UTF-8 become U+FFFD.
std::string as_utf8(const std::string& text);
// A server-sent event.
std::string event_of(const Json& json);

// An object of a request. A member that is null counts as absent; one of the wrong type is refused.
class JsonObject {
 public:
  JsonObject(const Json& json, std::string_view what);

  const Json& members() const { return *json_; }
  const Json* find(const char* name) const;
  // To Triton, a parameter of 0 or "" means the same as none.
  bool is_set(const char* name) const;

  std::optional<std::string> text(const char* name) const;
  std::optional<bool> flag(const char* name) const;
  std::optional<double> number(const char* name) const;
  std::optional<int64_t> count(const char* name) const;  // from 0 up
  std::optional<std::vector<int64_t>> counts(const char* name) const;
  std::vector<JsonObject> objects(const char* name) const;
  JsonObject object(const char* name) const;  // empty if it is absent
  // Triton's parameter, which is in microseconds.
  std::optional<Seconds> timeout() const;

 private:
  const Json* json_;
};

// A request's JSON, parsed but for its bulk: the members that hold tensors stay text until the
// request has its turn. So what waits in the queue takes little more memory than its body.
class JsonBody {
 public:
  struct Form {
    int deepest;
    size_t most_bytes;  // of all but the bulk
    // The bulk is every member of this name at this depth, where the body's own are at 1.
    const char* bulk_name;
    int bulk_depth;
  };

  static constexpr Form kForText = {64, SIZE_MAX, "", -1};
  static Form with_tensors(const char* name, int depth) { return {16, 256 << 10, name, depth}; }

  // `text` must outlive this.
  JsonBody(std::string_view text, const Form& form);

  JsonObject root() const { return {json_, "the body"}; }
  std::optional<std::string_view> bulk_of(const JsonObject& object) const;

 private:
  std::string without_bulk(std::string_view text);

  Form form_;
  std::vector<std::string_view> bulk_;
  Json json_;
};

}  // namespace troupe::server
