#pragma once

#include "base/content_hash.hpp"
#include "base/fingerprint.hpp"
#include "graph/model_file.hpp"

// What the cache knows a weight by, wherever its elements lie. Equal only for equal bytes.
namespace troupe::core {

// The first call pins the weight.
Fingerprint fingerprint_of(const Fingerprinter& fingerprinter, const FileWeight& weight);
Fingerprint fingerprint_of(const Fingerprinter& fingerprinter, const Tensor& tensor);

// A weight's name without its elements, which is enough to find what was derived from it.
Tensor stand_in(const ContentHash& hash, ElementType type, const Shape& shape);

}  // namespace troupe::core
