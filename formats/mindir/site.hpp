#pragma once

#include <string_view>

#include "formats/mindir/node_writer.hpp"

namespace troupe::core::mindir {

// One use of a primitive: what its lowering is given, and what it writes with.
class Site : public NodeWriter {
 public:
  Site(NodeWriter writer, const Primitive& primitive, Terms inputs, const Type& result)
      : NodeWriter(std::move(writer)),
        primitive_(primitive),
        inputs_(std::move(inputs)),
        result_(result) {}

  const Terms& inputs() const { return inputs_; }
  // These throw for one that the file does not have.
  const Term& operator[](size_t input) const;
  Term attribute(std::string_view name) const;
  bool has_attribute(std::string_view name) const { return primitive_.attributes.contains(name); }

  const Type& result() const { return result_; }
  // The result, or the first or the last of a tuple of them.
  const Type& first_result() const;
  const Type& last_result() const { return result_.items.empty() ? result_ : result_.items.back(); }
  ElementType element() const { return first_result().element; }

  Operand input(size_t position) { return read((*this)[position]); }
  // Null for None.
  Operand optional_input(size_t position);
  // In the result's element type. That is how MindSpore's promotion reaches us.
  Operand promoted(size_t position) { return read((*this)[position], element()); }
  // The same, for the input that would be `x` if the node came from `x[i] = y`.
  Operand assigned_to(size_t position);
  Operand number(double number) const { return constant(number, element()); }
  Operand sizes(size_t position) { return read_sizes((*this)[position]); }

 private:
  const Primitive& primitive_;
  Terms inputs_;
  const Type& result_;
};

}  // namespace troupe::core::mindir
