#include "base/progress_bar.hpp"

#include <cstdio>
#include <utility>

#include <fmt/core.h>
#include <unistd.h>

namespace troupe::core {

std::function<void(int64_t, int64_t)> progress_bar(std::string label) {
  constexpr int64_t kSmallestShown = 32 << 20;
  static constexpr int kWidth = 40;
  const bool redraws = isatty(STDERR_FILENO) != 0;
  return
      [label = std::move(label), redraws, shown = int64_t{0}](int64_t done, int64_t total) mutable {
        if (total < kSmallestShown) return;
        const int64_t step = redraws ? 1 : kWidth / 4;
        const int64_t filled = done * kWidth / total / step * step;
        if (std::exchange(shown, filled) == filled) return;
        const std::string line =
            fmt::format("{} [{:<{}}] {} of {} MB{}", label, std::string(filled, '#'), kWidth,
                        done / 1'000'000, total / 1'000'000, redraws && done < total ? "\r" : "\n");
        std::fputs(line.c_str(), stderr);
      };
}

}  // namespace troupe::core
