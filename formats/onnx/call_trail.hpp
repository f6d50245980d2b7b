#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "formats/onnx/model.hpp"

namespace troupe::core::onnx {

// Where in a model the lowering is, and by which calls it got there.
class CallTrail {
 public:
  static constexpr int32_t kNoCall = -1;

  struct Place {
    std::string scope;
    int32_t call = kNoCall;      // that entered the scope
    const Node* node = nullptr;  // null between nodes
  };

  const Place& here() const { return here_; }
  void move_to(Place place) { here_ = std::move(place); }
  void move_to(const Node* node) { here_.node = node; }
  // Keeps this place as that of a call, and gives its number.
  int32_t record_call();

  // The error with this place and the calls added.
  Error locate(const Error& error) const;

 private:
  Place here_;
  std::vector<Place> calls_;
};

// Names for messages are copied into every node, so a very long one is cut.
std::string shortened(std::string_view name);
// The model's name for a node, or else its first output's, or else its operator's.
std::string name_of(const Node& node);

}  // namespace troupe::core::onnx
