#include "bindings/sketches.h"

namespace protcurve {
namespace {

py::array_t<double> cosines(Engine& engine, const Input<std::int8_t>& row_steps,
                            const Input<Index>& row_spans, const Input<std::int8_t>& column_steps,
                            const Input<Index>& column_spans, Index depth) {
  const Sketches rows = borrow_sketches(row_steps, row_spans, depth);
  const Sketches columns = borrow_sketches(column_steps, column_spans, depth);
  return filled({Index(rows.size()), Index(columns.size())},
                [&](double* values) { sketch_cosines(engine, rows, columns, depth, values); });
}

py::array_t<std::int32_t> scores(Engine& engine, const Input<std::int8_t>& row_steps,
                                 const Input<Index>& row_spans, const Input<std::int8_t>& column_steps,
                                 const Input<Index>& column_spans, Index depth, std::array<int, 3> given) {
  const Sketches rows = borrow_sketches(row_steps, row_spans, depth);
  const Sketches columns = borrow_sketches(column_steps, column_spans, depth);
  const LocalCosts costs = checked_costs(given);
  return filled<std::int32_t>({Index(rows.size()), Index(columns.size())}, [&](std::int32_t* values) {
    local_scores(engine, rows, columns, depth, costs, values);
  });
}

}  // namespace

void bind_sketches(py::module_&, EngineClass& engine) {
  engine.def("sketch_cosines", &cosines);
  engine.def("local_scores", &scores);
}

}  // namespace protcurve
