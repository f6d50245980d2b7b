// One line for each file under ops/: TROUPE_OPS(x) calls its add_x_ops(OpTable&).
TROUPE_OPS(closure)
TROUPE_OPS(fail)
TROUPE_OPS(sizes)
