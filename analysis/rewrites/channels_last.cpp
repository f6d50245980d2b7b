#include "analysis/rewrites/channels_last.hpp"

#include <algorithm>

#include "compute/ops/arguments.hpp"

namespace troupe::core {
namespace {

// Only Transposes with this attribute are moved. With one spatial axis, the permutation alone would
// not tell which way one goes.
constexpr const char* kRestoresPlanar = "restores_planar";

std::vector<int64_t> planar_axes(int64_t rank) {
  std::vector<int64_t> axes = leading_axes(rank);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return axes;
}

bool permutes_by(const Node* node, const std::vector<int64_t>& permutation) {
  return is(node, "Transpose") && node->operation.integers("perm") == permutation;
}

VariableId existing_channels_last(const Editor& editor, VariableId planar) {
  const int64_t rank = editor.fact(planar).shape.rank();
  const Node* producer = editor.producer(planar);
  if (permutes_by(producer, channels_last_axes(rank))) return producer->inputs[0];
  for (const Node* reader : editor.readers(planar))
    if (permutes_by(reader, planar_axes(rank)) && !reader->operation.has(kRestoresPlanar))
      return reader->outputs[0];
  return kOmitted;
}

}  // namespace

std::vector<int64_t> channels_last_axes(int64_t rank) {
  std::vector<int64_t> axes = leading_axes(rank);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return axes;
}

VariableId as_channels_last(Editor& editor, VariableId planar) {
  if (const VariableId found = existing_channels_last(editor, planar); found != kOmitted)
    return found;
  const Operation transpose = {"Transpose",
                               {{"perm", planar_axes(editor.fact(planar).shape.rank())}}};
  return editor.weight(planar) ? editor.derive(transpose, {planar})
                               : editor.add(transpose, {planar});
}

VariableId as_planar(Editor& editor, VariableId channels_last) {
  const int64_t rank = editor.fact(channels_last).shape.rank();
  return editor.add({"Transpose", {{"perm", channels_last_axes(rank)}, {kRestoresPlanar, 1}}},
                    {channels_last});
}

VariableId channels_last_origin(const Editor& editor, VariableId planar) {
  const Node* transpose = editor.producer(planar, "Transpose");
  const bool restores =
      transpose != nullptr && transpose->operation.has(kRestoresPlanar) &&
      editor.fact(planar).shape.has_rank() && editor.fact(planar).shape.rank() >= 3 &&
      permutes_by(transpose, channels_last_axes(editor.fact(planar).shape.rank()));
  return restores ? transpose->inputs[0] : kOmitted;
}

bool has_channels_last_form(const Editor& editor, VariableId planar) {
  return editor.weight(planar) || existing_channels_last(editor, planar) != kOmitted;
}

}  // namespace troupe::core
