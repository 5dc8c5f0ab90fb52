#pragma once

#include <type_traits>
#include <utility>

namespace h5zarr {

template <class Signature>
class FunctionRef;

/// A view of a callable, for parameters. Unlike std::function it never allocates.
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
public:
    template <class Callable>
        requires(!std::is_same_v<Callable, FunctionRef>)
    FunctionRef(const Callable& callable)  // NOLINT(google-explicit-constructor): lambdas are passed as they are
        : callable_(&callable), call_([](const void* target, Arguments... arguments) -> Result {
              return (*static_cast<const Callable*>(target))(std::forward<Arguments>(arguments)...);
          }) {}

    Result operator()(Arguments... arguments) const { return call_(callable_, std::forward<Arguments>(arguments)...); }

private:
    const void* callable_;
    Result (*call_)(const void*, Arguments...);
};

}  // namespace h5zarr
