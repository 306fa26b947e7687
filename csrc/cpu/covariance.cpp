// The matrices are cut into square blocks, and one task takes one block through a whole batch. A cluster's
// product is thus formed once, and added to every view while it is still in the cache.
#include "core/covariance.h"

#include <algorithm>

#include "cpu/product.h"

namespace protcurve {
namespace {

constexpr Index kSide = 48;  // Whole register tiles on every instruction set.
constexpr Index kArea = kSide * kSide;
constexpr Index kPieceRows = 256;  // The longest float32 sum.
constexpr Index kGroup = 8;        // Clusters added to a view between loading and storing it.
constexpr Index kLine = kCacheLine / sizeof(float);
constexpr int kDoubles = kLanes<double>;

// Consecutive rows of one curve, and where they lie among the rows of the batch.
struct Piece {
  const Curve* curve;
  Index first_in_curve, first_in_batch, rows;
};

// A cluster's block, to be added to a view as row_factors[i] * block[i][j] * column_factors[j].
struct Term {
  const double* block;
  double row_factors[kSide], column_factors[kSide];
};

template <int Columns>
__attribute__((noinline)) void widen_and_add(const float* tile, double* target) {
  for (int i = 0; i < kTileRows; ++i, tile += Columns, target += kSide) {
    PROTCURVE_UNROLL
    for (int j = 0; j < Columns; j += kDoubles)
      store(target + j, load(target + j) + load_as<double>(tile + j));
  }
}

// Adds one register tile of left' right to `target`, and fetches `depth` cache lines from `ahead` meanwhile.
// Were this or the widening inlined, the compiler would spill the tile.
template <int Vectors>
__attribute__((noinline)) void add_tile(const float* left, const float* right, Index depth,
                                        const float* ahead, double* target) {
  constexpr int kColumns = Vectors * kLanes<float>;
  Tile<float, kTileRows, Vectors> tile;
  for (Index k = 0; k < depth; ++k) {
    __builtin_prefetch(ahead + k * kLine, 0, 2);
    tile.add({left + k * kSide, 1, kSide}, right + k * kSide, kSide, 1);
  }
  alignas(kCacheLine) float sums[kTileRows * kColumns];
  tile.emit(0, 0, [&](Index i, Index j, Vector<float> vector) { store(sums + i * kColumns + j, vector); });
  widen_and_add<kColumns>(sums, target);
}

// Adds left' right to the first `rows` rows of `block`; on the diagonal, only the lower triangle is whole.
// A batch is larger than the cache, so the tiles take turns to fetch the panels' next rows.
void add_product(const float* left, const float* right, Index depth, Index rows, double* block) {
  Index turn = 0;
  for (Index row = 0; row < rows; row += kTileRows) {
    for_each_strip<float>(0, left == right ? row + kTileRows : kSide, [&](Index column, auto vectors) {
      const float* next_rows = (turn % 2 ? left : right) + depth * kSide;
      const float* ahead = next_rows + depth * std::min(turn++ / 2 * kLine, kSide - kLine);
      add_tile<vectors>(left + row, right + column, depth, ahead, block + row * kSide + column);
    });
  }
}

// What a block adds to the squared norm of a symmetric matrix of which only the lower triangle is kept.
double squared_norm(const double* block, bool on_diagonal) {
  Vector<double> sums[kSide / kDoubles] = {};
  double diagonal = 0;
  for (Index i = 0; i < kSide; ++i) {
    PROTCURVE_UNROLL
    for (int j = 0; j < kSide; j += kDoubles) {
      Vector<double> values = load(block + i * kSide + j);
      if (on_diagonal) values = lane_numbers<double>(j) < i ? values : 0;
      sums[j / kDoubles] += values * values;
    }
    if (on_diagonal) diagonal += block[i * kSide + i] * block[i * kSide + i];
  }
  Vector<double> total{};
  for (const auto sum : sums) total += sum;
  return 2 * sum_lanes<double>(total) + diagonal;
}

// Terms are added one by one, so the result does not depend on how clusters fall into groups and batches.
template <bool ScalesColumns>
void add_terms(const Term* terms, Index count, double* view) {
  constexpr int kVectors = 6;
  for (Index i = 0; i < kSide; ++i) {
    for (Index j = 0; j < kSide; j += kVectors * kDoubles) {
      double* target = view + i * kSide + j;
      Vector<double> sums[kVectors];
      PROTCURVE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[v] = load(target + v * kDoubles);
      for (const Term* term = terms; term != terms + count; ++term) {
        PROTCURVE_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          Vector<double> values = load(term->block + i * kSide + j + v * kDoubles);
          if constexpr (ScalesColumns) values *= load(term->column_factors + j + v * kDoubles);
          sums[v] += term->row_factors[i] * values;
        }
      }
      PROTCURVE_UNROLL
      for (int v = 0; v < kVectors; ++v) store(target + v * kDoubles, sums[v]);
    }
  }
}

class BlockedScatter final : public Scatter {
 public:
  BlockedScatter(Engine& engine, const ScatterPlan& plan)
      : engine_(engine), plan_(plan), width_(plan.width()) {
    for (Index row = 0; row < width_; row += kSide) {
      for (Index column = 0; column <= row; column += kSide) corners_.push_back({row, column});
    }
    views_.zeros(blocks() * plan.views() * kArea);
  }

