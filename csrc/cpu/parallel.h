// Runs tasks on threads that live for one call, which keeps fork and concurrent callers safe.
#pragma once

#include <functional>

#include "core/engine.h"

namespace protcurve {

// Calls body(task, worker) for each task, handed out in order, with worker below engine.threads. The first
// exception, or a cancellation, stops the rest and is thrown here.
void parallel_for(Engine& engine, Index tasks, const std::function<void(Index, int)>& body);

// Long tasks call this now and then, so that Ctrl-C stops them. It costs a look at the clock.
void checkpoint();

}  // namespace protcurve
