h5zarr_engine_library(select
    SOURCES copy.cpp grid.cpp peel.cpp plan.cpp projection.cpp selection.cpp transpose.cpp
    USES engine_base)
