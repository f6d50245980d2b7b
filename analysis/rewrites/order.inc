// The rewrites in the order in which they run: TROUPE_REWRITE(x) calls bool x(Editor&, const Node&).

// Constants and sizes, so that only real readers hang on a tensor.
TROUPE_REWRITE(derive_weights)
TROUPE_REWRITE(read_sizes_early)

// Data movement that changes nothing.

// Patterns that exporters decompose: activations, normalisations, attention.

// Products and what they absorb.

// Convolutions and their layout.

// Recurrent layers and integer products.

// Whatever element-wise work is left.
