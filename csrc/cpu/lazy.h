// A value that few pairs need, made by the first thread that asks for it.
#pragma once

#include <mutex>
#include <optional>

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

}  // namespace protcurve
