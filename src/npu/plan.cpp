// The two designs that come built in.
#include "npu/design.hpp"

namespace tilewright::npu {
namespace {

constexpr Index kDepth = 2, kTileSide = 32;

Tile core_at(Index column, Index row) { return {column, kFirstCoreRow + row}; }

// Fewer rows where that saves much padding, and for a vector, longer tiles where they add none.
Shape choose_tile(const Shape& shape, const PlanOptions& options) {
  Shape tile = options.tile;
  if (shape.n == 1 && tile.n > 1) fail_value(kOperation, "a vector's tile must have n = 1");
  if (shape.n > 1 && tile.n == 1) fail_value(kOperation, "a matmul's tile needs an n above 1");
  if (tile.n == 0) tile.n = shape.n == 1 ? 1 : kTileSide;
  if (tile.m == 0) {
    const Index band = ceil_div(shape.m, options.cores);
    const bool saves = 4 * round_up(band, kTileSide / 2) < 3 * round_up(band, kTileSide);
    tile.m = shape.n == 1 && saves ? kTileSide / 2 : kTileSide;
  }
  if (tile.k == 0) {
    tile.k = kTileSide;
    while (shape.n == 1 && tile.m > 0 && tile.m <= 2048 / tile.k &&
           round_up(shape.k, kTileSide) % (2 * tile.k) == 0) {
      tile.k *= 2;
    }
  }
  validate_tile_sizes(tile);
  return tile;
}

void add_core(Design& design, const Tile& tile, const std::string& a, const std::string& b,
              const std::string& c, Index results) {
  using Kind = Step::Kind;
  const Step sum{Kind::repeat,
                 {},
                 design.padded.k / design.tile.k,
                 {{Kind::acquire, {a}},
                  {Kind::acquire, {b}},
                  {Kind::multiply, {a, b, c}},
                  {Kind::release, {a}},
                  {Kind::release, {b}}}};
  const std::vector<Step> result{
      {Kind::acquire, {c}}, {Kind::zero, {c}}, sum, {Kind::release, {c}}};
  design.cores.push_back({tile, {{Kind::repeat, {}, results, result}}});
}

void add_input(Design& design, const std::string& name, Index column, Index elements) {
  design.fifos.push_back(
      {name, {column, kShimRow}, {{column, kMemoryRow}}, kDepth, DType::bf16, elements});
}

// From a shim, through the memory tile above it, to `cores`.
void add_broadcast(Design& design, const std::string& name, Index column, Index elements,
                   const std::vector<Tile>& cores) {
  add_input(design, name, column, elements);
  design.fifos.push_back(
      {name + "_cores", {column, kMemoryRow}, cores, kDepth, DType::bf16, elements});
  design.links.push_back({{name}, {name + "_cores"}});
}

// Stacks the results of a column's cores: `name`_0, `name`_1 and so on.
void add_join(Design& design, const std::string& name, Index column, Index rows) {
  const Index elements = design.tile.m * design.tile.n;
  const Tile memory{column, kMemoryRow};
  Link join{{}, {name}};
  for (Index row = 0; row < rows; ++row) {
    join.from.push_back(concat(name, "_", row));
    design.fifos.push_back(
        {join.from.back(), core_at(column, row), {memory}, kDepth, DType::f32, elements});
  }
  design.fifos.push_back({name, memory, {{column, kShimRow}}, kDepth, DType::f32, rows * elements});
  design.links.push_back(join);
}

void set_padding(Design& design, Index row_cores, Index column_cores) {
  const Shape &shape = design.shape, &tile = design.tile;
  design.padded = {round_up(shape.m, tile.m * row_cores), round_up(shape.k, tile.k),
                   round_up(shape.n, tile.n * column_cores)};
  validate_shape("padded shape", design.padded);
}

void limit_transfers(Index count) {
  if (count <= kMaxTransfers) return;
  fail_value(kOperation, "the design needs ", count, " transfers, but the limit is ", kMaxTransfers,
             "; use more cores or larger tiles");
}

// Cores spread over the columns first, because each column brings its own stream for a.
void plan_matvec(Design& design, Index device_columns, Index cores) {
  set_padding(design, cores, 1);
  const Index m = design.tile.m, k = design.tile.k, width = design.padded.k;
  const Index columns = lesser(cores, device_columns), rounds = design.padded.m / (m * cores);
  const Index longest_stride = ceil_div(cores, columns) * m * width * size_of(DType::bf16);
  const bool stride_fits = longest_stride / kWordBytes <= limits_of({0, kShimRow}).max_stride;
  const Index batch_rounds = stride_fits ? kMaxIterations : 1;
  limit_transfers(ceil_div(rounds, batch_rounds) * (2 * columns + 1));
  design.sequence.resize(ceil_div(rounds, batch_rounds));
  const auto rounds_in = [&](Index batch) {
    return lesser(batch_rounds, rounds - batch * batch_rounds);
  };

  Fifo x{"x", {0, kShimRow}, {}, kDepth, DType::bf16, k};
  for (Index column = 0; column < columns; ++column) {
    const Range owned = split_range(cores, columns, column);
    const std::string a = concat("a", column), y = concat("y", column);
    const Index band = owned.size() * m;
    add_input(design, a, column, band * k);
    Link split{{a}, {}};
    for (Index row = 0; row < owned.size(); ++row) {
      const Tile core = core_at(column, row);
      const Pattern pairs_by_column{{k / 2, 2}, {m, k}, {2, 1}};
      split.to.push_back(concat(a, "_", row));
      design.fifos.push_back({split.to.back(),
                              {column, kMemoryRow},
                              {core},
                              kDepth,
                              DType::bf16,
                              m * k,
                              pairs_by_column});
      x.consumers.push_back(core);
      add_core(design, core, split.to.back(), x.name, concat(y, "_", row), rounds);
    }
    design.links.push_back(split);
    add_join(design, y, column, owned.size());
    for (Index batch = 0; batch < std::ssize(design.sequence); ++batch) {
      const Index count = rounds_in(batch);
      const Index first_row = owned.begin * m * rounds + batch * batch_rounds * band;
      const Pattern tiles{
          {count, count > 1 ? band * width : 0}, {width / k, k}, {band, width}, {k, 1}};
      design.sequence[batch].push_back({a, "a", first_row * width, tiles});
      design.sequence[batch].push_back({y, "c", first_row, {{}, {}, {}, {count * band, 1}}});
    }
  }
  design.fifos.push_back(x);
  for (Index batch = 0; batch < std::ssize(design.sequence); ++batch) {
    design.sequence[batch].push_back({x.name, "b", 0, {{rounds_in(batch), 0}, {}, {}, {width, 1}}});
  }
}

// The squarest grid, since it reads the least.
Index grid_rows(Index device_columns, Index cores) {
  for (Index rows = kCoreRows; rows > 0; --rows) {
    if (cores % rows == 0 && rows * rows <= cores && cores / rows <= device_columns) return rows;
  }
  fail_value(kOperation, "a matmul needs a full grid of at most ", kCoreRows, " by ",
             device_columns, " cores, which ", cores, " cores do not form");
}

void add_matmul_sequence(Design& design, Index rows, Index columns) {
  const auto [m, k, n] = design.tile;
  const Shape& all = design.padded;
  const Index band = rows * m, span = columns * n;
  limit_transfers(all.m / band * ceil_div(all.n / span, kMaxIterations) * (rows + 2 * columns));
  for (Index top = 0; top < all.m; top += band) {
    for (Index left = 0; left < all.n; left += kMaxIterations * span) {
      const Index count = lesser(kMaxIterations, (all.n - left) / span);
      const Pattern a{{count, 0}, {all.k / k, k}, {m, all.k}, {k, 1}};
      const Pattern b{{count, span}, {all.k / k, k * all.n}, {k, all.n}, {n, 1}};
      const Pattern c{{}, {count, span}, {band, all.n}, {n, 1}};
      Batch& batch = design.sequence.emplace_back();
      for (Index row = 0; row < rows; ++row) {
        batch.push_back({concat("a", row), "a", (top + row * m) * all.k, a});
      }
      for (Index column = 0; column < columns; ++column) {
        batch.push_back({concat("b", column), "b", left + column * n, b});
        batch.push_back({concat("c", column), "c", top * all.n + left + column * n, c});
      }
    }
  }
}

void plan_matmul(Design& design, Index device_columns, Index cores) {
  const Index rows = grid_rows(device_columns, cores), columns = cores / rows;
  const auto [m, k, n] = design.tile;
  set_padding(design, rows, columns);
  const Index results = design.padded.m / (rows * m) * (design.padded.n / (columns * n));
  std::vector<std::vector<Tile>> in_row(rows);
  for (Index column = 0; column < columns; ++column) {
    std::vector<Tile> in_column;
    for (Index row = 0; row < rows; ++row) {
      in_column.push_back(core_at(column, row));
      in_row[row].push_back(core_at(column, row));
      add_core(design, core_at(column, row), concat("a", row, "_cores"),
               concat("b", column, "_cores"), concat("c", column, "_", row), results);
    }
    add_broadcast(design, concat("b", column), column, k * n, in_column);
    add_join(design, concat("c", column), column, rows);
  }
  for (Index row = 0; row < rows; ++row) {
    add_broadcast(design, concat("a", row), row, m * k, in_row[row]);
  }
  add_matmul_sequence(design, rows, columns);
}

}  // namespace

Design plan(const Shape& shape, const PlanOptions& options) {
  const Device& device = find_device(options.device);
  validate_shape("shape", shape);
  if (options.cores < 1 || options.cores > device.columns * kCoreRows) {
    fail_value(kOperation, "cores is ", options.cores, ", but must be from 1 to ",
               device.columns * kCoreRows, " on ", device.name);
  }
  Design design;
  design.device = device.name;
  design.shape = shape;
  design.tile = choose_tile(shape, options);
  (shape.n == 1 ? plan_matvec : plan_matmul)(design, device.columns, options.cores);
  return design;
}

}  // namespace tilewright::npu
