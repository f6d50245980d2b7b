// Builds a recursive program, runs it and saves it; then runs one operator eagerly.

#include <iostream>

#include <troupe/troupe.hpp>

namespace {

// power(x, n) = n == 1 ? x : x * power(x, n - 1)
troupe::Model power_program() {
  using troupe::ElementType;
  const troupe::ProgramBuilder program(
      {{"x", {ElementType::kFloat32, {{"length"}}}},
       {"n", {ElementType::kInt64, std::vector<troupe::Dimension>()}}},
      {"y"});
  const troupe::Tensor one = troupe::Tensor::scalar<int64_t>(1);
  const troupe::FunctionBuilder power = program.function("Power", 2);

  const troupe::FunctionBuilder same = program.function("Same", 1);
  same.returns({same.parameter(0)});

  const troupe::FunctionBuilder step = program.function("Step", 2);
  const troupe::Term fewer = step.apply({"Sub"}, {step.parameter(1), step.constant(one)});
  const troupe::Term rest = step.call(power, {step.parameter(0), fewer})[0];
  step.returns({step.apply({"Mul"}, {step.parameter(0), rest})});

  const troupe::Term is_last = power.apply({"Equal"}, {power.parameter(1), power.constant(one)});
  const troupe::Term next =
      power.switch_on(is_last, power.partial(same, {power.parameter(0)}),
                      power.partial(step, {power.parameter(0), power.parameter(1)}));
  power.returns(power.call(next, {}));

  const troupe::FunctionBuilder main = program.main();
  main.returns(main.call(power, {main.parameter(0), main.parameter(1)}));
  return program.build();
}

}  // namespace

int main(int count, char** arguments) try {
  const troupe::Model model = power_program();
  if (count > 1) model.save(arguments[1]);

  const troupe::Session session(model);
  const troupe::Value y = session.run({{"x", troupe::Tensor::of<float>({2}, {2, 3})},
                                       {"n", troupe::Tensor::scalar<int64_t>(10)}})[0];
  std::cout << "y = " << troupe::to_string(y) << "\n";

  const troupe::Eager eager;
  std::cout << "its root = " << troupe::to_string(eager.run({"Sqrt"}, {y})[0]) << "\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
