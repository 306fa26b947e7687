// The best rotation's cosine in three dimensions: the sum of the singular values of a 3 x 3 matrix x, given
// row by row, the smallest taking the sign of the determinant.
#pragma once

#include <cmath>

#include "core/engine.h"

namespace protcurve {

// The terms that one float32 sum of the 3D product may hold, and the error that a cosine then has.
constexpr Index kTermsPerSum3d = 250;
constexpr double kCosineError3d = 6e-6;

// The cosine is the largest root of (c^2 - |x|^2)^2 - 8 det(x) c - 4 |cofactors|^2. V is double, or a vector
// of doubles; `any` tells whether a comparison of two V holds in some lane. Each lane stops on its own, and
// x and its transpose give the same bits.
template <class V, class Any>
PROTCURVE_HOST_DEVICE V newton_cosine_3d(const V* x, Any any) {
  const auto flip = x[1] != x[3] ? x[1] < x[3] : x[2] != x[6] ? x[2] < x[6] : x[5] < x[7];
  V m[3][3];
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) m[i][j] = flip ? x[3 * j + i] : x[3 * i + j];
  }
  V norm{}, cofactor_norm{}, determinant{};
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      const int i1 = (i + 1) % 3, i2 = (i + 2) % 3, j1 = (j + 1) % 3, j2 = (j + 2) % 3;
      const V cofactor = m[i1][j1] * m[i2][j2] - m[i1][j2] * m[i2][j1];
      norm += m[i][j] * m[i][j];
      cofactor_norm += cofactor * cofactor;
      if (i == 0) determinant += m[i][j] * cofactor;
    }
  }
  // Newton's method descends from above; this line lies above the bound sqrt(3 |x|^2).
  V root = 0.1 + 7.5 * norm;
  root = root < 1.001 ? root : V{} + 1.001;
  for (int round = 0; round < 60; ++round) {
    const V excess = root * root - norm;
    const V value = excess * excess - 8 * determinant * root - 4 * cofactor_norm;
    const V slope = 4 * root * excess - 8 * determinant;
    // Near a multiple root both drown in rounding, and a step could go anywhere.
    const V noise = 1e-15 * norm * norm;
    const auto moving = (value > 1e-8 * slope + noise) & (slope > 0);
    if (!any(moving)) break;
    root = moving ? root - value / slope : root;
  }
  return root;
}

// The same to full precision, by one-sided Jacobi rotations, which overwrite x.
PROTCURVE_HOST_DEVICE inline double jacobi_cosine_3d(double* x) {
  const auto dot = [](const double* a, const double* b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; };
  for (int sweep = 0, turned = 1; turned && sweep < 20; ++sweep) {
    turned = 0;
    for (int pair = 0; pair < 3; ++pair) {
      double *a = x + 3 * pair, *b = x + 3 * ((pair + 1) % 3);
      const double aa = dot(a, a), bb = dot(b, b), ab = dot(a, b);
      if (ab * ab <= 1e-28 * aa * bb + 1e-70) continue;
      turned = 1;
      const double half = (bb - aa) / 2;
      const double tangent = ab / (half + std::copysign(std::sqrt(half * half + ab * ab), half));
      const double cosine = 1 / std::sqrt(1 + tangent * tangent), sine = cosine * tangent;
      for (int k = 0; k < 3; ++k) {
        const double first = a[k];
        a[k] = cosine * first - sine * b[k];
        b[k] = sine * first + cosine * b[k];
      }
    }
  }
  const double determinant = x[0] * (x[4] * x[8] - x[5] * x[7]) - x[1] * (x[3] * x[8] - x[5] * x[6]) +
                             x[2] * (x[3] * x[7] - x[4] * x[6]);
  const double a = std::sqrt(dot(x, x)), b = std::sqrt(dot(x + 3, x + 3)), c = std::sqrt(dot(x + 6, x + 6));
  return a + b + c - (determinant < 0 ? 2 * std::fmin(a, std::fmin(b, c)) : 0);
}

}  // namespace protcurve
