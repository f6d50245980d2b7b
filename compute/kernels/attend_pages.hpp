#pragma once

#include "compute/kernels/page_format.hpp"
#include "compute/page_store.hpp"

namespace troupe::core {

// A vector for each row and head, in memory that someone else owns.
struct HeadVectors {
  const float* data = nullptr;
  int64_t heads = 0;
  int64_t row_stride = 0;
  int64_t head_stride = 0;

  const float* at(int64_t row, int64_t head) const {
    return data + row * row_stride + head * head_stride;
  }
};

// out = softmax(cap(scale * query x key^T)) x value, where each query sees the keys of its sequence
// up to its own. Consecutive heads of queries may share a head of keys.
struct PagedAttentionJob {
  PageFormat format;
  PageTable table;
  HeadVectors query;
  HeadVectors key;
  HeadVectors value;             // unless the values are in the keys
  const float* sinks = nullptr;  // for each head, a score that joins the softmax and has no value
  float* out = nullptr;          // [rows, heads, value_size]
  float scale = 1;
  float softcap = 0;   // none at 0
  int64_t window = 0;  // as a PoolKind's
};

// Stores the new keys and values, and then attends, over threads. A query's bits depend on nothing
// but its own sequence. Throws if the table lacks a page that is needed.
void attend_pages(const PagedAttentionJob& job, PageStore& store);

}  // namespace troupe::core
