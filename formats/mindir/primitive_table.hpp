#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "formats/mindir/site.hpp"

namespace troupe::core::mindir {

// What a primitive does beside giving a result.
enum class Effect : uint8_t {
  kNone,
  kSelects,  // the result is a copy, where the program had a subscript or a view of the first input
  kShares,   // the result may lie in the memory of what it read
  kUpdates,  // the result replaces the first input, in place
  kOrders,   // the result is the first input, and the others only come before it
  kRaises,   // the result is the message, and the function ends here
};

// Gives operands, in tuples if there are several, or else terms that it was given.
using PrimitiveLowering = std::function<Term(Site&)>;

struct PrimitiveRule {
  PrimitiveLowering lower;
  Effect effect;
};

class PrimitiveTable {
 public:
  static const PrimitiveTable& all();

  // MindSpore often has several names for one meaning.
  void add(std::initializer_list<std::string_view> names, const PrimitiveLowering& lower,
           Effect effect = Effect::kNone);
  // Also under the name that ends in "View", whose result shares its input's memory.
  void add_with_view(std::string_view name, const PrimitiveLowering& lower);
  // Null if there is none.
  const PrimitiveRule* find(std::string_view name) const;

 private:
  std::map<std::string, PrimitiveRule, std::less<>> rules_;
};

// Null unless the node is a use of a known primitive.
const PrimitiveRule* rule_for(const Model& model, const Node& node);

// One of our operators over the first inputs, in the result's element type.
PrimitiveLowering same_as(std::string operator_type, size_t input_count = 1,
                          Attributes attributes = {});

// Each file of primitives/ defines one of these.
#define TROUPE_PRIMITIVES(family) void add_##family##_primitives(PrimitiveTable& table);
#include "formats/mindir/primitives/families.inc"
#undef TROUPE_PRIMITIVES

}  // namespace troupe::core::mindir
