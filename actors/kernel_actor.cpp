#include "actors/kernel_actor.hpp"

#include "actors/fiber.hpp"

namespace troupe::core {

void KernelActor::on(Token token, Outbox& out) {
  std::vector<Value> inputs;
  if (!unit_.inputs.empty()) {
    ArrivedInputs& arrived = table_[token.tag];
    arrived.values.resize(unit_.inputs.size());
    arrived.values.at(token.to.index - 1) = std::move(token.value);
    if (++arrived.count < unit_.inputs.size()) return;
    inputs = std::move(arrived.values);
    table_.erase(token.tag);
  }
  // The fiber keeps the outbox alive, and with it the script.
  Fiber::start(out.shared_from_this(), token.tag, id_, script_.stage(id_), std::move(inputs),
               [&stage = role_, &out, tag = token.tag,
                finisher = own_.finisher](std::vector<Value> outputs) {
                 for (size_t i = 0; i < outputs.size(); ++i)
                   out.send_along(stage.arrows[i], tag, std::move(outputs[i]));
                 if (stage.reports) out.send({tag, {finisher, kDoneSlot}});
               });
}

}  // namespace troupe::core
