#include "actors/kernel_actor.hpp"

#include "actors/trampoline.hpp"

namespace troupe::core {

void KernelActor::on(Packet packet, Outbox& out) {
  if (routine_.keeps_state && packet.to.index == kDoneSlot)
    return start_if_ready({++next_step_}, out);
  if (unit_.inputs.empty()) return start(packet.tag, {}, out);

  ArrivedInputs& arrived = table_[packet.tag];
  arrived.values.resize(unit_.inputs.size());
  arrived.values.at(packet.to.index - 1) = std::move(packet.value);
  if (++arrived.count == unit_.inputs.size()) start_if_ready(packet.tag, out);
}

void KernelActor::start_if_ready(const Tag& tag, Outbox& out) {
  if (routine_.keeps_state && tag != Tag{next_step_}) return;
  const auto found = table_.find(tag);
  if (found != table_.end() && found->second.count == unit_.inputs.size())
    start(tag, std::move(table_.extract(found).mapped().values), out);
}

// The trampoline keeps the outbox alive, and with it this actor.
void KernelActor::start(const Tag& tag, std::vector<Value> inputs, Outbox& out) {
  Trampoline::start(out.shared_from_this(), tag, id_, routine_, std::move(inputs),
                    [this, &out, tag](std::vector<Value> outputs) {
                      for (size_t i = 0; i < outputs.size(); ++i)
                        out.send_along(role_.arrows[i], tag, std::move(outputs[i]));
                      if (role_.reports) out.send({tag, {own_.finisher, kDoneSlot}});
                      if (routine_.keeps_state) out.send({tag, {id_, kDoneSlot}});
                    });
}

}  // namespace troupe::core
