#pragma once

#include <stdexcept>
#include <vector>

#include "graph/program.hpp"

namespace troupe::core {

// Throws a std::logic_error unless the program keeps what graph/program.hpp promises. It is inline
// because the fuzzers link no test library.
inline void expect_well_formed(const Program& program) {
  const auto expect = [](bool holds, const char* promise) {
    if (!holds) throw std::logic_error(promise);
  };
  for (const Function& function : program.functions) {
    std::vector<bool> defined(function.variables.size());
    for (VariableId id = 0; id < std::ssize(defined); ++id)
      defined[id] = id < function.parameter_count || function.is_constant(id);
    for (const Node& node : function.nodes) {
      for (VariableId id : node.inputs)
        expect(id == kOmitted || defined.at(id), "an input is made before it is read");
      for (VariableId id : node.outputs) {
        expect(!defined.at(id), "a variable is made once");
        defined[id] = true;
      }
      expect(std::ssize(node.outputs) == node.operation.output_count, "outputs are counted");
      expect(!node.has_selector() || node.inputs.at(0) != kOmitted, "a selector is given");
      for (const Arm& arm : node.arms) {
        const Function& callee = program.functions.at(arm.function);
        expect(std::ssize(arm.arguments) == callee.parameter_count, "arguments match parameters");
        expect(node.outputs.size() == callee.results.size(), "outputs match results");
        for (int32_t position : arm.arguments)
          expect(position < std::ssize(node.inputs), "an argument is an input");
      }
    }
    for (VariableId id : function.results) expect(defined.at(id), "a result is made");
  }
  const Function& entry = program.functions.at(Program::kEntry);
  expect(entry.parameter_count == std::ssize(program.inputs), "inputs are the entry's parameters");
  expect(entry.results.size() == program.outputs.size(), "outputs are the entry's results");
}

}  // namespace troupe::core
