// How Winograd's tiles cover the output, and where each lies in the matrices of a block of them.
#pragma once

#include "conv/problem.hpp"

namespace tilewright::conv {

/// The tiles along one axis. The last may be short: it leaves out pairs of points.
struct TiledAxis {
  Index tile, count, last;

  TiledAxis(const Axis& axis, int size)
      : tile(size),
        count(ceil_div(axis.output, tile)),
        last(tile - round_down(count * tile - axis.output, 2)) {}

  bool is_short(Index index) const { return index + 1 == count && last < tile; }
  /// The points of all the tiles together.
  Index points() const { return (count - 1) * (tile + 2) + last + 2; }
};

/// Tiles of one image that lie side by side.
struct TileRun {
  Index image, row;
  Range cols;
  Index first_slot, last_slot;  ///< Their rows in the matrices. All but the last follow the first.
  Index height, last_width;     ///< The sizes of their rules.
};

/// Consecutive tiles of a batch. In the matrices they are sorted by which of their sides are short:
/// the height, neither, the width, both. The tiles that use any one position then adjoin.
class TileBlock {
 public:
  TileBlock(const TiledAxis& rows, const TiledAxis& cols, Range tiles)
      : rows_(rows), cols_(cols), tiles_(tiles) {
    for_each_piece(cols.count, [&](Index band, Range piece) {
      ends_[kind_of(band, piece.begin)] += piece.size() - 1;
      ++ends_[kind_of(band, piece.end - 1)];
    });
    for (int kind = 1; kind < 4; ++kind) ends_[kind] += ends_[kind - 1];
  }

  /// The slots of the tiles that have a product at this position.
  Range slots_at(Index row, Index col) const {
    const bool lacks_row = row >= rows_.last + 2, lacks_col = col >= cols_.last + 2;
    return {lacks_row ? ends_[0] : 0, ends_[lacks_col ? 1 : lacks_row ? 2 : 3]};
  }

  template <class Visit>
  void for_each_run(Index longest, const Visit& visit) const {
    Index next[4] = {0, ends_[0], ends_[1], ends_[2]};
    for_each_piece(longest, [&](Index band, Range piece) {
      const Index row = band % rows_.count, first = next[kind_of(band, piece.begin)];
      next[kind_of(band, piece.begin)] += piece.size() - 1;
      visit(TileRun{band / rows_.count, row, piece, first, next[kind_of(band, piece.end - 1)]++,
                    rows_.is_short(row) ? rows_.last : rows_.tile,
                    cols_.is_short(piece.end - 1) ? cols_.last : cols_.tile});
    });
  }

 private:
  /// A band is a row of tiles, counted through all images.
  int kind_of(Index band, Index col) const {
    const bool is_low = rows_.is_short(band % rows_.count);
    return cols_.is_short(col) ? (is_low ? 3 : 2) : (is_low ? 0 : 1);
  }

  template <class Visit>
  void for_each_piece(Index longest, const Visit& visit) const {
    for (Index tile = tiles_.begin; tile < tiles_.end;) {
      const Index col = tile % cols_.count;
      const Index count = even_block(lesser(cols_.count - col, tiles_.end - tile), longest, 1);
      visit(tile / cols_.count, Range{col, col + count});
      tile += count;
    }
  }

  TiledAxis rows_, cols_;
  Range tiles_;
  Index ends_[4] = {};
};

}  // namespace tilewright::conv
