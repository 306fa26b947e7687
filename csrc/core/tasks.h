// Ordering items, and cutting them into tasks.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/engine.h"

namespace protcurve {

// The numbers below `count`, by falling size(number).
template <class Size>
std::vector<Index> largest_first(Index count, Size size) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Index a, Index b) { return size(a) > size(b); });
  return order;
}

// Cuts `items` into runs whose size(item) add up to `room` at most. A larger item goes alone.
template <class Size>
std::vector<Range> runs_within(Range items, Index room, Size size) {
  std::vector<Range> runs;
  for (Index item = items.begin, held = 0; item < items.end; ++item) {
    const Index own = size(item);
    if (runs.empty() || held + own > room) {
      runs.push_back({item, item});
      held = 0;
    }
    ++runs.back().end;
    held += own;
  }
  return runs;
}

}  // namespace protcurve
