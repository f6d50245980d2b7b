#include <cstdio>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands.hpp"

namespace troupe::cli {

// A terminal gets a bar that is redrawn; a log gets a line at each quarter.
std::function<void(int64_t, int64_t)> progress_bar() {
  constexpr int64_t kSmallestShown = 32 << 20;
  static constexpr int kWidth = 40;
  const bool redraws = isatty(STDERR_FILENO) != 0;
  return [redraws, shown = int64_t{0}](int64_t sent, int64_t total) mutable {
    if (total < kSmallestShown) return;
    const int64_t step = redraws ? 1 : kWidth / 4;
    const int64_t filled = sent * kWidth / total / step * step;
    if (std::exchange(shown, filled) == filled) return;
    fmt::print(stderr, "sending weights [{:<{}}] {} of {} MB{}", std::string(filled, '#'), kWidth,
               sent / 1'000'000, total / 1'000'000, redraws && sent < total ? "\r" : "\n");
  };
}

}  // namespace troupe::cli
