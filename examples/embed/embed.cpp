// Runs power_iteration.onnxtxt over two worker processes.

#include <iostream>

#include <troupe/troupe.hpp>

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("give the path of power_iteration.onnxtxt");
  const troupe::Session session(troupe::Model::load(arguments[1]),
                                {.local = 2, .placement = "pipeline"});
  const std::vector<troupe::Value> outputs =
      session.run({{"guess", troupe::Tensor::of<float>({3}, {1, 0, 0})}});
  std::cout << "eigenvalue = " << std::get<troupe::Tensor>(outputs[0]).elements<float>()[0] << "\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