  void add(const ClusterBatch& batch, double* sums, double* norms) override {
    cut_into_pieces(batch);
    panels_.reserve(round_up(width_, kSide) * rows_ + kPieceRows * kSide);  // With room to fetch ahead.
    piece_sums_.zeros(Index(pieces_.size()) * width_);
    block_norms_.reserve(blocks() * batch.clusters);
    scratch_.resize(engine_.threads);
    parallel_for(engine_, Index(pieces_.size()), [&](Index piece, int) { pack(piece); });
    parallel_for(engine_, blocks(), [&](Index block, int worker) {
      add_block(batch, block, scratch_[worker].reserve(kGroup * kArea));
    });

    std::fill_n(sums, batch.clusters * width_, 0.0);
    for (Index cluster = 0; cluster < batch.clusters; ++cluster, sums += width_) {
      for (Index piece = first_pieces_[cluster]; piece < first_pieces_[cluster + 1]; ++piece) {
        for (Index j = 0; j < width_; ++j) sums[j] += piece_sums_[piece * width_ + j];
      }
      for (Index j = 0; j < width_; ++j) sums[j] /= batch.sizes[cluster];
      norms[cluster] = 0;
      for (Index b = 0; b < blocks(); ++b) norms[cluster] += block_norms_[b * batch.clusters + cluster];
    }
  }

  void read(Index view, double* matrix) override {
    for (Index block = 0; block < blocks(); ++block) {
      const auto [row, column] = corners_[block];
      const double* values = view_block(block, view);
      for (Index i = row; i < row + side_from(row); ++i, values += kSide) {
        for (Index j = column; j < std::min(column + kSide, i + 1); ++j) {
          matrix[i * width_ + j] = matrix[j * width_ + i] = values[j - column];
        }
      }
    }
  }

 private:
  struct Corner {
    Index row, column;
  };

  Index blocks() const { return Index(corners_.size()); }
  Index side_from(Index column) const { return std::min(kSide, width_ - column); }
  double* view_block(Index block, Index view) const {
    return &views_[(block * plan_.views() + view) * kArea];
  }
  // The batch is stored as panels of kSide columns, each (rows, kSide).
  float* panel(Index column, Index row) const { return &panels_[column * rows_ + row * kSide]; }

  void cut_into_pieces(const ClusterBatch& batch) {
    pieces_.clear();
    first_pieces_.assign(1, 0);
    rows_ = 0;
    for (Index cluster = 0; cluster < batch.clusters; ++cluster) {
      for (Index index = batch.starts[cluster]; index < batch.starts[cluster + 1]; ++index) {
        const Curve& curve = batch.curves[index];
        for (Index first = 0; first < curve.points; first += kPieceRows) {
          pieces_.push_back({&curve, first, rows_ + first, std::min(kPieceRows, curve.points - first)});
        }
        rows_ += curve.points;
      }
      first_pieces_.push_back(Index(pieces_.size()));
    }
  }

