#include "formats/mindir/site.hpp"

namespace troupe::core::mindir {

const Term& Site::operator[](size_t input) const {
  if (input >= inputs_.size())
    throw ModelError("it has {} inputs, and MindSpore 2.10 gives it more", inputs_.size());
  return inputs_[input];
}

Term Site::attribute(std::string_view name) const {
  const auto found = primitive_.attributes.find(name);
  if (found == primitive_.attributes.end()) throw ModelError("it lacks the attribute \"{}\"", name);
  return Term::of(found->second, found->first);
}

const Type& Site::first_result() const {
  return result_.items.empty() ? result_ : result_.items.front();
}

Operand Site::optional_input(size_t position) {
  return (*this)[position].is_none() ? nullptr : input(position);
}

Operand Site::assigned_to(size_t position) {
  Operand value = promoted(position);
  if (Storage* storage = inputs_[position].storage) memory().replace(*storage);
  return value;
}

}  // namespace troupe::core::mindir
