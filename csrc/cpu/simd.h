// Compiler vector types, as wide as the instruction set that this file is compiled for.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "core/engine.h"

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#define PROTCURVE_INLINE inline __attribute__((always_inline))
#define PROTCURVE_UNROLL _Pragma("GCC unroll 32")

namespace protcurve {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <class T, int Lanes = kLanes<T>>
using Vector = typename VectorOf<T, Lanes>::type;

template <class T>
using LaneIndex = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T, int Lanes = kLanes<T>>
PROTCURVE_INLINE Vector<T, Lanes> load(const T* source) {
  Vector<T, Lanes> vector;
  std::memcpy(&vector, source, sizeof vector);
  return vector;
}

// Unlike memcpy, a typed store tells the compiler that pointers and counters are left alone.
template <class T, class V>
PROTCURVE_INLINE void store(T* target, V vector) {
  typedef T Unaligned __attribute__((vector_size(sizeof(V)), aligned(alignof(T))));
  *reinterpret_cast<Unaligned*>(target) = vector;
}

template <class T>
PROTCURVE_INLINE Vector<T> broadcast(T value) {
  return value - Vector<T>{};
}

// One vector of To, from as many values of From.
template <class To, class From>
PROTCURVE_INLINE Vector<To> load_as(const From* source) {
  return __builtin_convertvector((load<From, kLanes<To>>(source)), Vector<To>);
}

template <class To, class V>
PROTCURVE_INLINE void store_as(To* target, V vector) {
  store(target, __builtin_convertvector(vector, Vector<To, sizeof(V) / sizeof(vector[0])>));
}

// first, first + 1, ...
template <class T>
PROTCURVE_INLINE Vector<LaneIndex<T>> lane_numbers(Index first) {
  Vector<LaneIndex<T>> numbers;
  for (int lane = 0; lane < kLanes<T>; ++lane) numbers[lane] = lane;
  return numbers + static_cast<LaneIndex<T>>(first);
}

namespace detail {

// Within each run of 2 * Span lanes: the low (or high) half of a's, then that half of b's.
template <class T, int Span, bool High, int... Lane>
PROTCURVE_INLINE Vector<T> interleave(Vector<T> a, Vector<T> b, std::integer_sequence<int, Lane...>) {
#define PROTCURVE_SOURCE_LANES ((Lane & ~Span) + (High ? Span : 0) + (Lane & Span ? kLanes<T> : 0))...
#ifdef __clang__
  return __builtin_shufflevector(a, b, PROTCURVE_SOURCE_LANES);
#else
  return __builtin_shuffle(a, b, Vector<LaneIndex<T>>{PROTCURVE_SOURCE_LANES});
#endif
#undef PROTCURVE_SOURCE_LANES
}

template <class T, int Span, bool High>
PROTCURVE_INLINE Vector<T> interleave(Vector<T> a, Vector<T> b) {
  return interleave<T, Span, High>(a, b, std::make_integer_sequence<int, kLanes<T>>());
}

template <int Shift, class V, int... Lane>
PROTCURVE_INLINE V shift_in(V low, V high, std::integer_sequence<int, Lane...>) {
  constexpr int kFirst = sizeof...(Lane) - Shift;
#ifdef __clang__
  return __builtin_shufflevector(low, high, (kFirst + Lane)...);
#else
  return __builtin_shuffle(low, high, decltype(low < high){(kFirst + Lane)...});
#endif
}

}  // namespace detail

// Lane i of the result is lane i - Shift of `high`. Lanes before its first are the last of `low`.
template <int Shift, class V>
PROTCURVE_INLINE V shift_in(V low, V high) {
  return detail::shift_in<Shift>(low, high, std::make_integer_sequence<int, sizeof(V) / sizeof(low[0])>());
}

// Transposes the square whose rows are kLanes<T> vectors.
template <class T, int Span = kLanes<T> / 2>
PROTCURVE_INLINE void transpose_square(Vector<T>* rows) {
  PROTCURVE_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i & Span) continue;
    const Vector<T> a = rows[i], b = rows[i + Span];
    rows[i] = detail::interleave<T, Span, false>(a, b);
    rows[i + Span] = detail::interleave<T, Span, true>(a, b);
  }
  if constexpr (Span > 1) transpose_square<T, Span / 2>(rows);
}

// Lane i of the result is the sum of rows[i], for kLanes<T> vectors.
template <class T, int Span = kLanes<T> / 2>
PROTCURVE_INLINE Vector<T> sum_each(const Vector<T>* rows) {
  Vector<T> halves[Span];
  PROTCURVE_UNROLL
  for (int i = 0; i < Span; ++i) {
    const Vector<T> a = rows[i], b = rows[i + Span];
    halves[i] = detail::interleave<T, Span, false>(a, b) + detail::interleave<T, Span, true>(a, b);
  }
  if constexpr (Span > 1) {
    return sum_each<T, Span / 2>(halves);
  } else {
    return halves[0];
  }
}

template <class T, int Span = kLanes<T> / 2>
PROTCURVE_INLINE T sum_lanes(Vector<T> vector) {
  vector += detail::interleave<T, Span, true>(vector, vector);
  if constexpr (Span > 1) {
    return sum_lanes<T, Span / 2>(vector);
  } else {
    return vector[0];
  }
}

// Whether a comparison of two vectors of doubles holds in some lane.
struct AnyLane {
  template <class Mask>
  PROTCURVE_INLINE bool operator()(Mask mask) const {
    return sum_lanes<std::int64_t>(reinterpret_cast<Vector<std::int64_t>>(mask)) != 0;
  }
};

// Reads whole vectors: both arrays must be padded, one of them with zeros.
template <class T>
PROTCURVE_INLINE T padded_dot(const T* a, const T* b, Index count) {
  Vector<T> even{}, odd{};
  Index i = 0;
  for (; i + kLanes<T> < count; i += 2 * kLanes<T>) {
    even += load(a + i) * load(b + i);
    odd += load(a + i + kLanes<T>) * load(b + i + kLanes<T>);
  }
  if (i < count) even += load(a + i) * load(b + i);
  return sum_lanes<T>(even + odd);
}

// While it lives, this thread rounds subnormal results to zero: x86 takes a hundred cycles over each.
// Elsewhere it is empty.
class [[maybe_unused]] FlushSubnormals {
#ifdef __SSE2__
 public:
  FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); }
  ~FlushSubnormals() { _MM_SET_FLUSH_ZERO_MODE(previous_); }

 private:
  unsigned previous_ = _MM_GET_FLUSH_ZERO_MODE();
#endif
};

}  // namespace protcurve