  void pack(Index index) {
    const Piece& piece = pieces_[index];
    piece.curve->visit([&](const auto* values) {
      for (Index row = 0; row < piece.rows; ++row) {
        for (Index column = 0; column < width_; column += kSide) {
          const auto* source = values + (piece.first_in_curve + row) * width_ + column;
          const double *shift = &plan_.shift[column], *scale = &plan_.scale[column];
          double* sums = &piece_sums_[index * width_ + column];
          float* target = panel(column, piece.first_in_batch + row);
          Index j = 0;
          for (; j + kDoubles <= side_from(column); j += kDoubles) {
            store_as(target + j, (load_as<double>(source + j) - load(shift + j)) * load(scale + j));
            store(sums + j, load(sums + j) + load_as<double>(target + j));
          }
          for (; j < side_from(column); ++j) sums[j] += target[j] = float((source[j] - shift[j]) * scale[j]);
          for (; j < kSide; ++j) target[j] = 0;
        }
      }
    });
  }

  void add_block(const ClusterBatch& batch, Index block, double* group) {
    const auto [row, column] = corners_[block];
    for (Index first = 0; first < batch.clusters; first += kGroup) {
      const Index count = std::min(kGroup, batch.clusters - first);
      for (Index cluster = first; cluster < first + count; ++cluster) {
        double* values = group + (cluster - first) * kArea;
        std::fill_n(values, kArea, 0.0);
        for (Index index = first_pieces_[cluster]; index < first_pieces_[cluster + 1]; ++index) {
          const Index start = pieces_[index].first_in_batch;
          add_product(panel(row, start), panel(column, start), pieces_[index].rows, side_from(row), values);
        }
        if (const double size = batch.sizes[cluster]; size != 1) {
          for (Index i = 0; i < kArea; ++i) values[i] /= size;
        }
        block_norms_[block * batch.clusters + cluster] = squared_norm(values, row == column);
      }
      add_to_views(batch, block, first, count, group);
      checkpoint();
    }
  }

  void add_to_views(const ClusterBatch& batch, Index block, Index first, Index count, const double* group) {
    const auto [row, column] = corners_[block];
    Term terms[kGroup] = {};
    for (Index view = 0; view < plan_.weighted_views; ++view) {
      Index used = 0;
      for (Index member = 0; member < count; ++member) {
        const double weight = batch.weights[(first + member) * plan_.weighted_views + view];
        if (weight == 0) continue;
        terms[used].block = group + member * kArea;
        std::fill_n(terms[used++].row_factors, kSide, weight);
      }
      if (used > 0) add_terms<false>(terms, used, view_block(block, view));
    }
    for (Index flip = 0; flip < plan_.flipped_views; ++flip) {
      for (Index member = 0; member < count; ++member) {
        const std::int8_t* signs = batch.signs + ((first + member) * plan_.flipped_views + flip) * width_;
        terms[member].block = group + member * kArea;
        std::copy_n(signs + row, side_from(row), terms[member].row_factors);
        std::copy_n(signs + column, side_from(column), terms[member].column_factors);
      }
      add_terms<true>(terms, count, view_block(block, plan_.weighted_views + flip));
    }
  }

  Engine& engine_;
  const ScatterPlan plan_;
  const Index width_;
  std::vector<Corner> corners_;  // Of the blocks on and below the diagonal.
  Buffer<double> views_;
  std::vector<Buffer<double>> scratch_;

  // The batch in hand.
  Index rows_ = 0;
  std::vector<Piece> pieces_;
  std::vector<Index> first_pieces_;
  Buffer<float> panels_;
  Buffer<double> piece_sums_, block_norms_;
};

}  // namespace

std::unique_ptr<Scatter> start_scatter(Engine& engine, const ScatterPlan& plan) {
  return std::make_unique<BlockedScatter>(engine, plan);
}

}  // namespace protcurve
