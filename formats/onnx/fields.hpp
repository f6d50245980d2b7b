#pragma once

#include <cstdint>

// The field numbers of onnx.proto and onnx-data.proto that Troupe reads or writes.
namespace troupe::core::onnx {

// clang-format off
struct ModelField {
  enum : uint32_t { kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kDomain = 4,
                    kVersion = 5, kDoc = 6, kGraph = 7, kOpset = 8, kMetadata = 14, kFunction = 25 };
};
struct OpsetField {
  enum : uint32_t { kDomain = 1, kVersion = 2 };
};
struct EntryField {
  enum : uint32_t { kKey = 1, kValue = 2 };
};
struct FunctionField {
  enum : uint32_t { kName = 1, kInput = 4, kOutput = 5, kAttributeName = 6, kNode = 7, kOpset = 9,
                    kDomain = 10, kDefault = 11, kOverload = 13 };
};
struct GraphField {
  enum : uint32_t { kNode = 1, kName = 2, kInitializer = 5, kDoc = 10, kInput = 11, kOutput = 12,
                    kSparseInitializer = 15 };
};
struct NodeField {
  enum : uint32_t { kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7,
                    kOverload = 8 };
};
struct AttributeField {
  enum : uint32_t { kName = 1, kFloat = 2, kInt = 3, kText = 4, kTensor = 5, kGraph = 6,
                    kFloats = 7, kInts = 8, kTexts = 9, kTypeValue = 14, kType = 20,
                    kReference = 21, kSparseTensor = 22 };
};
struct ValueInfoField {
  enum : uint32_t { kName = 1, kType = 2 };
};
struct TypeField {
  enum : uint32_t { kTensor = 1, kSequence = 4, kSparseTensor = 8, kOptional = 9 };
  // Inside one of those.
  enum : uint32_t { kElement = 1, kShape = 2 };
};
struct ShapeField {
  enum : uint32_t { kDim = 1 };
  // Inside that.
  enum : uint32_t { kSize = 1, kSymbol = 2 };
};
struct TensorField {
  enum : uint32_t { kDims = 1, kType = 2, kSegment = 3, kFloats = 4, kInt32s = 5, kStrings = 6,
                    kInt64s = 7, kName = 8, kRaw = 9, kDoubles = 10, kUint64s = 11,
                    kExternalData = 13, kLocation = 14 };
};
struct SparseField {
  enum : uint32_t { kValues = 1, kIndices = 2, kDims = 3 };
};
// SequenceProto and OptionalProto are numbered alike.
struct ContainerField {
  enum : uint32_t { kName = 1, kKind = 2, kTensor = 3, kSequence = 5, kLast = 7 };
  // The values of kKind.
  enum : int32_t { kHoldsNothing = 0, kHoldsTensors = 1, kHoldsSequences = 3 };
};
// clang-format on

}  // namespace troupe::core::onnx
