#include "bindings/sketches.h"

namespace protcurve {
namespace {

// Returns a (pairs, 2) array for each column.
py::list matches(Engine& engine, const Input<std::int8_t>& row_steps, const Input<Index>& row_spans,
                 const Input<std::int8_t>& column_steps, const Input<Index>& column_spans, Index depth,
                 std::array<int, 3> given) {
  const Sketches rows = borrow_sketches(row_steps, row_spans, depth);
  const Sketches columns = borrow_sketches(column_steps, column_spans, depth);
  const LocalCosts costs = checked_costs(given);
  require(rows.size() == 1, "matches are those of one row");
  py::list result;
  for (const auto& pairs :
       without_gil([&] { return local_matches(engine, rows[0], columns, depth, costs); })) {
    result.append(as_array(pairs));
  }
  return result;
}

}  // namespace

void bind_local(py::module_&, EngineClass& engine) { engine.def("local_matches", &matches); }

}  // namespace protcurve
