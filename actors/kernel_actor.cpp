#include "actors/kernel_actor.hpp"

#include "actors/trampoline.hpp"

namespace troupe::core {

void KernelActor::on(Packet packet, Outbox& out) {
  std::vector<Value> inputs;
  if (!unit_.inputs.empty()) {
    ArrivedInputs& arrived = table_[packet.tag];
    arrived.values.resize(unit_.inputs.size());
    arrived.values.at(packet.to.index - 1) = std::move(packet.value);
    if (++arrived.count < unit_.inputs.size()) return;
    inputs = std::move(arrived.values);
    table_.erase(packet.tag);
  }
  // The trampoline keeps the outbox alive, and with it the program.
  Trampoline::start(out.shared_from_this(), packet.tag, id_, worker_program_.stage(id_),
                    std::move(inputs),
                    [&stage = role_, &out, tag = packet.tag,
                     finisher = own_.finisher](std::vector<Value> outputs) {
                      for (size_t i = 0; i < outputs.size(); ++i)
                        out.send_along(stage.arrows[i], tag, std::move(outputs[i]));
                      if (stage.reports) out.send({tag, {finisher, kDoneSlot}});
                    });
}

}  // namespace troupe::core
