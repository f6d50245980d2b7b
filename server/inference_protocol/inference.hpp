#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/http/http.hpp"
#include "server/inference_protocol/signature.hpp"
#include "troupe/session.hpp"

namespace troupe::server {

// One request to /infer.
class Inference {
 public:
  // Takes the body, and checks all but the tensors' data.
  Inference(HttpRequest& request, const Signature& signature);

  std::optional<Seconds> timeout() const { return timeout_; }
  NamedValues decode_inputs() const;
  HttpReply reply_with(const std::vector<Value>& results) const;

 private:
  enum class Encoding { kJson, kBinary, kOneString };

  struct Input {
    ElementType type;
    Shape shape;
    std::string_view data;
    Encoding encoding;
  };

  struct Output {
    Signature::Output port;
    bool is_binary;
  };

  void read_raw_request();
  void read_inputs(const JsonBody& json, std::string_view binary);
  void read_outputs(const JsonObject& root);

  const Signature& signature_;
  const std::shared_ptr<const std::string> body_;
  std::optional<std::string> id_;
  std::optional<Seconds> timeout_;
  std::map<std::string, Input> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace troupe::server
