h5zarr_engine_library(base SOURCES buffer.cpp USES Threads::Threads nlohmann_json::nlohmann_json)
