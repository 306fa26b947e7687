// Values that are made by the first thread that asks for them.
#pragma once

#include <mutex>
#include <optional>

#include "core/curves.h"

namespace protcurve {

template <class T>
class Lazy {
 public:
  template <class Make>
  const T& get(Make make) {
    const std::lock_guard lock(mutex_);
    if (!value_) value_.emplace(make());
    return *value_;
  }

 private:
  std::mutex mutex_;
  std::optional<T> value_;
};

// T(curve) for each curve. Making it on first use leaves the curve in cache for that use.
template <class T>
class LazyCurves {
 public:
  explicit LazyCurves(const Curves& curves) : curves_(curves), made_(curves.size()) {}
  const T& operator[](Index i) {
    return made_[i].get([&] { return T(curves_[i]); });
  }

 private:
  const Curves& curves_;
  std::vector<Lazy<T>> made_;
};

}  // namespace protcurve
