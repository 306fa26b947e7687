// The distances from points to their nearest neighbours in one cloud. Only the CPU has this.
#pragma once

#include "core/curves.h"

namespace protcurve {

// For each of the first `queries` points, the squared distance to its second nearest other point over that to
// its nearest. The cloud needs three points, all distinct.
void neighbour_ratios(Engine& engine, const Curve& cloud, Index queries, double* ratios);

}  // namespace protcurve
