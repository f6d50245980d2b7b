#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/http/json_body.hpp"
#include "troupe/model.hpp"

namespace troupe::server {

// A model's name, inputs and outputs as clients see them: in UTF-8, and only those that the
// protocol can carry.
class Signature {
 public:
  static constexpr const char* kVersion = "1";

  struct Output {
    std::string name;
    size_t index;  // among the model's
  };

  // Throws if no request could succeed, and warns of each output that is left out.
  Signature(const Model& model, const std::string& name);

  const std::string& name() const { return name_; }
  const std::string& metadata() const { return metadata_; }
  // Those that the metadata shows, since they have no default.
  const std::vector<Port>& listed_inputs() const { return listed_inputs_; }
  const std::vector<Output>& outputs() const { return outputs_; }

  // These take the names that clients use, and throw for others.
  Port input_named(const std::string& name) const;
  const Output& output_named(const std::string& name) const;

  // What every answer starts from.
  Json answer_to(const std::optional<std::string>& id) const;

 private:
  Json add_inputs();
  Json add_outputs();

  Model model_;
  std::string name_;
  std::map<std::string, Port> inputs_;
  std::vector<Port> listed_inputs_;
  std::vector<Output> outputs_;
  std::string metadata_;
};

}  // namespace troupe::server
