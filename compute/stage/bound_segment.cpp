#include "compute/stage/bound_segment.hpp"

#include <array>

#include "base/trace/recorder.hpp"

namespace troupe::core {
namespace {

// A tensor that is carried round a loop and grows keeps room, so appending is amortised O(1).
Tensor grown(const Tensor& old, ElementType type, const Shape& shape) {
  const size_t bytes = shape.element_count() * size_of(type);
  if (old.capacity() >= bytes) return {type, shape, old.data(), old.buffer()};
  std::shared_ptr<Buffer> buffer = Buffer::allocate(bytes + old.byte_size() / 2);
  const std::byte* data = buffer->bytes().data();
  return {type, shape, data, std::move(buffer)};
}

[[gnu::noinline]] void record_kernel(Recorder& recorder, const Node& node, Nanoseconds start) {
  const Nanoseconds end = clock_now();
  recorder.add({TraceEvent::Kind::kKernel, to_string(node.operation), node.name}, start, end);
}

}  // namespace

bool BoundSegment::Expected::fits_otherwise(const Value& value) const {
  switch (kind) {
    case FactKind::kTensor:
      return value.tensor() == elements;
    case FactKind::kSequence:
      return value.is_sequence() && value.sequence().type == type;
    case FactKind::kClosure:
      return value.is_closure();
    default:
      return value.is_none();
  }
}

void BoundSegment::run(Value* frame, FunctionRef<void()> poll, Recorder* recorder) const {
  constexpr size_t kFewOperands = 32;
  std::array<Value*, kFewOperands> few;
  std::vector<Value*> many(most_operands_ > kFewOperands ? most_operands_ : 0);
  Value** pointers = many.empty() ? few.data() : many.data();

  const Action* current = actions_.data();
  try {
    // The buffer pool hands out the same block each time.
    const std::shared_ptr<Buffer> arena =
        arena_bytes_ > 0 ? Buffer::allocate(arena_bytes_) : nullptr;
    for (const Action& action : actions_) {
      current = &action;
      if (action.is_long) poll();
      const Nanoseconds start = recorder != nullptr ? clock_now() : 0;
      perform(action, frame, arena ? arena->bytes().data() : nullptr, pointers);
      if (recorder != nullptr && action.kind >= Action::Kind::kLaunch) [[unlikely]]
        record_kernel(*recorder, *action.invocation->node, start);
      for (int32_t slot : action.releases) frame[slot] = {};
    }
  } catch (...) {
    rethrow_at(*current->invocation->node);
  }
}

void BoundSegment::perform(const Action& action, Value* frame, std::byte* arena, Value** pointers) {
  const std::span<Value*> in(pointers, action.inputs.size());
  const std::span<Value*> out(pointers + in.size(), action.outputs.size());
  for (size_t i = 0; i < in.size(); ++i) {
    const Input& input = action.inputs[i];
    in[i] = input.constant != nullptr ? input.constant : frame + input.slot;
  }

  const bool reuses = action.reuse != Action::Reuse::kNothing && in[0]->tensor().is_exclusive();
  for (size_t i = 0; i < out.size(); ++i) {
    const Output& output = action.outputs[i];
    out[i] = frame + output.slot;
    Tensor& tensor = out[i]->tensor();
    if (action.kind == Action::Kind::kLaunchToMake) continue;
    if (action.kind == Action::Kind::kCopy) {
      *out[i] = *in[i];
    } else if (action.kind == Action::Kind::kView) {
      tensor = in[0]->tensor().reshaped(output.shape);
    } else if (i == 0 && reuses && action.reuse == Action::Reuse::kTensor) {
      tensor = std::move(in[0]->tensor());
      in[0] = out[0];
    } else if (i == 0 && reuses) {
      tensor = grown(in[0]->tensor(), output.type, output.shape);
    } else if (output.offset == kOwnBuffer) {
      tensor = Tensor(output.type, output.shape);
    } else {
      tensor = Tensor(output.type, output.shape, arena + output.offset, nullptr);
    }
  }

  if (action.kind < Action::Kind::kLaunch) return;
  if (action.widens)
    action.invocation->kernel.run_widened(Inputs(in), Outputs(out));
  else
    action.invocation->kernel.op().run(Inputs(in, action.dying), Outputs(out));
}

}  // namespace troupe::core
